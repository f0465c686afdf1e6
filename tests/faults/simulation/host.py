"""The machine that the broker runs on: its disk, its power, and starting it again. Only this knows of storage."""

from contextlib import asynccontextmanager

import trio

from logd.broker.visits import Visit
from logd.server import open_server
from logd.state.shard import Shard
from segments.disk import is_full
from segments.errors import Unusable
from segments.segment import FOLDER
from segments.simulated import SimulatedDisk, Stopped
from tests.faults.simulation import threads
from tests.faults.simulation.model import census
from tests.faults.simulation.model.promises import Broken, Promise
from tests.faults.simulation.network import Listener


@asynccontextmanager
async def visited(world, shard, listeners=()):
    """A running broker, and a way to ask it things that passes by the network."""
    async with open_server(shard, listeners, world.wall_clock) as broker:
        yield Visit(broker, "census", None).ask


class Host:
    def __init__(self, world):
        self._world, random = world, world.random
        self._journal_size = random.choice([48, 128, 512]) * 1024
        self._step_seconds = random.choice([0.0003, 0.002, 0.008])
        self._slow_syncs, self._cold_reads = random.choice([0.02, 0.3, 1]), random.choice([0, 0.1, 0.6])
        self._next = SimulatedDisk(random.getrandbits(32))
        self._scope, self._stopping = trio.CancelScope(), trio.Event()
        self._failing = False  # whether this broker has been given cause to stop
        self._countdown = None  # the steps until `_blow`
        self._blow = None
        self._phase = "down"
        self.disk = self._next

    async def run(self):
        world = self._world
        while True:
            self.disk, self._next, self._stopping, self._failing = self._next, None, trio.Event(), False
            self.disk.before_step, self.disk.before_read = self._before_step, self._before_read
            world.weather.on_start()
            try:
                with trio.CancelScope() as self._scope:
                    await self._serve()
                    world.counts["clean stops"] += not self._next
            except* Stopped:
                pass
            except* (Unusable, OSError) as failures:
                self._judge(failures)
            self.end(world.random.random() < 0.5)
            await trio.sleep(world.random.choice([0.01, 0.01, 0.05, 0.3, 1.5]))

    def end(self, power_cut):
        """At this very moment. Whatever the dying broker still does reaches neither the disk nor a client."""
        if not self._next:
            self._next = self.disk.after_power_cut() if power_cut else self.disk.after_kill()
            self.disk.stop_at = 0
            self._scope.cancel()
            self._world.network.broker_ended()
            self._world.happened("power cuts" if power_cut else "kills")
            self._world.counts[f"power cuts {self._phase}"] += power_cut
            self._phase = "down"

    def stop(self):
        self._stopping.set()

    def after_steps(self, steps, blow, kind=None):
        """Call `blow` just before a later step of the disk, counting only those of a kind if one is given."""
        self._countdown, self._blow = steps, (blow, kind)

    def fail(self, step):
        self.disk.fail_next, self._failing = step, True
        self._world.happened(f"failed {step}s")

    def fill(self, free):
        """Leave some multiple of the journal's size free or, with None, all of the disk."""
        for disk in filter(None, (self.disk, self._next)):
            disk.taken = 0
            disk.taken = 0 if free is None else disk.space()[0] - int(free * self._journal_size)

    def holds(self, values):
        """Those of some values that a power cut could leave in a file."""
        disk = self._next or self.disk.after_power_cut()
        names = disk.names(".") + [f"{FOLDER}/{name}" for name in disk.names(FOLDER)]
        contents = {name: disk.read(name, 0, disk.size(name)) for name in names}
        return [(name, value[:20]) for name, content in contents.items() for value in values if value in content]

    async def _serve(self):
        world, listener = self._world, Listener(self._world.network)
        self._phase = "in recovery"
        shard = Shard(self.disk, journal_size=self._journal_size, compaction_memory=world.random.choice([2000, 10**5]))
        self._phase = "while serving"
        async with visited(world, shard, [listener]) as ask:
            began, found = world.elapsed(), await census.take(ask)
            if not self._next:
                census.compare(world.model, found, began, world.elapsed())
                world.happened("censuses")
                world.network.listener = listener
            await self._stopping.wait()
            self._phase, world.network.listener = "in shutdown", None

    def _judge(self, failures):
        while isinstance(failures, BaseExceptionGroup):
            failures = failures.exceptions[0]
        if isinstance(failures, OSError) and is_full(failures) and self._phase == "in recovery":
            self._world.happened("starts refused for want of room")
        elif not self._failing and not self._next:
            raise Broken(Promise.SOUND, f"The broker ended {self._phase}: {failures}")

    def _before_step(self, step):
        world, disk = self._world, self.disk
        self._take_time()
        if step == "sync" and world.random.random() < self._slow_syncs:
            world.busy += 0.002
        if self._countdown is not None and not self._next and self._blow[1] in (None, step):
            self._countdown -= 1
            if self._countdown < 0:
                self._countdown = None
                world.counts["blows in background work"] += threads.in_thread()
                self._blow[0](step)
        if disk.stop_at is not None:
            raise Stopped

    def _before_read(self, wait):
        random = self._world.random
        if random.random() < self._cold_reads:
            if not wait:
                self._world.counts["cold reads"] += 1
                raise BlockingIOError
            self._take_time()

    def _take_time(self):
        """Now and then so long that the other threads get through whole tasks."""
        random = self._world.random
        threads.rest(random.expovariate(1 / self._step_seconds) * (50 if random.random() < 0.02 else 1))
