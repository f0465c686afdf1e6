"""Retention takes the oldest whole batches, as many as its limits ask for and no more."""

import pytest

from segments import retention
from segments.errors import Damaged
from segments.simulated import SimulatedDisk
from segments.span import EARLIEST, LATEST, Span
from tests.segments.folder import TOPIC, Folder, bytes_read, content, files, flip, records, watch_reads
from tests.segments.history import history

BLOCK = 64 * 1024


def kept(partition, batches):
    """The batches from the partition's start, having checked that it tells the truth about them and the others."""
    start = partition.start.offset
    left = [batch for batch in batches if batch.first >= start]
    gone = [time for batch in batches if batch.first < start for time in batch.times]
    assert start == len(gone)
    assert [record.timestamp for record in records(partition)] == [time for batch in left for time in batch.times]
    assert partition.size == sum(batch.size for batch in left)
    assert partition.start.deleted_high == max(gone, default=EARLIEST)
    assert all(partition.start.arrival <= batch.arrival for batch in left)
    return left


def trim_to_size(folder, partitions, limit, holds=None):
    for partition, start in retention.by_size({each: each.start for each in partitions}, limit, holds or {}).items():
        folder.trim(partition, start)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("hold", [LATEST, 0, 101, 250])
def test_age_takes_exactly_what_arrived_by_the_cutoff_and_is_not_held(seed, hold):
    folder, model = history(seed)
    [(partition, batches)] = model.items()
    for cutoff in range(-1, 85, 3 + 3 * seed):
        folder.trim(partition, retention.by_age(partition, cutoff, hold))
        assert kept(partition, batches) == [batch for batch in batches if batch.arrival > cutoff or batch.end > hold]


@pytest.mark.parametrize("seed", range(6))
def test_size_keeps_the_newest_batches_that_fit(seed):
    folder, model = history(seed)
    [(partition, batches)] = model.items()
    exact = sum(batch.size for batch in batches[30:])
    for limit in partition.size, exact, exact - 1, exact // 2, exact // 10, 0:
        trim_to_size(folder, model, limit)
        fitting = (batches[at:] for at in range(len(batches) + 1) if sum(each.size for each in batches[at:]) <= limit)
        assert kept(partition, batches) == (next(fitting) or batches[-1:])


@pytest.mark.parametrize("seed", range(6))
def test_a_size_limit_is_shared_by_the_partitions_and_takes_the_oldest_first(seed):
    folder, model = history(seed, partitions=3, batches=400)
    limit = sum(partition.size for partition in model) // 2
    trim_to_size(folder, model, limit)
    left = {partition: kept(partition, batches) for partition, batches in model.items()}
    gone = {partition: batches[: len(batches) - len(left[partition])] for partition, batches in model.items()}
    total = sum(partition.size for partition in model)
    assert limit - max(batches[-1].size for batches in gone.values()) < total <= limit
    oldest = min(batches[0].arrival for batches in left.values())
    for batches in gone.values():
        out_of_turn = [batch.size for batch in batches if batch.arrival > oldest]
        assert sum(out_of_turn[:-1]) <= 2 * BLOCK


def test_a_held_partition_keeps_its_records_at_no_cost_to_the_others():
    unheld_folder, unheld = history(0, partitions=2)
    folder, model = history(0, partitions=2)
    held, free = model
    hold = model[held][5].first
    limit = held.size + free.size // 4
    trim_to_size(unheld_folder, unheld, limit, {})
    trim_to_size(folder, model, limit, {held: hold})
    assert kept(held, model[held]) == model[held][5:]
    assert free.start == list(unheld)[1].start
    trim_to_size(folder, model, 0, {held: hold})
    assert (held.start.offset, free.size) == (hold, 0)


def test_an_idle_partitions_last_segment_expires_and_its_offsets_go_on():
    disk = SimulatedDisk()
    with Folder(disk) as folder:
        folder.add([b"a", b"b"], now=5)
        folder.save()
        partition = folder.partition(TOPIC, 0)
        folder.trim(partition, retention.by_age(partition, 5))
        folder.save()
    assert disk.names("partitions") == []
    folder = Folder(disk)
    folder.add([b"c"], now=6)
    assert [(record.offset, record.value) for record in records(folder.partition(TOPIC, 0))] == [(2, b"c")]


def test_age_counts_from_arrival_even_if_the_clock_goes_back_and_never_from_record_time():
    folder = Folder(SimulatedDisk())
    for now, time in (10, 10**9), (20, 0), (5, 0):
        folder.add([b"value"], times=[time], now=now)
    partition = folder.partition(TOPIC, 0)
    assert [retention.by_age(partition, cutoff).offset for cutoff in (9, 10, 19, 20)] == [0, 1, 1, 3]


def test_a_segment_rolls_at_its_size_or_its_age():
    folder = Folder(SimulatedDisk())
    for now, size in (0, 10), (9, 10), (10, 1000), (11, 10), (12, 10):
        folder.add([bytes(size)], now=now, segment_size=1000, segment_age=10)
    assert [segment.base for segment in folder.partition(TOPIC, 0).segments] == [0, 2, 3]


def test_a_reader_that_retention_has_overtaken_is_told_which_records_are_gone():
    folder, [partition] = history(0)
    _, offset = partition.read(Span(0), 1)
    folder.trim(partition, retention.by_age(partition, 60))
    with pytest.raises(Damaged) as gone:
        partition.read(Span(offset), 1)
    assert (gone.value.first, gone.value.end) == (offset, partition.start.offset)


def test_a_read_whose_segment_is_deleted_under_it_says_that_records_are_gone():
    folder, [partition] = history(0)
    disk, read, end = folder.disk, folder.disk.read, partition.segments[0].last.end

    def delete_then_read(*arguments):
        disk.read = read
        folder.delete(TOPIC)
        folder.save()
        return read(*arguments)

    disk.read = delete_then_read
    with pytest.raises(Damaged) as gone:
        partition.read(Span(3), 1000)
    assert (gone.value.first, gone.value.end) == (3, end)
    assert disk.names("partitions") == []


def test_retention_reads_the_index_and_one_block_of_the_log():
    folder = Folder(SimulatedDisk())
    for now in range(2000):
        folder.add([bytes(2000)], now=now, segment_size=1_500_000)
    folder.save()
    reads = watch_reads(folder.disk)
    assert retention.by_age(folder.partition(TOPIC, 0), 1300).offset == 1301
    assert bytes_read(reads, ".log") <= 2 * BLOCK


def test_retention_passes_damage_and_allows_for_any_time_that_it_might_have_held():
    folder = Folder(SimulatedDisk())
    for now, time in enumerate([1, 99, 2, 3]):
        folder.add([b"value %d" % now], times=[time], now=now)
    folder.save()
    [name] = files(folder.disk, ".log")
    flip(folder.disk, name, content(folder.disk, name).index(b"value 1"))
    start = retention.by_age(folder.partition(TOPIC, 0), 2)
    assert (start.offset, start.deleted_high) == (3, 99)
