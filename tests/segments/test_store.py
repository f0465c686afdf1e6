"""Opening a data folder, and living with the disk that it is on."""

import errno
import fcntl
import os
import resource
import shutil
import stat
import sys

import pytest
from crc32c import crc32c

from segments import retention
from segments.disk import Disk, is_full
from segments.errors import Unusable
from segments.simulated import SimulatedDisk
from segments.span import Span
from tests.segments.folder import TOPIC, Folder, bytes_read, contents, files, records, watch_reads

OTHER = "f" * 32


def test_a_second_opening_is_refused_and_told_who_has_the_folder(tmp_path):
    with Folder(Disk(tmp_path)) as folder:
        for _ in range(2):  # a refusal must not release the holder's lock
            with pytest.raises(Unusable, match=rf"process {os.getpid()}\) is using {tmp_path}"):
                Folder(Disk(tmp_path))
        folder.add([b"kept"])
        folder.commit()
    with Folder(Disk(tmp_path)) as folder:
        assert folder.values() == [b"kept"]


def test_a_refused_folder_is_not_left_locked(tmp_path):
    Folder(Disk(tmp_path)).close()
    (tmp_path / "journal-1").unlink()
    for _ in range(2):
        with pytest.raises(Unusable, match="is missing"):
            Folder(Disk(tmp_path))


@pytest.mark.parametrize("name", ["snapshot-0", "snapshot-1", "journal-0", "journal-1"])
def test_a_newer_format_is_refused_untouched(name):
    disk = SimulatedDisk()
    with Folder(disk) as folder:
        folder.add([b"value"])
        folder.commit()
    fields = disk.read(name, 0, 16) + (2).to_bytes(4) + disk.read(name, 20, 40)
    disk.write(name, 0, fields + crc32c(fields).to_bytes(4))
    before = contents(disk)
    with pytest.raises(Unusable, match=f"{name} has format 2, .* Upgrade logd"):
        Folder(disk)
    assert contents(disk) == before


def test_starting_reads_no_segment_and_no_more_for_a_longer_log():
    def read_by_starting(batches):
        disk = SimulatedDisk()
        with Folder(disk) as folder:
            for _ in range(batches):
                folder.add([bytes(40_000)])
                folder.save()
            folder.add([b"only in the journal"])
            folder.commit()
        reads = watch_reads(disk)
        assert Folder(disk).partition(TOPIC, 0).end == batches + 1
        assert bytes_read(reads, ".log") == bytes_read(reads, ".index") == 0
        return bytes_read(reads, "")

    assert read_by_starting(100) < read_by_starting(4) + 100


def test_changes_that_were_not_committed_are_gone_together():
    disk = SimulatedDisk()
    with Folder(disk) as folder:
        folder.add([b"kept"])
        folder.commit()
        folder.add([b"lost"], topic=OTHER)
        folder.remember(b"lost")
        folder.delete(TOPIC)
    folder = Folder(disk)
    assert (folder.values(), folder.values(OTHER), folder.notes) == ([b"kept"], [], [])


def test_a_reader_gets_the_same_from_memory_from_the_disk_and_from_both():
    folder, values = Folder(SimulatedDisk()), [bytes([number]) * 9000 for number in range(30)]
    for number, value in enumerate(values):
        folder.add([value], segment_size=100_000)
        if number % 7 == 3:
            folder.save()
        assert folder.values() == values[: number + 1]


def test_a_batch_larger_than_the_budget_is_delivered():
    folder, values = Folder(SimulatedDisk()), [b"small", bytes(300_000), b"small"]
    for value in values:
        folder.add([value])
    folder.save()
    assert [record.value for record in records(folder.partition(TOPIC, 0), budget=1)] == values


def test_a_read_holds_about_its_budget_however_much_is_stored():
    folder = Folder(SimulatedDisk())
    for _ in range(1000):
        folder.add([bytes(1000)])
    batches, offset = folder.partition(TOPIC, 0).read(Span(500), 10_000)
    assert offset > 500
    assert len(batches) <= 10_000 + 64 * 1024


def test_more_segments_than_descriptors_work(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = max(map(int, os.listdir("/dev/fd"))) + 12
    values = [b"%d" % number for number in range(2 * allowed)]
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, limits[1]))
    try:
        with Folder(Disk(tmp_path)) as folder:
            for value in values:
                folder.add([value], segment_size=1)
            folder.save()
        with Folder(Disk(tmp_path)) as folder:
            assert folder.values() == values
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(list(tmp_path.glob("partitions/*.log"))) == len(values)


def test_ages_are_unchanged_by_a_restart_in_a_copy_of_the_folder(tmp_path):
    with Folder(Disk(tmp_path / "original")) as folder:
        for now in range(6):
            folder.add([b"value"], now=now, segment_age=2)
            folder.save() if now < 3 else folder.commit()
    shutil.copytree(tmp_path / "original", tmp_path / "copy", copy_function=shutil.copyfile)
    with Folder(Disk(tmp_path / "copy")) as folder:
        partition = folder.partition(TOPIC, 0)
        assert [retention.by_age(partition, cutoff).offset for cutoff in range(-1, 6)] == list(range(7))


def intercept_system_syncs(monkeypatch, sync):
    """Stand in for whichever calls are a real sync on this system."""
    if sys.platform == "darwin":
        monkeypatch.setattr(fcntl, "fcntl", lambda file, command: command == fcntl.F_FULLFSYNC and sync(file))
    else:
        monkeypatch.setattr(os, "fsync", sync)
        monkeypatch.setattr(os, "fdatasync", sync)


