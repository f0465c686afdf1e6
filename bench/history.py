"""Working on a long history: finding a date, replaying a range, and compacting."""

import random
import statistics
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import logd
from bench.brokers.logd import Logd
from bench.footprint import Row, p99
from bench.workloads import VALUE, keys, latencies

_MARCH, _APRIL = datetime(2027, 3, 1, tzinfo=UTC), datetime(2027, 4, 1, tzinfo=UTC)
_ROUNDS = 5


def range_replay(folder: Path, scale: float) -> Iterator[Row]:
    with Logd(folder) as broker, logd.connect(broker.url) as log:
        count = int(3_000_000 * scale)
        in_march = _fill(log, "quarter", count, VALUE, days=89, late=0.001)
        log.create_group("reporting", topic="quarter", start="end")
        ratios = sorted(_cost(log, in_march, _MARCH, _APRIL) / _cost(log, count, 0) for _ in range(_ROUNDS))
        figure = f"{statistics.median(ratios):.2f} times a plain one ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        yield "cost per record of replaying a range", figure, "within 1.5 times"


def finding_a_date(folder: Path, scale: float) -> Iterator[Row]:
    with Logd(folder) as broker:
        with logd.connect(broker.url) as log:
            in_march = _fill(log, "year", int(10_000_000 * scale), VALUE * 10, days=365, late=0)
            log.create_group("reporting", topic="year", start="end")
        broker.kill()
        broker.start()
        with logd.connect(broker.url) as log:
            before, began = broker.bytes_read(), time.perf_counter()
            plan = log.replay("reporting", _MARCH, _APRIL, dry_run=True)
            seconds, read = time.perf_counter() - began, broker.bytes_read() - before
        if plan.again != in_march:
            raise RuntimeError(f"March has {in_march:,} records, and the plan {plan.again:,}.")
        figure = f"{seconds * 1000:.0f} ms, reading {read / 1e6:.1f} MB"
        yield f"finding and counting a month in {10 * scale:g} GB", figure, "reads the index"


def compaction(folder: Path, scale: float) -> Iterator[Row]:
    """Every key is written twice, all in one partition, so that they do not fit in memory."""
    with Logd(folder) as broker, logd.connect(broker.url) as log:
        count, appends = int(10_000_000 * scale), int(5000 * scale)
        log.create_topic("balances", partitions=1)
        for _ in range(2):
            broker.send("balances", (b"account-%d" % number for number in range(count)), VALUE[:20])
        time.sleep(6)  # until they are written out, and old enough
        idle = statistics.median(p99(latencies(broker, "live", appends)) for _ in range(_ROUNDS))
        resting = peak = broker.memory()
        log.set_topic("balances", compact=True)
        began, busy = time.monotonic(), []
        while log.topic("balances").records > count:
            if time.monotonic() > began + 900:
                raise RuntimeError("Compaction did not finish.")
            time.sleep(2)
            busy.append(p99(latencies(broker, "live", appends)))
            peak = max(peak, broker.memory())
        seconds, typical = time.monotonic() - began, statistics.median(busy)
        if sum(record.offset >= count for record in log.read("balances")) != count:
            raise RuntimeError("Compaction did not keep the last record of each key.")
        what = f"compaction of {count:,} keys"
        yield f"{what}, with appends half of the time", f"{seconds:.0f} s", ""
        yield "memory that it adds", f"{(peak - resting) / 1e6:.0f} MB", "the setting: 64 MB"
        figure = (
            f"{typical / idle:.1f} times idle (at worst {max(busy) / idle:.1f}); {typical:,.0f} µs against {idle:,.0f}"
        )
        yield "p99 of one append while it runs", figure, "within 3 times"


def _fill(log: logd.Client, topic: str, count: int, value: bytes, days: int, late: float) -> int:
    """Records from February on, a share of them up to ten days late. Returns how many are of March."""
    chance, start, step, in_march = random.Random(0), datetime(2027, 2, 1, tzinfo=UTC), timedelta(days) / count, 0
    with log.producer(topic) as out:
        for number, key in enumerate(keys(count)):
            at = start + step * number
            if chance.random() < late:
                at -= timedelta(chance.uniform(0, 10))
            out.send(value, key=key, time=at)
            in_march += _MARCH <= at < _APRIL
    return in_march


def _cost(log: logd.Client, count: int, *positions: datetime | int) -> float:
    """Seconds for each record, from asking for the replay to its end."""
    began = time.perf_counter()
    log.replay("reporting", *positions)
    with log.consumer("quarter", group="reporting", follow=False) as records:
        size = sum(len(record.value) for record in records)
    if size != count * len(VALUE):
        raise RuntimeError(f"A replay of {count:,} records gave {size:,} bytes.")
    return (time.perf_counter() - began) / count
