"""What a worker sets up before it imports logd, so that one input always has one outcome, in either build."""

import os
import random
import sys
import time
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path

import trio

ROOT = Path(__file__).parents[3]
PACKAGES = ["logd", "segments"]

_chance = random.Random()
_readings = 0


def import_sources():
    """Pass over the compiled modules, which atheris cannot see into."""

    def finder(path):
        if not any(Path(path).is_relative_to(ROOT / each) for each in PACKAGES):
            raise ImportError
        return FileFinder(path, (SourceFileLoader, SOURCE_SUFFIXES))

    sys.path_hooks.insert(0, finder)
    sys.path_importer_cache.clear()


def make_repeatable():
    os.urandom = random._urandom = _chance.randbytes
    time.perf_counter = time.monotonic = _clock
    trio.to_thread.run_sync, trio.from_thread.check_cancelled = _in_this_thread, lambda: None
    trio._core._run._ALLOW_DETERMINISTIC_SCHEDULING = True


def rewind(seed=0):
    global _readings
    _readings = 0
    for each in _chance, random, trio._core._run._r:
        each.seed(seed)


def _clock():
    global _readings
    _readings += 1
    return _readings / 2048


async def _in_this_thread(function, *arguments, **_):
    await trio.lowlevel.checkpoint()
    return function(*arguments)
