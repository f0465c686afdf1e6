"""Filling a log, looking at a folder's files, and damaging them."""

import shutil
from pathlib import Path

import logd
from tests.cli.running import objects, run


def fill(client, first, end, topic="t", size=100):
    """A batch for each record, in one partition."""
    client.create_topic(topic, partitions=1)
    for number in range(first, end):
        client.append(topic, (b"<%d>" % number).ljust(size), key=b"k%d" % number)


def numbers(client, topic="t", **options):
    return [int(each.value.strip(b"<> ")) for each in client.read(topic, **options)]


def contents(folder):
    return {str(each.relative_to(folder)): each.read_bytes() for each in Path(folder).rglob("*") if each.is_file()}


def flip(folder, pattern, at):
    """Change a bit of the first matching file that has the bytes `at`, or at that position of the first."""
    for path in sorted(Path(folder).glob(pattern)):
        data = bytearray(path.read_bytes())
        if (position := at if isinstance(at, int) else data.find(at)) >= 0:
            data[position] ^= 1
            path.write_bytes(data)
            return
    raise AssertionError(f"no {pattern} has {at}")


def lost(report):
    return [(each["topic"], each["first"], each["end"]) for each in report["damage"] if each["first"] < each["end"]]


def verify(folder, *options, code=0):
    return objects("verify", "--data", folder, *options, code=code)[0]


def restored(source="backup"):
    """A client of a restored copy."""
    shutil.rmtree("restored", ignore_errors=True)
    run("restore", source, "--data", "restored")
    return logd.connect("file:restored")


def roll_back(virtual, source="backup"):
    """Lose the broker's disk, and restore it. The broker is left stopped."""
    virtual.crash()
    shutil.rmtree(virtual.data)
    run("restore", source, "--data", virtual.data)
