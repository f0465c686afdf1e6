"""The storage side, on the simulated disk."""

from random import Random

import pytest

from segments.copies import manifest
from segments.copies.destination import Destination
from segments.copies.image import Image, listing
from segments.copies.inspection import Inspection
from segments.copies.restoring import restore
from segments.copies.scan import Scan
from segments.errors import Unusable
from segments.simulated import SimulatedDisk
from tests.segments.folder import TOPIC, Folder, Notes, files, flip, records

JOURNAL = 64 * 1024


@pytest.fixture(autouse=True)
def surroundings():
    """These need no broker."""


def filled(values):
    folder = Folder(SimulatedDisk(), JOURNAL)
    for value in values:
        folder.add([value], segment_size=2000)
    folder.save()
    return folder


def back_up(folder, disk):
    destination, partitions = Destination(disk), listing([folder.partition(TOPIC, 0)])
    destination.prepare()
    originals = {each.file.name: each.file for each in folder.partition(TOPIC, 0).segments}
    for transfer in destination.plan(Image(disk, partitions)):
        transfer.write(originals[transfer.segment.file.name].read(transfer.position, 2**20))
        destination.keep(transfer)
    destination.publish(partitions, folder.notes.capture(), b"")
    disk.close()


def restore_to(backup, disk):
    held = manifest.complete(backup)
    assert not restore(Image(backup, held.partitions), held.state, disk, int)
    return disk


def cuts(disk, work):
    """What a power cut would leave at each step of the work, and after it."""
    left = []
    disk.before_step = lambda _: left.extend(disk.after_power_cut() for _ in range(3))
    work()
    return left, [disk.after_power_cut() for _ in range(5)]


def values_of(backup):
    return Folder(restore_to(backup, SimulatedDisk()), JOURNAL).values()


def test_a_power_cut_at_any_step_leaves_the_earlier_backup_or_the_new_and_the_next_one_works():
    old, new = [bytes([each]) * 900 for each in range(3)], [bytes([each]) * 900 for each in range(3, 6)]
    folder, disk = filled(old), SimulatedDisk()
    during, after = cuts(disk, lambda: back_up(folder, disk))
    assert all(values_of(each) == old for each in after)
    for each in during:
        back_up(folder, each)
        assert values_of(each) == old
    for value in new:
        folder.add([value], segment_size=2000)
    partition = folder.partition(TOPIC, 0)
    folder.trim(partition, partition.start._replace(offset=2, position=partition.segments[1].origin))
    during, after = cuts(disk, lambda: back_up(folder, disk))
    assert all(values_of(each) in (old, old[2:] + new) for each in during)
    assert all(values_of(each) == old[2:] + new and len(files(each, ".log")) == 2 for each in after)


def test_a_restore_that_is_cut_short_never_starts_with_part_of_the_log_and_can_be_run_again():
    values, backup, disk = [bytes([each]) * 900 for each in range(3)], SimulatedDisk(), SimulatedDisk()
    back_up(filled(values), backup)
    during, after = cuts(disk, lambda: restore_to(backup, disk))
    for each in during:
        if not any(name.startswith("snapshot-") and name[-1].isdigit() for name in files(each)):
            if files(each, ".log"):
                with pytest.raises(Unusable, match="no snapshot"):
                    Folder(each, JOURNAL)
            restore_to(backup, each)
        assert Folder(each, JOURNAL).values() == values
    assert all(Folder(each, JOURNAL).values() == values for each in after)


def test_a_repair_that_is_cut_short_can_be_run_again():
    def repair(disk):
        inspection = Inspection(disk, Notes())
        inspection.check(int)
        if not all(each.settled for each in inspection.flaws):
            inspection.repair()

    disk = filled([b"a" * 300, b"b" * 300, b"c" * 300]).disk.after_kill()
    flip(disk, files(disk, ".log")[0], 700)
    disk.sync(files(disk, ".log")[0])
    during, after = cuts(disk, lambda: repair(disk))
    for each in during[::2] + after:
        repair(each)
        assert any(b"b" * 100 in each.read(name, 0, 1000) for name in files(each) if name.startswith("damaged-"))
        lost = []
        assert len(records(Folder(each, JOURNAL).partition(TOPIC, 0), lost=lost)) == 2 and lost == [1]


@pytest.mark.parametrize("seed", range(40))
def test_a_scan_in_any_pieces_loses_exactly_what_a_reader_does(seed):
    random, folder = Random(seed), Folder(SimulatedDisk(), JOURNAL)
    for _ in range(12):
        folder.add([b"\xb7LGD" * random.randrange(60)] * random.randint(1, 3))
    folder.save()
    partition = folder.partition(TOPIC, 0)
    [segment] = partition.segments
    size, lost = segment.last.position, []
    for _ in range(random.randint(1, 5)):
        flip(folder.disk, segment.file.name, 64 + random.randrange(size), random.randrange(8))
    records(partition, lost=lost)
    scan, step = Scan(segment), random.choice([1, 50, 700, size])
    heads = [head for at in range(0, size, step) for head in scan.feed(segment.file.read(at, step))]
    assert [offset for hole in scan.holes for offset in range(hole.first, hole.end)] == lost
    assert sum(each.size for each in (*heads, *scan.holes)) == size
