"""A real data folder is what docs/file-formats.md says. Layouts come from that page's tables, not from the library."""

import os
import re
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import msgpack
import pytest
from crc32c import crc32c
from kafka.record.memory_records import MemoryRecords

from logd.state import guard
from segments import retention
from segments.compaction import Pass
from segments.disk import Disk
from segments.rewrite import Scanner
from tests.segments.folder import FRAME, FRONT, TOPIC, Folder, tear

PAGE = (Path(__file__).parents[2] / "docs" / "file-formats.md").read_text()
PLACEHOLDERS = {"TOPIC": "[0-9a-f]{32}", "PARTITION": r"\d+", "BASE": r"\d{20}", "N": "[01]", "ID": ".+", "G": r"\d+"}

NUMBER = 7
OWNER = bytes.fromhex(TOPIC) + NUMBER.to_bytes(4)
STEM = f"partitions/{TOPIC}-{NUMBER}-{0:020}"
VALUES = [b"a" * 100, b"b" * 70_000, b"c" * 100, b"d" * 150_000, b"e" * 100]


def table(heading):
    """The first two cells of each row in a section that has a name in its first."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return dict(re.findall(r"^\| `([^`\[]+)` \| `?([^|`]+)`? \|", section, re.MULTILINE))


def parse(heading, stream):
    """The fields that a section lists, as bytes, and `covered`: all of them but the checksum."""
    fields = {name: stream.read(int(size)) for name, size in table(heading).items()}
    return SimpleNamespace(**fields, covered=b"".join(data for name, data in fields.items() if name != "checksum"))


def named(array, items):
    return SimpleNamespace(**dict(zip(table("Snapshot")[array].split(", "), items, strict=True)))


def numbers(*fields):
    return tuple(int.from_bytes(field, signed=True) for field in fields)


def checksum(*parts):
    return crc32c(b"".join(parts)).to_bytes(4)


def after_header(path):
    stream = BytesIO(path.read_bytes())
    parse("Header", stream)
    return stream


def stored_batches(stream):
    """Each batch's prefix, its records, and the position after it."""
    start = stream.tell()
    while (prefix := parse("Segment", stream)).checksum:
        batch = stream.read(12)
        batch += stream.read(int.from_bytes(batch[8:]))
        assert prefix.checksum == checksum(OWNER, prefix.covered, batch)
        assert prefix.marker == bytes.fromhex("B7 4C 47 44")
        yield prefix, list(MemoryRecords(batch).next_batch()), stream.tell() - start


