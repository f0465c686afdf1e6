"""Whenever the power goes: what was acknowledged is there, and what a reader saw never changes."""

import subprocess
import sys
from functools import partial

import pytest

from segments import acknowledged
from segments.erasure import remove_set_aside
from segments.errors import Unusable
from segments.simulated import SimulatedDisk, Stopped
from tests.segments.folder import FRAME, FRONT, HEADER, Folder, copied_aside, tear
from tests.segments.workload import Workload


def at_every_step(workload, act, crash):
    """Call `crash` before each I/O step of `act` and after the last. Returns the sum of what it returned."""
    results = []
    workload.disk.before_step = lambda step: results.append(crash(workload))
    act()
    return sum(results) + crash(workload)


def cut_power(workload):
    workload.successor(workload.disk.after_power_cut()).recover()
    return 1


def cut_power_all_through_recovery(workload, disk):
    successor = workload.successor(disk)
    return at_every_step(successor, successor.carry_on, cut_power)


def cut_power_twice(workload):
    return cut_power_all_through_recovery(workload, workload.disk.after_power_cut())


def kill_then_cut_power(workload):
    return cut_power_all_through_recovery(workload, workload.disk.after_kill())


def crash_everywhere(crash, seed, actions):
    workload = Workload(SimulatedDisk(seed), seed)
    return at_every_step(workload, partial(workload.run, actions), crash)


TRIALS = [
    *((kill_then_cut_power, seed, 40) for seed in range(3)),
    *((cut_power_twice, seed, 40) for seed in range(3, 5)),
    *((cut_power, seed, 120) for seed in range(5, 17)),
]


@pytest.mark.parametrize(("crash", "seed", "actions"), TRIALS)
def test_a_power_cut_at_any_step_loses_nothing_that_was_acknowledged_or_seen(crash, seed, actions):
    assert crash_everywhere(crash, seed, actions) > actions


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_lost_over_a_long_life_of_kills_and_power_cuts(seed):
    workload = Workload(SimulatedDisk(seed), seed)
    for life in range(40):
        workload.disk.stop_at = (life * 37 + seed * 11) % 90
        with pytest.raises(Stopped):
            workload.run(1000)
        workload = workload.successor(workload.disk.after_kill() if life % 3 else workload.disk.after_power_cut())
    workload.recover()
    assert workload.allowed[0].logs


@pytest.mark.parametrize("kind", ["write", "sync"])
def test_a_failure_of_the_disk_then_a_restart_then_a_power_cut_loses_nothing(kind):
    def fresh():
        return Workload(SimulatedDisk(11), 11)

    steps, workload = [], fresh()
    workload.disk.before_step = steps.append
    workload.run(60)
    assert kind in steps
    for number in (number for number, step in enumerate(steps) if step == kind):
        workload = fresh()

        def fail(step, disk=workload.disk, number=number):
            disk.fail_next = step if disk.steps == number else None

        workload.disk.before_step = fail
        with pytest.raises((OSError, Unusable), match="Input/output error"):
            workload.run(60)
        kill_then_cut_power(workload)


def test_the_copy_of_a_torn_frame_survives_a_power_cut():
    disk = SimulatedDisk()
    for value in b"torn", b"written over it":
        with Folder(disk) as folder:
            folder.add([value])
            folder.commit()
        tear(disk, FRAME + FRONT)
    assert all(b"torn" in copied_aside(disk.after_power_cut())[HEADER:] for _ in range(20))


def test_how_far_the_journal_has_come_survives_a_power_cut_once_it_is_synced():
    folder = Folder(SimulatedDisk())
    folder.add([b"value"])
    folder.commit()
    acknowledged.sync(folder.disk)
    assert {acknowledged.read(folder.disk.after_power_cut()) for _ in range(20)} == {1}


def test_a_journal_file_that_is_made_again_survives_a_power_cut():
    folder = Folder(SimulatedDisk())
    folder.disk.remove("journal-1")
    folder.journal.renew()
    for _ in range(20):
        Folder(folder.disk.after_power_cut())


def test_what_an_erasure_has_wiped_or_removed_does_not_come_back():
    folder = Folder(SimulatedDisk())
    folder.add([b"secret"])
    folder.disk.write("damaged-1", 0, b"secret")
    folder.save()
    folder.journal.wipe()
    remove_set_aside(folder.disk)
    for disk in (folder.disk.after_power_cut() for _ in range(20)):
        assert "damaged-1" not in disk.names(".") and b"secret" not in disk.read("journal-0", 0, 2 * FRAME)


def test_the_journals_keep_their_format_version_through_a_power_cut():
    disk = Folder(SimulatedDisk()).disk
    for _ in range(20):
        later = Folder(disk.after_power_cut()).disk
        assert [later.read(name, 0, 12) for name in ("journal-0", "journal-1")] == [b"logd journal"] * 2


@pytest.mark.slow
def test_removing_any_one_sync_is_noticed(uncompiled):
    """Compiled code has no frames to tell one sync from another by."""
    result = subprocess.run([sys.executable, "-m", "tests.segments.syncs"], cwd=uncompiled, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    assert result.stdout.count(b"noticed") >= 8
