"""Both of the journal's files lose their past, whatever else goes on."""

import pytest

from logd.broker.broker import Broker, wall_clock
from logd.state.shard import Shard
from segments.errors import Unusable
from segments.simulated import SimulatedDisk
from tests.erasure.traces import ANA, traces
from tests.wrecks import CAPACITY


def shard_with_traces():
    """They lie beyond what later frames overwrite."""
    disk = SimulatedDisk(1, CAPACITY)
    shard = Shard(disk)
    for name in "journal-0", "journal-1":
        disk.write(name, 100_000, ANA.encode())
        disk.sync(name)
    return disk, shard


async def test_another_checkpoint_during_a_purge_spares_neither_file(nursery):
    disk, shard = shard_with_traces()
    keeper = Broker(shard, nursery, wall_clock).keeper
    nursery.start_soon(keeper.catch_up, True)
    await keeper.purge()
    assert traces(disk.after_power_cut()) == []


def test_zeros_that_a_failed_sync_left_in_the_cache_are_written_again():
    disk, shard = shard_with_traces()
    disk.fail_next = "sync"
    with pytest.raises(Unusable):
        shard.store.journal.wipe()
    disk = disk.after_kill()
    journal = Shard(disk).store.journal
    for _ in range(2):
        journal.switch()
        journal.wipe()
    assert traces(disk.after_power_cut()) == []
