"""The work that every broker is given. Each workload reads back what it wrote, and fails if any is missing."""

import asyncio
import random
import statistics
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from functools import partial
from itertools import cycle, islice, repeat
from time import perf_counter
from typing import NamedTuple

from bench.brokers.logd import Logd
from bench.brokers.valkey import Valkey

Broker = Logd | Valkey

VALUE = random.Random(0).randbytes(100)
KEYS = [b"account-%04d" % number for number in range(1000)]
CONNECTIONS = 64


class Workload(NamedTuple):
    name: str
    unit: str
    target: float  # times the peer
    run: Callable[[Broker, float], float]  # given a scale for its size

    def ratio(self, ours: float, theirs: float) -> float:
        return theirs / ours if self.unit == "µs" else ours / theirs


def keys(count: int) -> Iterator[bytes]:
    return islice(cycle(KEYS), count)


def read_back(broker: Broker, topic: str, count: int) -> float:
    """Replay a topic as a new group. Returns records a second."""
    began = perf_counter()
    size = broker.replay(topic, f"readers-of-{topic}")
    seconds = perf_counter() - began
    if size != count * (len(KEYS[0]) + len(VALUE)):
        raise RuntimeError(f"{broker.name} gave back {size:,} bytes for {count:,} records.")
    return count / seconds


def latencies(broker: Broker, topic: str, count: int) -> list[float]:
    """Of appends made one at a time, in microseconds."""
    times = []
    with broker.appender(topic, VALUE) as append:
        for key in keys(count):
            began = perf_counter()
            append(key=key)
            times.append((perf_counter() - began) * 1e6)
    return times


def send(broker: Broker, scale: float) -> float:
    count = int(2_000_000 * scale)
    began = perf_counter()
    broker.send("sent", keys(count), VALUE)
    seconds = perf_counter() - began
    read_back(broker, "sent", count)
    return count / seconds


def replay(broker: Broker, scale: float) -> float:
    count = int(1_000_000 * scale)
    broker.send("batched", keys(count), VALUE)
    return read_back(broker, "batched", count)


def replay_of_single_appends(broker: Broker, scale: float) -> float:
    count = int(1600 * scale) * CONNECTIONS
    asyncio.run(_append_concurrently(broker, "single", count))
    return read_back(broker, "single", count)


def one_at_a_time(broker: Broker, scale: float) -> float:
    count = int(10_000 * scale)
    median = statistics.median(latencies(broker, "one", count))
    read_back(broker, "one", count)
    return median


def many_connections(broker: Broker, scale: float) -> float:
    count = int(800 * scale) * CONNECTIONS
    seconds = asyncio.run(_append_concurrently(broker, "many", count))
    read_back(broker, "many", count)
    return count / seconds


def jobs(keyed: bool, broker: Broker, scale: float) -> float:
    count, handled = int(1_000_000 * scale), 0

    def handler(job: object) -> None:
        nonlocal handled
        handled += 1

    broker.send("jobs", keys(count) if keyed else repeat(None, count), VALUE)
    began = perf_counter()
    broker.work("jobs", "workers", handler)
    seconds = perf_counter() - began
    if handled != count:
        raise RuntimeError(f"{broker.name} ran {handled:,} of {count:,} jobs.")
    return count / seconds


async def _append_concurrently(broker: Broker, topic: str, count: int) -> float:
    async def work(append: Callable[..., object]) -> None:
        for key in keys(count // CONNECTIONS):
            await append(key=key)

    async with AsyncExitStack() as stack:
        appenders = [await stack.enter_async_context(broker.async_appender(topic, VALUE)) for _ in range(CONNECTIONS)]
        began = perf_counter()
        await asyncio.gather(*map(work, appenders))
        return perf_counter() - began


WORKLOADS = [
    Workload("producer.send", "records/s", 15, send),
    Workload("replay through consumer", "records/s", 6, replay),
    Workload("replay of a log written one record at a time", "records/s", 3, replay_of_single_appends),
    Workload("one append at a time, median", "µs", 1, one_at_a_time),
    Workload("64 async connections, one append at a time each", "appends/s", 2, many_connections),
    Workload("jobs, unkeyed", "jobs/s", 2, partial(jobs, False)),
    Workload("jobs, keyed", "jobs/s", 2, partial(jobs, True)),
]
