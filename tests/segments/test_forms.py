"""Files that pass their checksums, and still hold something that no store wrote."""

import pytest
from pyroaring import BitMap64

from logd.state.entries.topics import Appended
from logd.state.jobs.ids import add_offsets
from logd.state.model import Sent
from logd.state.shard import Shard, encode
from segments import snapshot
from segments.copies import manifest
from segments.entries import APPEND, NOTE, SWAP, TRIM
from segments.errors import Unusable
from segments.index import Block
from segments.partition import Start
from segments.simulated import SimulatedDisk
from segments.span import Span
from tests.segments.folder import HEADER, TOPIC, Folder, contents, records

SEGMENT = [0, 0, 0, [3, 100, 0, 0, 0, 0], 0, 0, 0, []]
START = [0, 0, 0, 0, 0]
LISTINGS = {
    "no list": 5,
    "a path for a topic": [["../elsewhere", 0, START, [SEGMENT]]],
    "a segment of a petabyte": [[TOPIC, 0, START, [[*SEGMENT[:3], [3, 2**50, 0, 0, 0, 0], *SEGMENT[4:]]]]],
    "offsets in no segment": [[TOPIC, 0, START, [[2, *SEGMENT[1:]]]]],
}
ENTRIES = {
    "no array": 5,
    "an unknown kind": (9, b""),
    "an append of no batch": (APPEND, TOPIC, 0, True, bytes(200)),
    "a negative start": (TRIM, TOPIC, 0, [-1, 0, 0, 0, 0]),
    "a swap of nothing": (SWAP, TOPIC, 0, SEGMENT),
    "a note that is no entry": (NOTE, b"\xc1"),
    "a note about no topic": (NOTE, encode(Appended("t", None, 0, Sent(0, 1, 0, 0), {}, 1))),
}


@pytest.fixture
def folder():
    return Folder(SimulatedDisk(capacity=2**24))


def refused(disk):
    before = contents(disk)
    with pytest.raises(Unusable, match="cannot make sense of it"):
        Shard(disk)
    assert contents(disk) == before


@pytest.mark.parametrize("flaw", LISTINGS)
def test_a_snapshot_or_manifest_that_makes_no_sense_is_refused(folder, flaw):
    disk = folder.disk.after_kill()
    snapshot.publish(disk, snapshot.load(disk)._replace(partitions=LISTINGS[flaw], state=b"\x80"))
    refused(disk)
    manifest.publish(disk, manifest.Manifest(1, LISTINGS[flaw], b"", b"", {}))
    with pytest.raises(Unusable, match="cannot make sense of it"):
        manifest.load(disk)


@pytest.mark.parametrize("flaw", ENTRIES)
def test_a_journal_that_makes_no_sense_is_refused(flaw):
    store = Shard(SimulatedDisk(capacity=2**24)).store
    store.journal.add(ENTRIES[flaw], 1)
    store.commit()
    refused(store.disk.after_kill())


def test_a_journal_that_brings_deleted_records_back_is_refused():
    store = Shard(SimulatedDisk(capacity=2**24)).store
    for offset in 9, 6:
        store.journal.add((TRIM, TOPIC, 0, Start(offset)), 1)
    store.commit()
    refused(store.disk.after_kill())


def test_more_jobs_than_memory_holds_are_refused():
    with pytest.raises(ValueError, match="jobs are added at once"):
        add_offsets(BitMap64(), 0, 0, 2**48)


def test_an_index_that_points_outside_its_segment_is_rebuilt(folder):
    for value in bytes(70_000), b"last":
        folder.add([value])
    folder.save()
    [segment] = folder.partition(TOPIC, 0).segments
    folder.disk.write(segment.index_file.name, HEADER, Block(1, -(2**63), 0).pack(segment.index_seed))
    assert [each.value for each in records(folder.partition(TOPIC, 0), Span(1))] == [b"last"]


def test_a_reader_gets_past_a_batch_that_was_written_in_another_ones_place(folder):
    for value in b"a", b"b", b"c":
        folder.add([value * 70_000])
    folder.save()
    partition, lost = folder.partition(TOPIC, 0), []
    file, size = partition.segments[0].file, partition.size // 3
    folder.disk.write(file.name, HEADER + size, file.read(0, size))
    assert [each.value[:1] for each in records(partition, budget=1, lost=lost)] == [b"a", b"c"]
    assert lost == [1]
