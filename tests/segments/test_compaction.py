"""Compaction leaves the last record of each key where it was, and everything that reads a partition still agrees."""

import tracemalloc
from random import Random

import pytest
from crc32c import crc32c

from segments import retention, search
from segments.batch import codec_of
from segments.compaction import Pass
from segments.compression import CODECS
from segments.latest import Latest
from segments.rewrite import Scanner
from segments.simulated import SimulatedDisk
from segments.span import LATEST, Span
from tests.segments.folder import HEADER, TOPIC, Folder, files, flip, records


def compact(folder, offset=0, *, ripe=0, memory=100_000, cutoff=LATEST, size=LATEST, age=LATEST, pause=lambda: None):
    partition = folder.partition(TOPIC, 0)
    work = Pass(Scanner(partition, pause), offset, ripe, memory)
    work.learn(cutoff)
    partition.sealed = True
    for copy in work.copies(list(partition.segments), size, age, 0):
        folder.swap(partition, copy)
    folder.save()
    return work


def held(folder, span=None, **options):
    found = records(folder.partition(TOPIC, 0), span, **options)
    return [(record.offset, record.key, record.value, record.timestamp) for record in found]


def last_of_each(everything):
    latest = {key: offset for offset, key, *_ in everything}
    return [each for each in everything if each[1] is None or latest[each[1]] == each[0]]


def fill(folder, random, batches, keys, since=0):
    for now in range(since, since + batches):
        names = [
            random.choice([None, b"", *[b"%d" % random.randrange(keys)] * 30]) for _ in range(random.randint(1, 9))
        ]
        values = [random.choice([None, *[random.randbytes(random.choice([5, 3000]))] * 9]) for _ in names]
        times = [now * 10 + random.randint(-30, 30) for _ in names]
        codec = random.choice([0, 0, *CODECS.values()])
        folder.add(values, keys=names, times=times, now=now * 400, segment_size=150_000, codec=codec)


@pytest.mark.parametrize("seed", range(8))
def test_the_last_record_of_each_key_stays_at_its_offset_however_little_memory_there_is(seed):
    random, folder, offset, expected = Random(seed), Folder(SimulatedDisk()), 0, []
    partition, passes = folder.partition(TOPIC, 0), 0
    for turn in range(3):
        end = partition.end
        fill(folder, random, 100, keys=random.choice([5, 300]), since=turn * 100)
        expected = last_of_each(expected + [each for each in held(folder) if each[0] >= end])
        while offset < partition.end:
            offset, passes = (
                compact(folder, offset, memory=3000 if seed % 2 else 10**6, size=400_000).offset,
                passes + 1,
            )
        assert held(folder) == expected
    assert passes == 3 or seed % 2
    folder.close()
    folder = Folder(folder.disk)
    assert held(folder, budget=1) == expected
    assert len(files(folder.disk, ".log")) == len(folder.partition(TOPIC, 0).segments)


@pytest.mark.parametrize("seed", range(4))
def test_searches_counts_and_sizes_are_exact_across_gaps_and_retention(seed):
    random, folder = Random(seed), Folder(SimulatedDisk())
    partition = folder.partition(TOPIC, 0)
    fill(folder, random, 400, keys=600)
    for cutoff in 20_000, 70_000, 120_000:
        compact(folder, size=300_000, cutoff=cutoff + 30_000)
        folder.trim(partition, retention.by_age(partition, cutoff))
        kept = [each for each in held(folder) if each[0] >= partition.start.offset]
        assert partition.count_from(0) == len(kept) < partition.end - partition.start.offset
        heads = [head for segment in partition.segments for head in segment.heads(0)]
        assert partition.size == sum(head.size for head in heads if head.end > partition.start.offset)
        for _ in range(20):
            first, until = sorted(random.sample(range(partition.start.offset, partition.end + 1), 2))
            span = Span(first, until, *random.choice([(), sorted(random.sample(range(4000), 2))]))
            wanted = [(o, t) for o, *_, t in kept if first <= o < until and span.since <= t < span.before]
            assert search.count(partition, span) == len(wanted)
            assert search.first(partition, span) == (wanted[0] if wanted else (until, None))


def test_a_tombstone_takes_its_keys_values_and_goes_only_once_it_is_ripe():
    folder = Folder(SimulatedDisk())
    folder.add([b"1", None, b"2", None], keys=[b"a", b"a", b"b", b"b"])
    assert compact(folder).tombstone == 1
    assert [each[:3] for each in held(folder)] == [(1, b"a", None), (3, b"b", None)]
    assert compact(folder, 4, ripe=2).tombstone == 3
    assert compact(folder, 4, ripe=4).tombstone is None
    folder.add([b"3"], keys=[b"a"])
    assert [each[:3] for each in held(folder)] == [(4, b"a", b"3")]


def test_a_record_that_is_too_young_replaces_none():
    folder = Folder(SimulatedDisk())
    for now in range(4):
        folder.add([b"%d" % now], keys=[b"a"], now=now)
    assert compact(folder, cutoff=1).offset == 2
    assert folder.values() == [b"1", b"2", b"3"]


