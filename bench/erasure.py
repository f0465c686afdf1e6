"""Erasing one key from a large topic, and what that costs appends."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import logd
from bench.brokers.logd import Logd
from bench.footprint import Row, p99
from bench.workloads import VALUE, latencies

_ROUNDS = 5
_EACH = 100  # records of each key, spread over the whole topic, so that every segment of its partition has some


def erasure(folder: Path, scale: float) -> Iterator[Row]:
    with Logd(folder) as broker, logd.connect(broker.url) as log:
        people, appends = max(int(10_000 * scale), 2), max(int(2000 * scale), 100)
        broker.send("orders", (b"person-%06d" % (number % people) for number in range(people * _EACH)), VALUE * 10)
        time.sleep(1)  # until they are written out
        idle = statistics.median(p99(latencies(broker, "live", appends)) for _ in range(_ROUNDS))
        yield f"finding one key in {scale:g} GB", f"{_erase(log, 0, dry_run=True):.1f} s", ""
        yield "erasing it", f"{_erase(log, 0):.1f} s", ""
        with ThreadPoolExecutor(1) as pool:
            erasing, busy = pool.submit(_erase, log, 1), latencies(broker, "live", 100)
            while not erasing.done():
                busy += latencies(broker, "live", 100)
        yield "erasing one during single appends", f"{erasing.result():.1f} s", ""
        figure = f"{p99(busy) / idle:.1f} times idle; {p99(busy):,.0f} µs against {idle:,.0f}"
        yield "p99 of one append while it runs", figure, "within 3 times"


def _erase(log: logd.Client, person: int, dry_run: bool = False) -> float:
    began = time.perf_counter()
    receipt = log.erase("orders", b"person-%06d" % person, dry_run=dry_run)
    if receipt.records != _EACH:
        raise RuntimeError(f"A key has {_EACH} records, and the receipt {receipt.records}.")
    return time.perf_counter() - began
