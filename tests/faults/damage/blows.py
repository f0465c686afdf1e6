"""The kinds of file, and the ways to damage one."""

import re
from collections import defaultdict

from crc32c import crc32c

from segments.disk import SECTOR
from segments.header import SIZE
from segments.stored import MARKER, MARKER_AT, PREFIX
from tests.kafka.judge.batches import decode

_SEGMENT = re.compile(r"([0-9a-f]{32})-(\d+)-(\d+)(\.r\d+)?\.log")


def owner(name):
    """A segment's topic id, partition and first offset, or None for another file."""
    match = _SEGMENT.fullmatch(name.rpartition("/")[2])
    return match and (match[1], int(match[2]), int(match[3]))


def _names(folder, truth):
    """In an order that the topics' random ids do not change."""
    names = (str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file())
    return sorted(names, key=lambda name: re.sub("[0-9a-f]{32}", lambda id: truth.ids.get(id[0], ""), name))


def targets(folder, truth):
    """By kind, the groups of files that one blow strikes."""
    names = _names(folder, truth)
    active = {owner(name)[:2]: name for name in names if owner(name)}
    kinds = defaultdict(list)
    for name in names:
        if not owner(name):
            kind = "index" if name.endswith(".index") else re.sub(r"-[0-9a-f]+\b.*", "", name)
        elif owner(name)[0] not in truth.ids:
            kind = "dead letters"
        else:
            kind = f"{'rewritten' if '.r' in name else 'active' if name in active.values() else 'sealed'} segment"
        kinds[kind].append([name])
    for kind in {"journal", "snapshot", "backup"} & kinds.keys():
        kinds[f"both of {kind}"] = [[name for [name] in kinds[kind]]]
    return dict(sorted(kinds.items()))


def untouched(files, truth):
    """The values that some segment file of their own still has in a sound batch, by kafka-python's reading."""
    values = set()
    for name, data in files.items():
        if owner(name) and owner(name)[0] in truth.ids:
            seed = crc32c(bytes.fromhex(owner(name)[0]) + owner(name)[1].to_bytes(4))
            for at in _starts(data):
                end = at + PREFIX + 12 + int.from_bytes(data[at + PREFIX + 8 : at + PREFIX + 12])
                own = int.from_bytes(data[SIZE + PREFIX : SIZE + PREFIX + 8]) == owner(name)[2]
                if own and crc32c(data[at + 4 : end], seed).to_bytes(4) == data[at : at + 4]:
                    values.update(each["value"] for each in decode(data[at + PREFIX : end])[0]["contents"])
    return values


def _used(data):
    return max(len(data.rstrip(b"\0")), 1)


def _starts(data):
    """Where its batches or frames begin, or else its content."""
    batches = [each.start() - MARKER_AT for each in re.finditer(re.escape(MARKER), data)]
    frames = [at for at in range(SECTOR, len(data), SECTOR) if data[at : at + 8] == data[SECTOR : SECTOR + 8]]
    return (frames if data.startswith(b"logd journal") else batches) or [SIZE]


def _last(data):
    return _starts(data)[-1]


def _length(data, random):
    """A frame's, or a batch's."""
    return random.choice(_starts(data)) + (16 if data.startswith(b"logd journal") else PREFIX + 8) + random.randrange(4)


def _flip(where):
    def blow(data, random, others):
        if not data:
            return data
        at = min(where(data, random), len(data) - 1)
        return data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :]

    return blow


def _zero(where):
    def blow(data, random, others):
        at = where(data, random) // SECTOR * SECTOR
        return data[:at] + bytes(len(data[at : at + SECTOR])) + data[at + SECTOR :]

    return blow


def _swap(which):
    return lambda data, random, others: random.choice(others[which]).read_bytes() if others[which] else data


# Each gives a file's new bytes, or None to delete it.
BLOWS = {
    "flip in the header": _flip(lambda data, random: random.randrange(SIZE)),
    "flip in a length": _flip(_length),
    "flip in a front": _flip(lambda data, random: random.choice(_starts(data)) + random.randrange(120)),
    "flip in the last front": _flip(lambda data, random: _last(data) + random.randrange(200)),
    "flip anywhere": _flip(lambda data, random: random.randrange(_used(data))),
    "flip in the last byte": _flip(lambda data, random: _used(data) - 1),
    "truncate at a boundary": lambda data, random, others: data[: random.choice(_starts(data))],
    "truncate anywhere": lambda data, random, others: data[: random.randrange(_used(data))],
    "truncate to zero": lambda data, random, others: b"",
    "zero a sector": _zero(lambda data, random: random.randrange(_used(data))),
    "zero the last sector": _zero(lambda data, random: _last(data)),
    "delete": lambda data, random, others: None,
    "an older copy": _swap("older"),
    "its neighbour": _swap("neighbours"),
    "a stranger": _swap("strangers"),
}


def strike(folder, name, blow, random, specimen):
    """Returns whether the file changed. Neighbours are of the same partition, or the other of a pair."""
    path = folder / name
    files = [folder / each for each in _names(folder, specimen.truth) if each != name]
    alike = [each for each in files if (each.parent, each.suffix) == (path.parent, path.suffix)]
    neighbours = [each for each in alike if each.name.rpartition("-")[0] == path.name.rpartition("-")[0]]
    others = {
        "older": [each / name for each in specimen.earlier if (each / name).exists()],
        "neighbours": neighbours,
        "strangers": [each for each in alike if each not in neighbours],
    }
    old = path.read_bytes()
    if (new := BLOWS[blow](old, random, others)) is None:
        path.unlink()
    else:
        path.write_bytes(new)
    return new != old
