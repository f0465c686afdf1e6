"""Damage is never served and never spreads, and a repair destroys nothing that might be data."""

from random import Random

import pytest

from segments import search
from segments.errors import Unusable
from segments.simulated import SimulatedDisk
from segments.span import Span
from tests.segments.folder import (
    FRAME,
    FRONT,
    HEADER,
    TOPIC,
    Folder,
    bytes_read,
    content,
    contents,
    copied_aside,
    files,
    flip,
    records,
    replace,
    tear,
    watch_reads,
)


def saved(values, **options):
    """A disk whose segments hold one batch for each value, at the times 0, 1, 2 and so on."""
    disk = SimulatedDisk()
    with Folder(disk) as folder:
        for time, value in enumerate(values):
            folder.add([value], now=time, **options)
        folder.save()
    return disk


def read_past_damage(disk, budget=1024 * 1024):
    lost = []
    with Folder(disk) as folder:
        return [record.value for record in records(folder.partition(TOPIC, 0), budget=budget, lost=lost)], lost


def without(values, numbers):
    return [value for number, value in enumerate(values) if number not in numbers]


@pytest.mark.parametrize("victim", range(3))
def test_any_flipped_bit_in_a_segment_loses_only_its_batch_and_is_reported(victim):
    values = [b"first", b"other", b"third"]
    disk = saved(values)
    [name] = files(disk, ".log")
    size = (disk.size(name) - HEADER) // 3
    for position in range(HEADER + victim * size, HEADER + (victim + 1) * size):
        for bit in range(8):
            flip(disk, name, position, bit)
            assert read_past_damage(disk) == (without(values, [victim]), [victim]), (position, bit)
            flip(disk, name, position, bit)


@pytest.mark.parametrize("seed", range(30))
def test_scattered_damage_loses_only_the_batches_that_it_touches(seed):
    random = Random(seed)
    values = [random.randbytes(random.choice([20, 3000, 3000, 150_000])) for _ in range(25)]
    disk = saved(values, segment_size=400_000)
    victims = sorted(random.sample(range(len(values)), 6))
    for name in files(disk, ".log"):
        data = content(disk, name)
        for victim in victims:
            if (at := data.find(values[victim])) >= 0:
                flip(disk, name, at + random.randrange(-90, 20), random.randrange(8))
    if seed % 2:
        for name in files(disk, ".index"):
            disk.remove(name)
    assert read_past_damage(disk, random.choice([1, 10_000, 10**6])) == (without(values, victims), victims)
    partition = Folder(disk).partition(TOPIC, 0)
    for offset in without(range(len(values)), victims):
        assert [record.value for record in records(partition, Span(offset, offset + 1))] == [values[offset]]


def test_a_flipped_bit_in_a_segments_header_loses_nothing():
    disk = saved([b"a", b"b"])
    for position in range(HEADER):
        flip(disk, files(disk, ".log")[0], position)
        assert read_past_damage(disk) == ([b"a", b"b"], [])


@pytest.mark.parametrize(("kept", "lost"), [(None, [2, 3]), (0, [2, 3]), (-5, [3])])
def test_a_missing_or_shortened_segment_is_reported_and_the_next_is_served(kept, lost):
    values = [bytes([number]) * 100 for number in range(6)]
    disk = saved(values, segment_size=300)
    name = files(disk, ".log")[1]
    disk.remove(name) if kept is None else replace(disk, name, content(disk, name)[:kept])
    assert read_past_damage(disk) == (without(values, lost), lost)


def test_another_partitions_bytes_are_never_served():
    disk = saved([b"mine"])
    other = saved([b"your"], number=1)
    replace(disk, files(disk, ".log")[0], content(other, files(other, ".log")[0]))
    assert read_past_damage(disk) == ([], [0])


@pytest.mark.parametrize("stranger", [0, 2])
def test_another_segment_of_the_partition_costs_only_the_one_that_it_replaces(stranger):
    values = [bytes([number]) * 100 for number in range(6)]
    disk = saved(values, segment_size=300)
    names = files(disk, ".log")
    replace(disk, names[1], content(disk, names[stranger]))
    assert read_past_damage(disk) == (without(values, [2, 3]), [2, 3])