def test_a_real_disk_asks_the_system_to_sync_each_file_and_folder(tmp_path, monkeypatch):
    synced = []
    intercept_system_syncs(monkeypatch, lambda file: synced.append(os.fstat(file).st_ino))
    root = tmp_path / "new" / "data"
    with Folder(Disk(root)) as folder:
        assert {path.stat().st_ino for path in (tmp_path, root.parent, root)} <= set(synced)
        synced.clear()
        folder.add([b"value"])
        folder.save()
    names = ["journal-0", *files(folder.disk, ".log"), "partitions", "snapshot-0", "snapshot-1", "."]
    assert synced == [(root / name).stat().st_ino for name in names]


def test_only_its_owner_can_read_a_data_folder(tmp_path):
    with Folder(Disk(tmp_path / "data")) as folder:
        folder.add([bytes(70_000)])
        folder.save()
        folder.room()
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o600, 0o700}


def test_after_a_failed_sync_nothing_more_is_acknowledged(tmp_path, monkeypatch):
    def fail(file):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    with Folder(Disk(tmp_path)) as folder:
        folder.add([b"in doubt"])
        with monkeypatch.context() as patch, pytest.raises(Unusable, match="failed a sync"):
            intercept_system_syncs(patch, fail)
            folder.commit()
        with pytest.raises(Unusable):
            folder.add([b"after it"])
            folder.commit()


def test_recovery_removes_no_segment_on_the_word_of_a_frame_whose_sync_failed():
    disk = SimulatedDisk()
    folder = Folder(disk)
    folder.add([b"acknowledged"])
    folder.save()
    folder.delete(TOPIC)
    disk.fail_next = "sync"
    with pytest.raises(Unusable):
        folder.commit()
    restarted, cuts = disk.after_kill(), []
    restarted.before_step = lambda step: cuts.extend(restarted.after_power_cut() for _ in range(5))
    Folder(restarted)
    assert {tuple(Folder(cut).values()) for cut in cuts} == {(b"acknowledged",), ()}


def test_a_commit_that_found_the_disk_full_can_be_made_again():
    disk = SimulatedDisk()
    folder = Folder(disk)
    roomy = disk.capacity
    disk.capacity -= disk.space()[0]
    folder.add([b"x" * 100_000])
    with pytest.raises(OSError) as failure:
        folder.commit()
    assert is_full(failure.value)
    disk.capacity = roomy
    folder.add([b"next"])
    folder.commit()
    assert Folder(disk.after_power_cut()).values() == [b"x" * 100_000, b"next"]


def filled():
    """A folder that has taken appends until it said that there was no room, and how many it took."""
    folder, count = Folder(SimulatedDisk(capacity=8 * 1024 * 1024)), 0
    while folder.room() > 0:
        folder.add([bytes(50_000)], now=count, segment_size=500_000)
        folder.save()
        count += 1
    return folder, count


def take_all_free_space(disk):
    disk.write("another program's file", 0, bytes(disk.space()[0]))


def test_appends_can_use_most_of_a_disk():
    folder, count = filled()
    assert 0.8 < count * 50_000 / folder.disk.capacity < 0.9


@pytest.mark.parametrize("freed_by", ["retention", "deleting"])
def test_on_a_full_disk_all_but_appending_works_and_room_comes_back(freed_by):
    folder, count = filled()
    take_all_free_space(folder.disk)
    for number in range(50):
        folder.remember(b"%d" % number)
        folder.save() if folder.checkpoint_due(full=True) else folder.commit()
    folder = Folder(folder.disk.after_power_cut())
    assert (len(folder.values()), len(folder.notes)) == (count, 50)
    assert folder.room() <= 0
    partition = folder.partition(TOPIC, 0)
    folder.delete(TOPIC) if freed_by == "deleting" else folder.trim(partition, retention.by_age(partition, count // 2))
    folder.save()
    assert folder.room() > 0
    folder.add([b"resumed"], topic=OTHER)
    folder.save()
    assert Folder(folder.disk.after_power_cut()).values(OTHER) == [b"resumed"]


def test_a_checkpoint_that_found_the_disk_full_finishes_once_a_topic_is_deleted():
    disk = SimulatedDisk()
    folder = Folder(disk)
    folder.add([bytes(300_000)], topic=OTHER)
    folder.save()
    folder.add([b"x" * 100_000])
    work = folder.checkpoint()
    folder.commit()
    disk.capacity -= disk.space()[0] - 1000
    with pytest.raises(OSError) as failure:
        work.run()
    assert is_full(failure.value)
    assert folder.values() == [b"x" * 100_000]
    folder.delete(OTHER)
    work.absorb(folder.upkeep())
    folder.commit()
    work.run()
    folder = Folder(disk.after_power_cut())
    assert (folder.values(), folder.values(OTHER), folder.recovered_frames) == ([b"x" * 100_000], [], 1)


def test_a_full_disk_does_not_stop_a_reader_whose_index_is_missing():
    disk = SimulatedDisk()
    folder = Folder(disk)
    for number in range(5):
        folder.add([bytes([number]) * 40_000])
    folder.save()
    disk.remove(files(disk, ".index")[0])
    disk.capacity -= disk.space()[0]
    assert [record.value[0] for record in records(folder.partition(TOPIC, 0), Span(3))] == [3, 4]


@pytest.mark.slow
def test_a_file_is_read_whole_beyond_what_one_system_call_gives(tmp_path):
    disk = Disk(tmp_path)
    disk.write("snapshot-0", 2**31, b"end")
    data = disk.read("snapshot-0", 0, 2**31 + 9)
    assert (len(data), data[-4:]) == (2**31 + 3, b"\0end")
