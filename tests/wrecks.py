"""A broker on the simulated disk, and what a crash at each of that disk's steps would leave."""

import threading
from contextlib import asynccontextmanager
from functools import partial

import trio

from logd.broker.broker import Broker
from logd.broker.visits import Visit

CAPACITY = 4_000_000  # which makes the journal small


def collect_wrecks(disk):
    """A list that gains the disk as a kill, and as a power cut, would leave it before each step."""
    lock, wrecks = threading.RLock(), []  # so that no thread changes the disk while another is copying it

    def locked(step, *arguments):
        with lock:
            return step(*arguments)

    for name in "_write", "sync", "sync_folder", "rename", "remove":
        setattr(disk, name, partial(locked, getattr(disk, name)))
    disk.before_step = lambda _: wrecks.extend([disk.after_kill(), disk.after_power_cut()])
    return wrecks


@asynccontextmanager
async def visiting(shard):
    async with trio.open_nursery() as nursery:
        yield Visit(Broker(shard, nursery, lambda: 1_800_000_000_000), "test", None)
        nursery.cancel_scope.cancel()