def test_another_segments_index_hides_no_records():
    disk = saved([bytes(70_000)] * 4, segment_size=100_000)
    first, second = files(disk, ".index")
    replace(disk, second, content(disk, first))
    assert search.count(Folder(disk).partition(TOPIC, 0), Span(0, since=3)) == 1


def test_appends_go_on_after_a_damaged_last_batch_without_reusing_its_offset():
    disk = saved([b"a", b"b"])
    [name] = files(disk, ".log")
    flip(disk, name, disk.size(name) - 1)
    with Folder(disk) as folder:
        folder.add([b"c"])
        folder.commit()
    assert read_past_damage(disk) == ([b"a", b"c"], [1])


INDEX_DAMAGE = {
    "missing": lambda disk, name: disk.remove(name),
    "empty": lambda disk, name: replace(disk, name, b""),
    "truncated": lambda disk, name: replace(disk, name, content(disk, name)[:-50]),
    "zeroed": lambda disk, name: replace(disk, name, bytes(disk.size(name))),
    "flipped": lambda disk, name: flip(disk, name, disk.size(name) // 2),
}


@pytest.mark.parametrize("damage", INDEX_DAMAGE)
def test_a_bad_index_is_rebuilt_as_it_was(damage):
    random = Random(0)
    values = [random.randbytes(random.choice([500, 9000, 9000, 140_000])) for _ in range(40)]
    disk = saved(values)
    [name] = files(disk, ".index")
    intact = content(disk, name)
    INDEX_DAMAGE[damage](disk, name)
    partition = Folder(disk).partition(TOPIC, 0)
    for offset in reversed(range(len(values))):
        assert [record.value for record in records(partition, Span(offset, offset + 1))] == [values[offset]]
        assert search.count(partition, Span(0, since=offset)) == len(values) - offset
    assert content(disk, name) == intact


def test_a_read_that_must_not_wait_leaves_the_rebuilding_of_an_index_to_one_that_may():
    disk = saved([bytes(40_000)] * 5)
    disk.remove(files(disk, ".index")[0])
    partition, reads = Folder(disk).partition(TOPIC, 0), watch_reads(disk)
    with pytest.raises(BlockingIOError):
        partition.read(Span(3), 1, wait=False)
    assert bytes_read(reads, ".log") == 0
    assert [record.offset for record in records(partition, Span(3))] == [3, 4]


def with_state_in_snapshot_and_journal():
    disk = SimulatedDisk()
    with Folder(disk) as folder:
        folder.add([b"in a segment"])
        folder.remember(b"in the snapshot")
        folder.save()
        folder.add([b"in the journal"])
        folder.commit()
    return disk


@pytest.mark.parametrize("name", ["snapshot-0", "snapshot-1"])
def test_one_damaged_snapshot_loses_nothing_and_is_replaced(name):
    intact = with_state_in_snapshot_and_journal()
    for position in [None, *range(intact.size(name))]:
        disk = intact.after_kill()
        disk.remove(name) if position is None else flip(disk, name, position, position % 8)
        folder = Folder(disk)
        assert (folder.values(), folder.notes) == ([b"in a segment", b"in the journal"], [b"in the snapshot"])
        assert content(disk, "snapshot-0") == content(disk, "snapshot-1")


@pytest.mark.parametrize(
    ("names", "removed", "message"),
    [
        (["snapshot-0", "snapshot-1"], False, "Both snapshots"),
        (["snapshot-0", "snapshot-1"], True, "holds data but no snapshot"),
        (["journal-0"], True, "journal-0 is missing"),
        (["journal-1"], True, "journal-1 is missing"),
    ],
)
def test_a_folder_that_has_lost_its_state_is_refused_untouched(names, removed, message):
    disk = with_state_in_snapshot_and_journal()
    for name in names:
        disk.remove(name) if removed else flip(disk, name, HEADER + 10)
    before = contents(disk)
    with pytest.raises(Unusable, match=message):
        Folder(disk)
    assert contents(disk) == before


def commit_each(disk, values, pad=False):
    """The nth value is in the frame at byte n * FRAME of journal-0, counting from 1."""
    with Folder(disk) as folder:
        for value in values:
            folder.add([value])
            folder.commit()
        if pad:
            folder.journal.pad()
            folder.commit()
    return disk


FRAME_FIELDS = {"salt": 3, "sequence": 15, "length": 19, "checksum": 22, "entries": FRONT + 5}


@pytest.mark.parametrize("field", FRAME_FIELDS)
def test_a_bad_last_frame_that_was_not_acknowledged_is_copied_aside_with_a_warning(field, caplog):
    disk = commit_each(SimulatedDisk(), [b"first", b"the last value"])
    position = 2 * FRAME + FRAME_FIELDS[field]
    tear(disk, position, bit=max(disk.read("journal-0", position, 1)[0].bit_length() - 1, 0))
    assert Folder(disk).values() == [b"first"]
    assert b"the last value" in copied_aside(disk) and "torn-frame-1" in caplog.text


LOST_ENDS = {
    "flipped": lambda disk: flip(disk, "journal-0", 2 * FRAME + FRONT),
    "zeroed": lambda disk: disk.write("journal-0", 2 * FRAME, bytes(FRAME)),
    "truncated": lambda disk: replace(disk, "journal-0", content(disk, "journal-0")[: 2 * FRAME]),
    "emptied": lambda disk: replace(disk, "journal-0", b""),
    "the other file": lambda disk: replace(disk, "journal-0", content(disk, "journal-1")),
}


@pytest.mark.parametrize("loss", LOST_ENDS)
def test_a_journal_that_has_lost_its_acknowledged_end_is_refused_untouched(loss):
    disk = commit_each(SimulatedDisk(), [b"first", b"last"])
    LOST_ENDS[loss](disk)
    before = contents(disk)
    with pytest.raises(Unusable, match="logd verify --repair"):
        Folder(disk)
    assert contents(disk) == before


def test_an_older_snapshot_is_passed_over_and_two_are_refused():
    disk = saved([b"a"])
    older = content(disk, "snapshot-0")
    commit_each(disk, [b"b"])
    replace(disk, "snapshot-0", older)
    assert Folder(disk.after_kill()).values() == [b"a", b"b"]
    replace(disk, "snapshot-1", older)
    with pytest.raises(Unusable, match="logd verify --repair"):
        Folder(disk)


def test_the_copy_of_a_torn_frame_does_not_replace_an_earlier_copy():
    disk = SimulatedDisk()
    for value in b"torn first", b"torn later":
        tear(commit_each(disk, [value]), FRAME + FRONT)
    Folder(disk)
    assert b"torn first" in copied_aside(disk)
    assert b"torn later" in copied_aside(disk)


@pytest.mark.parametrize("field", FRAME_FIELDS)
@pytest.mark.parametrize("followed_by", ["data", "the empty frame of an idle journal"])
def test_a_bad_frame_before_a_good_one_is_refused_untouched(field, followed_by):
    values = [b"a", b"b", b"c"] if followed_by == "data" else [b"a", b"b"]
    disk = commit_each(SimulatedDisk(), values, pad=followed_by != "data")
    flip(disk, "journal-0", 2 * FRAME + FRAME_FIELDS[field])
    before = contents(disk)
    with pytest.raises(Unusable, match=r"journal .* is damaged: frame 1\b"):
        Folder(disk)
    assert contents(disk) == before


def test_a_bad_frame_is_refused_when_the_next_is_in_the_other_file():
    disk = SimulatedDisk()
    with Folder(disk) as folder:
        folder.add([b"a"])
        folder.checkpoint()
        folder.add([b"b"])
        folder.commit()
    flip(disk, "journal-0", FRAME + FRONT)
    with pytest.raises(Unusable, match=r"is damaged: frame 0\b"):
        Folder(disk)


def test_old_frames_in_a_reused_journal_file_are_neither_applied_nor_taken_for_damage():
    disk = SimulatedDisk()
    with Folder(disk) as folder:
        for commits in 5, 4, 3, 2:
            folder.save()
            for _ in range(commits):
                folder.add([b"value"])
                folder.commit()
    folder = Folder(disk)
    assert (len(folder.values()), folder.recovered_frames, copied_aside(disk)) == (14, 2, b"")
