"""One seed's run: a storm, then a calm in which all work must get done, then a last power cut."""

import hashlib
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from random import Random

import trio
import trio.testing

import logd
from tests.faults.simulation.backups import Backups
from tests.faults.simulation.host import Host
from tests.faults.simulation.model.log import Model
from tests.faults.simulation.model.promises import Broken, Promise, require
from tests.faults.simulation.network import Network
from tests.faults.simulation.operating import Operator
from tests.faults.simulation.programs import CREWS, STREAMS, Programs
from tests.faults.simulation.seams import simulated
from tests.faults.simulation.tap import Tap
from tests.faults.simulation.weather import Weather

_EPOCH = 1_800_000_000_000
_PATIENCE = 90  # seconds of calm


class World:
    def __init__(self, seed, trace=None):
        self.random = Random(seed)
        self.counts = Counter()
        self.transcript = hashlib.sha256()
        self.broken = None
        self.calm = False
        self.clock = trio.testing.MockClock(autojump_threshold=0)
        self.busy = 0.0  # seconds that only `perf_counter` sees
        self._trace = trace
        self._skew = self._leaps = self._ticks = 0
        self._scope = trio.CancelScope()
        self.model = Model(self.counts)
        self.network = Network(self.random, partial(Tap, self))
        self.host, self.weather, self.backups = Host(self), Weather(self), Backups(self)

    def run(self):
        with simulated(self), self.checking():
            trio.run(self._run, clock=self.clock)
        return self

    def wall_clock(self):
        return _EPOCH + int(self.clock.current_time() * 1000) + self._skew

    def elapsed(self):
        """The model's clock, on which no two events coincide."""
        self._ticks += 1
        return self.clock.current_time() * 1000 + self._leaps + self._ticks * 1e-5

    def perf_counter(self):
        self.busy += 0.0001
        return self.clock.current_time() + self.busy

    def jump(self, milliseconds):
        self._skew += milliseconds
        self._leaps += max(milliseconds, 0)
        self.happened("clock jumps forwards" if milliseconds > 0 else "clock jumps back", milliseconds)

    def happened(self, event, *details):
        self.counts[event] += 1
        self.note(event, *details, digest=event.encode())

    def note(self, *words, digest):
        self.transcript.update(repr(self.clock.current_time()).encode() + digest)
        if self._trace and not self.broken:
            self._trace(f"{self.clock.current_time():.4f}", *words)

    @contextmanager
    def checking(self):
        """The first failure ends the run. It is kept from the broker, which would take it for one of its own."""
        try:
            yield
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if not isinstance(error, Broken):
                error = Broken(Promise.SOUND, "".join(traceback.format_exception(error)))
            self.broken = self.broken or error
            with suppress(RuntimeError):  # the run has ended already
                self._scope.cancel()

    async def _run(self):
        random, programs = self.random, Programs(self)
        groups = [random.choice(list(STREAMS)), random.choice(list(CREWS))]
        operator = Operator(self, programs, groups)
        with self._scope:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.host.run)
                await self._as("founder", operator.set_up)
                for group, program in zip(groups, (programs.consume, programs.work), strict=True):
                    for _ in range(random.choice([1, 2, 2, 3, 3])):
                        nursery.start_soon(programs.keep_running, group, program, group)
                with trio.move_on_after(random.choice([3, 5, 10])):
                    async with trio.open_nursery() as storm:
                        storm.start_soon(self.weather.run)
                        storm.start_soon(programs.keep_running, "appender", programs.append)
                        storm.start_soon(programs.keep_running, "producer", programs.produce)
                        storm.start_soon(programs.keep_running, "operator", operator.run)
                        storm.start_soon(programs.keep_running, "watcher", operator.watch)
                        try:
                            await trio.sleep_forever()
                        finally:
                            self.calm = True
                            self.weather.clear()
                await self._finish(operator, groups)
                nursery.cancel_scope.cancel()

    async def _as(self, name, program):
        with suppress(logd.Error):
            async with logd.connect_async(name=name) as log:
                await program(log, name)

    async def _finish(self, operator, groups):
        self.jump(self._leaps - self._skew + 1)  # so that nothing is due in the far future
        deadline = trio.current_time() + _PATIENCE
        while True:
            await self._as("inspector", operator.inspect)
            if not (left := [what for group in groups for what in self.model.unfinished(group)]):
                break
            require(trio.current_time() < deadline, Promise.PROGRESS, "Still waiting: {}.", ", ".join(left[:5]))
            await trio.sleep(0.5)
        self.host.end(power_cut=True)
        while not self.network.listener:
            require(trio.current_time() < deadline + _PATIENCE, Promise.SOUND, "The broker does not start.")
            await trio.sleep(0.05)
