"""A work group under a long queue: an urgent job, delayed jobs, and a stuck key."""

import queue
import random
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import repeat
from pathlib import Path

import logd
from bench.brokers.logd import Logd
from bench.footprint import Row
from bench.workloads import VALUE

_PROBES = 20


def an_urgent_job(folder: Path, scale: float) -> Iterator[Row]:
    count, started = int(1_000_000 * scale), queue.SimpleQueue[float]()
    with Logd(folder) as broker, logd.connect(broker.url) as log:
        broker.send("sms", repeat(None, count), VALUE)
        with _working(broker, lambda job: started.put(time.time()) if job.value == b"urgent" else time.sleep(0.001)):
            waits = []
            for _ in range(_PROBES):
                time.sleep(0.05)
                began = time.time()
                log.append("sms", "urgent", priority="high")
                waits.append(started.get(timeout=30) - began)
        yield f"a high-priority job starts, behind {count:,} of 1 ms", _spread(waits), "within 100 ms"


def delayed_jobs(folder: Path, scale: float) -> Iterator[Row]:
    """Each has a time of its own, so that none share a batch."""
    count, chance, late = int(1_000_000 * scale), random.Random(0), queue.SimpleQueue[float]()
    with Logd(folder) as broker, logd.connect(broker.url) as log:
        broker.send("warm-up", repeat(None, count), VALUE)
        log.create_topic("sms")
        with _working(broker, lambda job: late.put(time.time() - job.timestamp / 1000)):
            time.sleep(2)
            before = broker.memory()
            with log.producer("sms") as out:
                for _ in range(count):
                    out.send(VALUE, delay=chance.uniform(3600, 86_400))
            time.sleep(2)
            yield f"memory that {count:,} delayed jobs add", f"{(broker.memory() - before) / 1e6:.0f} MB", "under 50 MB"
            for _ in range(_PROBES):
                due = datetime.now(UTC) + timedelta(seconds=chance.uniform(0.01, 2))
                log.append("sms", VALUE, delay=due, time=due)
            yield (
                "one of them starts, after its time",
                _spread([late.get(timeout=30) for _ in range(_PROBES)]),
                "within 100 ms",
            )


def a_stuck_key(folder: Path, scale: float) -> Iterator[Row]:
    count, freed = int(100_000 * scale), threading.Event()

    def handler(job: logd.Job) -> None:
        if job.key == b"stuck":
            raise logd.Retry(after="1h")
        freed.set()

    with Logd(folder) as broker, logd.connect(broker.url) as log:
        log.create_topic("sms", partitions=1)
        broker.send("sms", [*repeat(b"stuck", count), b"free"], VALUE)
        began = time.perf_counter()
        with _working(broker, handler):
            if not freed.wait(60):
                raise RuntimeError("A stuck key stopped another.")
            seconds = time.perf_counter() - began
        yield f"another key's job starts, behind {count:,} of a stuck key", f"{seconds * 1000:.0f} ms", "is not stopped"


@contextmanager
def _working(broker: Logd, handler: Callable[[logd.Job], None]) -> Iterator[None]:
    with logd.connect(broker.url) as log:
        worker = log.worker("sms", group="senders", handler=handler)
        thread = threading.Thread(target=worker.run)
        thread.start()
        try:
            yield
        finally:
            worker.stop()
            thread.join()


def _spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds) * 1000:.0f} ms (at worst {max(seconds) * 1000:.0f})"
