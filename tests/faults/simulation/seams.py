"""Everything that could differ between two runs is replaced here, from outside, with what the seed decides."""

import logging
import os
import random
import secrets
import selectors
import sys
import time
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import trio

from logd.broker import compactor, keeper, sweeper
from logd.broker.pacing import Pacer
from logd.client import backups, core
from logd.offline import folders
from logd.state.jobs import workers
from tests.faults.simulation import threads
from tests.faults.simulation.model.promises import Promise, require
from tests.faults.simulation.network import Route, Selector


class _Tracebacks(logging.Handler):
    """The broker outlives its own faults, and only logs them."""

    def __init__(self, world):
        super().__init__()
        self._world = world

    def emit(self, record):
        with self._world.checking():
            require(not record.exc_info, Promise.SOUND, "{}", record.exc_info and self.format(record))


@cache
def _names_for(owner, name):
    """Where a function is, and where the product has imported it."""
    modules = [module for path, module in sys.modules.items() if path.partition(".")[0] in ("logd", "segments")]
    imported = [
        (each, alias) for each in modules for alias, value in vars(each).items() if value is getattr(owner, name)
    ]
    return [(owner, name), *imported]


@contextmanager
def simulated(world):
    entropy = random.Random(world.random.random())

    def pause(_):
        if entropy.random() < 0.1:
            threads.rest(entropy.expovariate(300), cancellable=True)

    everywhere = {
        (os, "urandom"): entropy.randbytes,
        (os, "getpid"): lambda: 1,
        (secrets, "randbits"): entropy.getrandbits,
        (secrets, "token_hex"): lambda size: entropy.randbytes(size).hex(),
        (random, "uniform"): entropy.uniform,
        (time, "monotonic"): world.clock.current_time,
        (time, "perf_counter"): world.perf_counter,
        (selectors, "DefaultSelector"): lambda: Selector(world.network),
        (trio.lowlevel, "wait_readable"): world.network.wait_readable,
        (trio.to_thread, "run_sync"): threads.run_sync,
    }
    logger = logging.getLogger("logd")
    replacements = {place: new for original, new in everywhere.items() for place in _names_for(*original)} | {
        (trio._core._run, "_ALLOW_DETERMINISTIC_SCHEDULING"): True,
        (trio._core._run, "_r"): random.Random(entropy.random()),
        (Pacer, "pause"): pause,
        (sweeper, "SWEEP_SECONDS"): entropy.choice([0.1, 0.3, 1.0]),  # so that more happens between two crashes
        (compactor, "LOOK_SECONDS"): entropy.choice([0.1, 0.3, 1.0]),
        (keeper, "IDLE_SECONDS"): entropy.choice([0.1, 0.5]),
        (workers, "os"): SimpleNamespace(getpid=lambda: 2),  # the broker shares no process with its workers
        (core, "_route"): lambda url, name: Route(world.network, name),
        (backups, "ThreadPoolExecutor"): threads.Executor,
        (backups, "Disk"): lambda folder: world.backups.disks[str(folder)],
        (folders, "Disk"): lambda folder: world.backups.disks[str(folder)],
        (folders, "undisturbed"): lambda *_: nullcontext(),
        (logger, "handlers"): [_Tracebacks(world)],
        (logger, "propagate"): False,
    }
    with ExitStack() as stack:
        for (owner, name), new in replacements.items():
            stack.enter_context(patch.object(owner, name, new))
        yield