def test_compression_is_kept():
    folder = Folder(SimulatedDisk())
    folder.add([bytes(9000)] * 3, keys=[b"a", b"a", b"b"], codec=CODECS["zstd"])
    compact(folder)
    [(head, batch)] = folder.partition(TOPIC, 0).segments[0].batches(0)
    assert codec_of(batch) == CODECS["zstd"] and head.size < 500


def test_a_segment_that_would_lose_nothing_is_not_copied():
    folder = Folder(SimulatedDisk())
    folder.add([b"1", b"2"], keys=[b"a", b"b"])
    compact(folder)
    assert folder.partition(TOPIC, 0).segments[0].generation == 0


def test_records_expire_by_their_own_arrival_after_their_segments_were_merged():
    folder = Folder(SimulatedDisk())
    partition = folder.partition(TOPIC, 0)
    for day, key in enumerate(b"abbc"):
        folder.add([b"%d" % day], keys=[bytes([key])], now=day * 86_400_000, segment_size=1)
    compact(folder)
    assert len(partition.segments) == 1
    folder.trim(partition, retention.by_age(partition, 86_400_000))
    assert (partition.start.offset, folder.values()) == (1, [b"2", b"3"])  # a reader at the gap has lost nothing


def test_damage_is_still_reported_and_no_deleted_value_comes_back():
    folder = Folder(SimulatedDisk())
    partition = folder.partition(TOPIC, 0)
    folder.add([b"lost"], keys=[b"a"])
    folder.add([b"deleted"], keys=[b"b"])
    folder.add([None, b"old", b"new"], keys=[b"b", b"c", b"c"], segment_size=1)
    folder.save()
    flip(folder.disk, partition.segments[0].file.name, HEADER + 95)
    assert compact(folder).damage.first == 0
    assert compact(folder, 5, ripe=5).tombstone is None
    lost = []
    assert [each[2] for each in held(folder, lost=lost)] == [b"deleted", None, b"new"]
    assert lost == [0]


def test_a_read_that_a_swap_overtakes_gets_the_copy_and_reports_no_damage():
    folder = Folder(SimulatedDisk())
    folder.add([b"old", b"new"], keys=[b"a", b"a"])
    folder.save()
    read = folder.disk.read

    def overtaken(*arguments):
        folder.disk.read = read
        compact(folder)
        return read(*arguments)

    folder.disk.read = overtaken
    assert folder.values() == [b"new"]


def test_retention_that_overtakes_a_copy_is_not_undone():
    folder = Folder(SimulatedDisk())
    partition = folder.partition(TOPIC, 0)
    for now, key in enumerate(b"abcdeef"):
        folder.add([bytes([key])], keys=[bytes([key])], now=now * 600, segment_size=200)
    work = Pass(Scanner(partition, lambda: None), 0, 0, 1000)
    work.learn(LATEST)
    [copy] = work.copies(list(partition.segments), LATEST, LATEST, 0)
    folder.trim(partition, retention.by_age(partition, 1200))
    folder.swap(partition, copy)
    folder.trim(partition, retention.by_age(partition, 1200))
    assert partition.start.offset == 3
    assert [each[0] for each in held(folder) if each[0] >= 3] == [3, 5, 6]


def test_a_full_disk_ends_the_copy_and_leaves_nothing_of_it():
    folder = Folder(SimulatedDisk())
    folder.add([bytes(50_000)] * 3, keys=[b"a", b"a", b"b"])
    folder.save()
    before = files(folder.disk)
    folder.disk.capacity -= folder.disk.space()[0] - 60_000
    with pytest.raises(OSError, match="No space"):
        compact(folder)
    assert files(folder.disk) == before and len(folder.values()) == 3


def test_the_keys_take_no_memory_beyond_their_table():
    latest = Latest(32_000, 10**9)
    tracemalloc.start()
    taken = sum(latest.put(b"%1000d" % number, number) for number in range(5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert taken == 999 and peak < 10_000
    assert latest.put(b"%1000d" % 7, 9000) and latest.get(b"%1000d" % 7) == 9000 and latest.get(b"other") == -1


def twice_each(keys):
    folder = Folder(SimulatedDisk())
    for value in b"old", b"new":
        folder.add([value] * len(keys), keys=keys)
    return folder


def test_many_times_more_keys_than_fit_in_memory_take_one_pass():
    folder = twice_each([b"%d" % number for number in range(2000)])
    assert compact(folder, memory=20_000).offset == 4000
    assert [value for _, _, value, _ in held(folder)] == [b"new"] * 2000
    assert not files(folder.disk, "keys")


def test_keys_that_were_chosen_to_fall_in_one_pile_take_more_passes():
    keys = [b"%d" % number for number in range(200)]
    folder = twice_each([key + crc32c(key).to_bytes(4, "little") for key in keys])  # all have the same checksum
    passes = [compact(folder, memory=3000)]
    while passes[-1].full:
        passes.append(compact(folder, passes[-1].offset, memory=3000))
    assert len(passes) > 1
    assert [value for _, _, value, _ in held(folder)] == [b"new"] * 200


def test_damage_to_the_keys_on_disk_removes_no_record():
    folder = twice_each([b"%d" % number for number in range(500)])

    def damage():
        for name in files(folder.disk, "keys"):
            folder.disk.write(name, 16, b"\xff")

    with pytest.raises(OSError, match="keys"):
        compact(folder, memory=5000, pause=damage)
    assert len(held(folder)) == 1000
