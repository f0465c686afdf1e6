"""What watching the broker costs, appending and reading over HTTP, and what TLS costs the native protocol."""

import json
import os
import statistics
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, time
from unittest.mock import patch

import trustme

import logd
from bench import workloads
from bench.brokers.logd import Logd
from bench.footprint import Row
from bench.workloads import VALUE, keys

_ROUNDS = 5
_GROUPS = [f"group-{number}" for number in range(10)]
_TEXT = VALUE.hex()[:100]
_LINES = 1000


def an_open_dashboard(folder: Path, scale: float) -> Iterator[Row]:
    """The watcher is a thread that mostly sleeps. A real browser would measure the browser, on so few cores."""
    with Logd(folder, http=True) as broker, logd.connect(broker.url) as log, _connect(broker) as web:
        _call(web, "/healthz")  # which loads the web libraries

        def throughput(watched: bool) -> float:
            log.create_topic("watched")
            for group in _GROUPS:
                log.create_group(group, topic="watched")
            with _watching(broker) if watched else nullcontext():
                records, began = int(5_000_000 * scale), perf_counter()
                broker.send("watched", keys(records), VALUE)
                rate = records / (perf_counter() - began)
            for group in _GROUPS:
                log.delete_group(group)
            log.delete_topic("watched")
            return rate

        ratios = _ratios(throughput, 2 * _ROUNDS)
    costs = [100 * (1 - each) for each in ratios]
    figure = f"{statistics.median(costs):.1f}% ({min(costs):.1f} to {max(costs):.1f})"
    yield "producer throughput lost to an open dashboard and a scrape each second", figure, "under 3%"


def appends_and_reads(folder: Path, scale: float) -> Iterator[Row]:
    with Logd(folder, http=True) as broker, _connect(broker) as web:
        _call(web, "/topics/warm-up/records", _TEXT)
        singles = int(3000 * scale)
        times = [_timed(web, f"/topics/single/records?key={key.decode()}", _TEXT) for key in keys(singles)]
        yield "POST of one record, median", f"{statistics.median(times) * 1e6:,.0f} µs", ""
        lines = "\n".join(json.dumps({"key": key.decode(), "value": _TEXT}) for key in keys(_LINES))
        times = [_timed(web, "/topics/batched/records", lines) for _ in range(max(int(500 * scale), 1))]
        batched = len(times) * _LINES
        yield f"POST of {_LINES:,} lines", f"{batched / sum(times):,.0f} records/s", ""
        yield "GET of one record", f"{_read(web, 'single', 1, singles):,.0f} records/s", ""
        yield "GET of 5,000 records, parsed", f"{_read(web, 'batched', 5000, batched):,.0f} records/s", ""


def tls(folder: Path, scale: float) -> Iterator[Row]:
    authority, both = trustme.CA(), folder / "both.pem"
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)

    def run(workload: Callable[[Logd, float], float], secure: bool) -> float:
        with TemporaryDirectory(dir=folder) as scratch, Logd(Path(scratch), tls=both if secure else None) as broker:
            broker.send("warm-up", keys(1000), VALUE)
            return workload(broker, scale)

    for workload in workloads.send, workloads.replay:
        with patch.dict(os.environ, LOGD_CA=str(folder / "ca.pem")):
            ratios = _ratios(partial(run, workload), _ROUNDS)
        figure = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        yield f"{workload.__name__} over TLS, times plain", figure, "at least 0.6"


def _ratios(run: Callable[[bool], float], rounds: int) -> list[float]:
    """With something, over without it. The two take turns to go first."""
    figures = [{each: run(each) for each in (round % 2 == 0, round % 2 == 1)} for round in range(rounds)]
    return [each[True] / each[False] for each in figures]


@contextmanager
def _watching(broker: Logd) -> Iterator[None]:
    """A scrape each second, and every other second what the page of a topic asks for, which is the most of any page."""
    done = threading.Event()

    def watch() -> None:
        with _connect(broker) as web:
            for second in count():
                _call(web, "/metrics")
                if second % 2 == 0:
                    _call(web, "/api/status")
                    for path in "strips?", f"history?since={int(time() * 1000) - 10_000}&":
                        _call(web, f"/api/{path}topic=watched")
                if done.wait(1):
                    return

    with ThreadPoolExecutor(1) as threads:
        watcher = threads.submit(watch)
        try:
            yield
        finally:
            done.set()
        watcher.result()


def _read(web: HTTPConnection, topic: str, most: int, expected: int) -> float:
    path, began = f"/topics/{topic}/records?max={most}", perf_counter()
    page = json.loads(_call(web, path))
    got = len(page["records"])
    while page["more"]:
        page = json.loads(_call(web, f"{path}&after={page['next']}"))
        got += len(page["records"])
    if got != expected:
        raise RuntimeError(f"HTTP gave back {got:,} of {expected:,} records.")
    return got / (perf_counter() - began)


def _connect(broker: Logd) -> closing[HTTPConnection]:
    return closing(HTTPConnection(broker.http, timeout=30))


def _timed(web: HTTPConnection, path: str, body: str) -> float:
    began = perf_counter()
    _call(web, path, body)
    return perf_counter() - began


def _call(web: HTTPConnection, path: str, body: str | None = None) -> bytes:
    headers = {"Content-Type": "application/x-ndjson"} if body and "\n" in body else {}
    web.request("GET" if body is None else "POST", path, body, headers)
    response = web.getresponse()
    content = response.read()
    if response.status != 200:
        raise RuntimeError(f"{path} answered {response.status}: {content[:300]!r}")
    return content
