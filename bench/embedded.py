"""What `file:` costs, in the program that hosts the broker and from a second one, and what a busy host does to both."""

import multiprocessing
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import logd
from bench.brokers.logd import Logd
from bench.footprint import Row
from bench.workloads import VALUE, keys
from logd.testing.temporary import temporary_broker

_LONGEST = 5  # seconds of single appends, however slow they are
_APPENDER = """
import sys, logd
with logd.connect(sys.argv[1]) as log:
    print(log.append("probe", 1))
    for _ in sys.stdin:
        print(log.append("probe", 1))
"""


class Speeds(NamedTuple):
    append: float  # the median, in microseconds
    send: float  # records a second
    consume: float


def without_a_server(folder: Path, scale: float) -> Iterator[Row]:
    url = f"file:{folder / 'embedded'}"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as second:
        with Logd(folder) as broker:
            served = second.submit(_measure, broker.url, "served", scale).result()
        with logd.connect(url):
            yield from _rows("in the host", _measure(url, "own", scale), served, 0.4)
            with _computing():
                speeds = _measure(url, "own-busy", scale)
            yield from _rows("in the host, beside a thread that computes", speeds, served, 0.1)
            yield from _rows("from a second process", second.submit(_measure, url, "idle", scale).result(), served, 0.7)
            with _computing():
                speeds = second.submit(_measure, url, "busy", scale).result()
            yield from _rows("from a second process, while the host computes", speeds, served, 0.1)
    yield "file: from kill -9 of the host to another process's next append", f"{_takeover(folder):.2f} s", "under 1 s"
    yield "the logd_url fixture, once the server is imported", f"{_fixture() * 1000:.0f} ms", "under 1 s"


def _rows(where: str, speeds: Speeds, served: Speeds, share: float) -> Iterator[Row]:
    for what, figure, ratio in [
        ("one append at a time", f"{speeds.append:,.0f} µs", served.append / speeds.append),
        ("producer.send", f"{speeds.send:,.0f} records/s", speeds.send / served.send),
        ("consumer", f"{speeds.consume:,.0f} records/s", speeds.consume / served.consume),
    ]:
        yield f"file: {what}, {where}", f"{figure}; {ratio:.2g} times the speed with logd serve", f"{share} times"


def _measure(url: str, topic: str, scale: float) -> Speeds:
    count, times = int(1_000_000 * scale), []
    with logd.connect(url) as log:
        ends = time.perf_counter() + _LONGEST
        for key in takewhile(lambda _: time.perf_counter() < ends, keys(int(5000 * scale))):
            began = time.perf_counter()
            log.append(f"{topic}-single", VALUE, key=key)
            times.append(time.perf_counter() - began)
        began = time.perf_counter()
        with log.producer(topic) as out:
            for key in keys(count):
                out.send(VALUE, key=key)
        sent = time.perf_counter()
        with log.consumer(topic, group=topic, follow=False) as records:
            size = sum(len(record.value) for record in records)
        consumed = time.perf_counter()
    if size != count * len(VALUE):
        raise RuntimeError(f"{url} gave back {size:,} bytes for {count:,} records.")
    return Speeds(statistics.median(times) * 1e6, count / (sent - began), count / (consumed - sent))


@contextmanager
def _computing() -> Iterator[None]:
    done, ends = threading.Event(), time.monotonic() + 120

    def compute() -> None:
        while not done.is_set() and time.monotonic() < ends:
            for number in range(10_000):
                number * number

    thread = threading.Thread(target=compute)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _takeover(folder: Path) -> float:
    """Both are new programs, so the figure includes loading the server."""
    url = f"file:{folder / 'takeover'}"
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    command = [sys.executable, "-u", "-c", _APPENDER, url]
    with start(command) as host:
        host.stdout.readline()
        with start(command) as heir:
            heir.stdout.readline()
            began = time.perf_counter()
            host.kill()
            print(file=heir.stdin, flush=True)
            if not heir.stdout.readline():
                raise RuntimeError("Nobody took over.")
            return time.perf_counter() - began


def _fixture() -> float:
    began = time.perf_counter()
    with temporary_broker():
        return time.perf_counter() - began