def load_snapshot(path):
    stream = after_header(path)
    expected, body = stream.read(4), stream.read()
    assert expected == checksum(body)
    return msgpack.unpackb(body)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A folder with every lasting kind of file. Batch n arrived at 100 + n, with records at the times n and -n."""
    root = tmp_path_factory.mktemp("data")
    with Folder(Disk(root)) as folder:
        folder.remember(b"torn")
        folder.commit()
    tear(Disk(root), FRAME + FRONT)
    with Folder(Disk(root)) as folder:
        folder.room()
        guard.post(folder.disk)
        for index, value in enumerate(VALUES):
            folder.add([value, b""], times=[index, -index], now=100 + index, number=NUMBER)
        partition = folder.partition(TOPIC, NUMBER)
        folder.trim(partition, retention.by_age(partition, 101))
        folder.remember(b"saved")
        folder.save()
        folder.remember(b"journaled")
        folder.add([bytes(5000)], now=200, number=NUMBER, segment_size=1)
        folder.commit()
        folder.trim(partition, retention.by_age(partition, 102))
        folder.add([b"old", b"new"], keys=[b"k", b"k"], now=201, number=NUMBER)
        work = Pass(Scanner(partition, lambda: None), 0, 0, 1000)
        work.learn(201)
        folder.swap(partition, *work.copies(partition.segments[1:], 10**6, 10**6, 0))
        folder.delete(TOPIC)
        folder.commit()
    return root


def test_every_file_is_listed_and_starts_with_its_kind_and_the_format_version(root):
    kinds = {
        re.sub("[A-Z]+", lambda word: PLACEHOLDERS[word[0]], name): kind
        for name, kind in table("The data folder").items()
    }
    seen = set()
    for path in filter(Path.is_file, root.rglob("*")):
        [kind] = [kind for pattern, kind in kinds.items() if re.fullmatch(pattern, str(path.relative_to(root)))]
        header = parse("Header", BytesIO(path.read_bytes()))
        assert (header.kind.rstrip(b"\0"), *numbers(header.version)) == (f"logd {kind}".encode(), 1)
        assert header.topic + header.partition == (OWNER if kind in ("segment", "index") else bytes(20))
        assert header.checksum == checksum(header.covered)
        seen.add(kind)
    assert seen == set(kinds.values())


def test_the_lock_names_its_holder(root):
    assert after_header(root / "lock").read() == os.getpid().to_bytes(4)


def test_a_segment_is_prefixed_kafka_batches(root):
    assert [
        (*numbers(prefix.arrival, prefix.low, prefix.high), records[0].offset, records[0].value)
        for prefix, records, _ in stored_batches(after_header(root / f"{STEM}.log"))
    ] == [(100 + index, -index, index, 2 * index, value) for index, value in enumerate(VALUES)]


def test_an_index_has_an_entry_for_each_block(root):
    ends = [position for *_, position in stored_batches(after_header(root / f"{STEM}.log"))]
    stream, entries = after_header(root / f"{STEM}.index"), []
    while (entry := parse("Index", stream)).checksum:
        assert entry.checksum == checksum(OWNER, bytes(16), entry.covered)
        entries.append(numbers(entry.end, entry.position, entry.arrival, entry.low, entry.high))
    assert entries == [(4, ends[1], 101, -1, 1), (8, ends[3], 103, -3, 3), (8, ends[3], 103, 2**62, -(2**62))]


def test_both_snapshots_describe_the_partitions_and_hold_the_state(root):
    ends = [position for *_, position in stored_batches(after_header(root / f"{STEM}.log"))]
    assert load_snapshot(root / "snapshot-0") == load_snapshot(root / "snapshot-1")
    _, [partition], state = load_snapshot(root / "snapshot-0")
    partition = named("partition", partition)
    start, segment = named("start", partition.start), named("segment", *partition.segments)
    last = named("last", segment.last)
    assert (partition.topic, partition.number, state) == (TOPIC, NUMBER, msgpack.packb([b"saved"]))
    assert (start.offset, start.position, start.arrival, start.deleted_high) == (4, ends[1], 102, 1)
    assert (segment.base, segment.origin, segment.opened, segment.low, segment.high) == (0, 0, 100, -4, 4)
    assert (last.end, last.position, last.arrival, last.low, last.high) == (10, ends[4], 104, -4, 4)


def test_the_journal_goes_on_where_the_snapshot_says(root):
    turn = named("turn", load_snapshot(root / "snapshot-0")[0])
    stream, frames = BytesIO((root / f"journal-{turn.number % 2}").read_bytes()), []
    while stream.seek(stream.tell() // 4096 * 4096 + 4096) and (frame := parse("Journal", stream)).salt == turn.salt:
        sequence, length = numbers(frame.sequence, frame.length)
        entries = stream.read(length)
        assert (sequence, frame.checksum) == (turn.sequence + len(frames), checksum(frame.covered, entries))
        frames.append(msgpack.unpackb(entries))
    number = (turn.sequence + len(frames)).to_bytes(8)
    assert after_header(root / "acknowledged").read() == number + checksum(number)
    [note, [*append, batch]], [[*trim, start], _, [*swap, segment]], [], [deletion] = frames
    assert [note, append, trim, swap, deletion] == [
        [0, b"journaled"],
        [1, TOPIC, NUMBER, True],
        [2, TOPIC, NUMBER],
        [4, TOPIC, NUMBER],
        [3, TOPIC],
    ]
    [(_, [record], _)] = stored_batches(BytesIO(batch))
    assert (record.offset, record.value, named("start", start).offset) == (10, bytes(5000), 6)
    segment = named("segment", segment)
    assert (segment.base, segment.generation, named("last", segment.last).gaps) == (10, 1, 1)


def test_a_compacted_segment_is_kafka_batches_with_gaps(root):
    [(_, records, _)] = stored_batches(after_header(root / f"partitions/{TOPIC}-{NUMBER}-{10:020}.r1.log"))
    assert [(record.offset, record.value) for record in records] == [(10, bytes(5000)), (12, b"new")]
