"""How a thread that works through the log gives way to requests."""

import time
from collections.abc import Callable

import trio

from logd.state.shard import Shard

_SLICE_SECONDS = 0.00015  # the longest that a request waits for the interpreter
_YIELD_SECONDS = 0.0005


class Pacer:
    def __init__(self, shard: Shard, clock: Callable[[], int]) -> None:
        self._shard = shard
        self._clock = clock
        self._slice_ends = 0.0

    def pause(self) -> None:
        """Even a sleep of no time hands the interpreter to a thread that is waiting for it."""
        if time.perf_counter() >= self._slice_ends:
            trio.from_thread.check_cancelled()
            time.sleep(_YIELD_SECONDS if self._shard.hurried(self._clock()) else 0)
            self._slice_ends = time.perf_counter() + _SLICE_SECONDS
