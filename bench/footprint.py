"""What logd costs by itself: memory, the time to restart, and what a replay does to another client's appends."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, islice
from multiprocessing.synchronize import Event
from pathlib import Path

import logd
from bench.brokers.logd import Logd
from bench.workloads import VALUE, keys, latencies

Row = tuple[str, str, str]  # what, the figure, the target

_ROUNDS = 5


def memory_and_restart(folder: Path, scale: float) -> Iterator[Row]:
    with Logd(folder) as broker:
        with logd.connect(broker.url) as log:
            log.create_topic("wide", partitions=1000)
        time.sleep(1)
        yield "memory, idle and empty", f"{broker.memory() / 1e6:.0f} MB", "under 60 MB"
        numbers, stored = count(), 0.0
        for gigabytes in scale, 10 * scale:
            more = islice(numbers, int((gigabytes - stored) * 1e6))
            broker.send("wide", (b"%d" % number for number in more), VALUE * 10)
            stored, holding = gigabytes, f"{gigabytes:g} GB in 1,000 partitions"
            time.sleep(2)
            yield f"memory, idle with {holding}", f"{broker.memory() / 1e6:.0f} MB", "under 200 MB"
            yield f"kill -9 to first append, with {holding}", f"{_restart(broker):.2f} s", "does not grow"
            yield "the same again, with an empty journal", f"{_restart(broker):.2f} s", "does not grow"


def appends_during_a_replay(folder: Path, scale: float) -> Iterator[Row]:
    with Logd(folder) as broker:
        broker.send("history", keys(int(2_000_000 * scale)), VALUE)
        latencies(broker, "live", int(20_000 * scale))  # and meanwhile the history is written out
        yield (
            "p99 of one append during a full-speed replay",
            *disturbance(broker, scale, partial(_replay_for_a_while, broker.url)),
        )


def disturbance(broker: Logd, scale: float, load: Callable[[Event], None]) -> tuple[str, str]:
    """The p99 of appends under some other work, against the idle one, in rounds that take turns."""
    rounds = []
    for _ in range(_ROUNDS):
        idle = p99(latencies(broker, "live", int(5000 * scale)))
        with _alongside(load):
            disturbed = p99(latencies(broker, "live", int(5000 * scale)))
        rounds.append((disturbed / idle, disturbed, idle))
    ratio, disturbed, idle = statistics.median_high(rounds)
    spread = f"{min(rounds)[0]:.1f} to {max(rounds)[0]:.1f}"
    return f"{ratio:.1f} times idle ({spread}); {disturbed:,.0f} µs against {idle:,.0f}", "within 3 times"


@contextmanager
def _alongside(load: Callable[[Event], None]) -> Iterator[None]:
    """Run a load in another process for the whole block. It sets the event once it is under way."""
    context = multiprocessing.get_context("spawn")
    running = context.Event()
    process = context.Process(target=load, args=[running])
    process.start()
    try:
        if not running.wait(30):
            raise RuntimeError("The other load did not begin.")
        yield
        if not process.is_alive():
            raise RuntimeError("The other load ended before the appends did.")
    finally:
        process.kill()
        process.join()


def _restart(broker: Logd) -> float:
    broker.kill()
    began = time.perf_counter()
    broker.start()
    latencies(broker, "probe", 1)
    return time.perf_counter() - began


def _replay_for_a_while(url: str, running: Event) -> None:
    deadline = time.monotonic() + 120
    with logd.connect(url) as log:
        while time.monotonic() < deadline:
            with log.consumer("history", group="replayers", follow=False) as records:
                running.set()
                sum(len(record.value) for record in records)
            log.replay("replayers", 0)


def p99(times: list[float]) -> float:
    return statistics.quantiles(times, n=100)[-1]
