"""Finding and counting records by time."""

from random import Random

import pytest

from segments import retention, search
from segments.simulated import SimulatedDisk
from segments.span import EARLIEST, LATEST, Span
from tests.segments.folder import TOPIC, Folder, bytes_read, content, files, flip, records, watch_reads
from tests.segments.history import history

BLOCK = 64 * 1024


@pytest.mark.parametrize("seed", range(8))
def test_first_count_and_read_agree_with_a_scan_of_every_record(seed):
    random = Random(seed)
    folder, model = history(seed)
    [(partition, batches)] = model.items()
    times = [time for batch in batches for time in batch.times]
    if seed % 2:
        folder.trim(partition, retention.by_age(partition, 20))
    for _ in range(100):
        offset, until = sorted(random.randint(partition.start.offset, len(times)) for _ in range(2))
        since, before = sorted(random.choice(times) + random.randint(-1, 1) for _ in range(2))
        span = Span(offset, *map(random.choice, [(until, LATEST), (since, since, EARLIEST), (before, LATEST)]))
        end = min(span.until, len(times))
        wanted = [each for each in range(offset, end) if span.since <= times[each] < span.before]
        assert search.count(partition, span) == len(wanted), span
        assert search.first(partition, span) == ((wanted[0], times[wanted[0]]) if wanted else (end, None)), span
        assert [record.offset for record in records(partition, span, budget=random.choice([1, 200_000]))] == [
            each
            for batch in batches
            if batch.end > offset and batch.first < end and offset < end
            if max(batch.times) >= span.since and min(batch.times) < span.before
            for each in range(batch.first, batch.end)
        ], span


@pytest.fixture
def ordered():
    """Some 80 blocks in 3 segments, where each record's time is its offset."""
    folder = Folder(SimulatedDisk())
    for time in range(2500):
        folder.add([b"%04d" % time + bytes(2000)], now=time, segment_size=2_000_000)
    folder.save()
    return folder.partition(TOPIC, 0)


def test_a_search_reads_the_index_and_only_the_blocks_at_its_ends(ordered):
    reads = watch_reads(ordered.disk)
    assert search.first(ordered, Span(0, since=1700)) == (1700, 1700)
    assert 0 < bytes_read(reads, ".log") <= 2 * BLOCK
    reads.clear()
    assert search.count(ordered, Span(0, since=300, before=2300)) == 2000
    assert 0 < bytes_read(reads, ".log") <= 5 * BLOCK


def test_a_search_that_cuts_no_segment_reads_nothing(ordered):
    reads = watch_reads(ordered.disk)
    assert search.count(ordered, Span(10, since=0, before=2500)) == 2490
    assert search.first(ordered, Span(0, since=2500)) == (2500, None)
    assert reads == []


@pytest.mark.parametrize("index", ["kept", "rebuilt"])
def test_a_search_never_passes_silently_over_damage_that_might_be_wanted(ordered, index):
    disk = ordered.disk
    name = files(disk, ".log")[0]
    flip(disk, name, content(disk, name).index(b"0500"))
    if index == "rebuilt":
        disk.remove(files(disk, ".index")[0])
    assert search.first(ordered, Span(0, since=500)) == (500, None)
    assert search.first(ordered, Span(501, since=500)) == (501, 501)
    assert search.count(ordered, Span(0, since=498, before=503)) == 5
