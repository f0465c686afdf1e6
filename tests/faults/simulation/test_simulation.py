"""No seed breaks a promise, every kind of event is reached, and a seed runs the same way each time."""

import os
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from tests.faults.simulation.world import World

pytestmark = pytest.mark.slow

SHARES = [range(first, first + 25) for first in range(0, 200, 25)]
REQUESTS = """
    Append Fetch Locate CreateTopic SetTopic DeleteTopic CreateGroup DeleteGroup Join Heartbeat Commit Leave Seek Replay
    CancelReplay Enlist Take Report ListDead EndDead Erase AwaitErasure Capture Copy
"""
REFUSALS = "Overloaded RecordsGone NotMember LayoutChanged Expired"
EVENTS = """
    power cuts while serving, power cuts in recovery, power cuts in shutdown, blows in background work, kills,
    clean stops, failed writes, failed syncs, failed names, full disks, disks freed, cold reads, connections cut,
    connections stalled, requests lost, replies lost, requests left to stray, workers cut off,
    clients killed, clock jumps forwards,
    clock jumps back, appends in doubt that were stored, retries recognised, ids recognised, partitions handed over,
    stale commits refused, replays finished, jobs done, jobs retried, delayed jobs run, reports on another's job,
    dead letters, partitions found trimmed, records compacted, records erased, erasures interrupted, backups restored,
    backups interrupted
"""


@cache
def outcome(seed):
    world = World(seed).run()
    return world.broken, world.counts, world.transcript.hexdigest()


@pytest.mark.parametrize("seeds", SHARES, ids=lambda seeds: f"{seeds.start}:{seeds.stop}")
def test_no_promise_is_broken(seeds):
    for seed in seeds:
        broken = outcome(seed)[0]
        assert not broken, f"{broken}\nRun: python -m tests.faults.simulation --seeds {seed}:{seed + 1} --trace"


@pytest.mark.timeout(600)
def test_every_kind_of_event_and_fault_is_reached():
    counts = sum((outcome(seed)[1] for seeds in SHARES for seed in seeds), Counter())
    wanted = [each.strip() for each in EVENTS.split(",")]
    wanted += [f"answered: {each}" for each in REQUESTS.split()] + [f"refused: {each}" for each in REFUSALS.split()]
    assert [each for each in wanted if not counts[each]] == []


def test_a_seed_runs_the_same_way_again():
    transcripts = [outcome(seed)[2] for seed in range(5)]
    assert len(set(transcripts)) == 5
    assert [World(seed).run().transcript.hexdigest() for seed in reversed(range(5))] == transcripts[::-1]


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_a_seed_runs_the_same_way_in_another_process(hash_seed):
    command = [sys.executable, "-m", "tests.faults.simulation", "--seeds", "2:8", "--digests"]
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[3], env=environment, text=True)
    assert printed.split() == [outcome(seed)[2] for seed in range(2, 8)]
