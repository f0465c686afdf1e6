"""Group commit: whatever has queued up is written and synced once, and only then are its replies released."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, Final

import trio

from logd.state.shard import logger
from segments.disk import is_full
from segments.journal import Journal

# Handing a sync to a thread costs more than a small sync on a quick disk, so those are done on the event loop.
SMALL: Final = 64 * 1024
QUICK_SECONDS: Final = 0.001


class Commits:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._held: list[tuple[Callable[[Any], object], Any]] = []
        self._quick = True
        self.threaded = False
        self._work = trio.Event()

    def hold(self, release: Callable[[Any], object], argument: Any) -> None:
        """Call `release(argument)` once every change made so far is durable."""
        self._held.append((release, argument))

    def flush(self) -> None:
        """Commit now if that will be quick, or else have `run` do it."""
        if self.threaded:
            return
        queued = self._journal.queued
        if queued:
            self._journal.take()
            if queued > SMALL or not self._quick or not self._write():
                self.threaded = True
                self._work.set()
                return
        self._release(len(self._held))

    async def durable(self) -> None:
        done = trio.Event()
        self.hold(trio.Event.set, done)
        self.flush()
        await done.wait()

    async def run(self) -> None:
        while True:
            await self._work.wait()
            self._work = trio.Event()
            self._journal.take()
            covered = len(self._held)
            while not await trio.to_thread.run_sync(self._write):
                logger.error("The disk has no room for the journal. Nothing is answered until some is freed.")
                await trio.sleep(1)
            self._release(covered)
            self.threaded = False
            self.flush()

    def _write(self) -> bool:
        """False if the disk is full. Any other failure ends the broker, since nothing is known about the file."""
        began = perf_counter()
        try:
            self._journal.write()
        except OSError as error:
            if is_full(error):
                return False
            raise
        self._quick = perf_counter() - began < QUICK_SECONDS
        return True

    def _release(self, count: int) -> None:
        held, self._held = self._held[:count], self._held[count:]
        for release, argument in held:
            release(argument)
