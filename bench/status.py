"""How long status takes on a large broker."""

import time
from collections.abc import Iterator
from pathlib import Path

import logd
from bench.brokers.logd import Logd
from bench.footprint import Row
from bench.workloads import VALUE, keys

_ROUNDS = 25  # half a second apart, so that they outlast any figures that the broker reuses


def a_large_broker(folder: Path, scale: float) -> Iterator[Row]:
    partitions, groups = max(int(1000 * scale), 1), max(int(200 * scale), 1)
    with Logd(folder) as broker, logd.connect(broker.url) as log:
        log.create_topic("wide", partitions=partitions)
        for number in range(groups):
            log.create_group(f"group-{number}", topic="wide")
        broker.send("wide", keys(100 * partitions), VALUE)
        what = f"status of {groups} groups, each behind in {partitions:,} partitions"
        slowest = max(_seconds(log, rest=0.5 * min(scale, 1)) for _ in range(_ROUNDS))
        yield f"the slowest {what}", f"{slowest:.2f} s", "under 1 s"
        broker.kill()
        broker.start()
        log.topic("wide")
        yield "the first after a restart", f"{_seconds(log):.2f} s", "under 1 s"


def _seconds(log: logd.Client, rest: float = 0) -> float:
    time.sleep(rest)
    began = time.perf_counter()
    log.status()
    return time.perf_counter() - began
