"""`logd append` and `logd read`, against the Python client doing the same to the same records."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import logd
from bench.brokers.logd import Logd
from bench.footprint import Row

_JSON = '{"id": "%09d", "account": "account-%04d", "amount": %d, "at": "%s", "note": "by card"}\n'
_CSV = "%09d,account-%04d,%d,%s,by card\n"
_START = datetime(2027, 3, 1, tzinfo=UTC)
_HALF, _QUARTER = "at least 0.5", "at least 0.25"
_KEYED, _TIMED = ("--key-field", "account"), ("--time-field", "at")


class Run(NamedTuple):
    seconds: float
    memory: int  # peak resident bytes


def append_and_read(folder: Path, scale: float) -> Iterator[Row]:
    count = int(scale * 1e9 / len(next(_lines(_JSON, 1))))
    jsonl, csv, envelopes = folder / "movements.jsonl", folder / "movements.csv", folder / "envelopes"
    _write(jsonl, "", _lines(_JSON, count))
    _write(csv, "id,account,amount,at,note\n", _lines(_CSV, count))
    with Logd(folder) as broker, logd.connect(broker.url) as log:

        def row(what: str, run: Run, client: float, target: str = "none") -> Row:
            speed = f"{client / run.seconds:.2f} times the client; {count / run.seconds:,.0f} records/s"
            return f"{what}, {scale:g} GB", f"{speed}; {run.memory / 1e6:.0f} MB", target

        def append(file: Path, *options: str) -> Run:
            log.create_topic("appended")
            run = _command(broker, os.devnull, "append", "appended", str(file), *options)
            _expect(count, _read(log, "appended"))
            log.delete_topic("appended")
            return run

        sending = _timed(lambda: _send(log, "sent", count))
        log.delete_topic("sent")
        yield row("append", append(jsonl), sending, _HALF)
        yield row("append --key-field", append(jsonl, *_KEYED), sending, _QUARTER)
        yield row("append --key-field --time-field", append(jsonl, *_KEYED, *_TIMED), sending)
        yield row("append --id-field", append(jsonl, "--id-field", "id"), sending)
        yield row("append of CSV", append(csv), sending)
        yield row("append of CSV --key-field --time-field", append(csv, *_KEYED, *_TIMED), sending)

        _command(broker, os.devnull, "append", "kept", str(jsonl), *_KEYED, *_TIMED)
        for options in (), ("--json",):  # /dev/null cannot be counted afterwards
            _command(broker, envelopes, "read", "kept", *options)
            with envelopes.open("rb") as printed:
                _expect(count, sum(1 for _ in printed))
        os.sync()
        reading = _timed(lambda: _expect(count, _read(log, "kept")))
        yield row("read", _command(broker, os.devnull, "read", "kept"), reading, _HALF)
        yield row("read --json", _command(broker, os.devnull, "read", "kept", "--json"), reading, _QUARTER)
        yield row("append --format envelope", append(envelopes, "--format", "envelope"), sending)


def _lines(template: str, count: int) -> Iterator[str]:
    for number in range(count):
        at = (_START + timedelta(seconds=number // 4)).isoformat()
        yield template % (number, number % 1000, 1000 + number % 9000, at)


def _write(file: Path, header: str, lines: Iterator[str]) -> None:
    with file.open("w") as out:
        out.write(header)
        out.writelines(lines)
    os.sync()


def _send(log: logd.Client, topic: str, count: int) -> None:
    """The client at its quickest: the values are ready in memory, and have no key."""
    values = [line.rstrip().encode() for line in _lines(_JSON, 1000)]
    with log.producer(topic) as out:
        for value in islice(cycle(values), count):
            out.send(value)


def _read(log: logd.Client, topic: str) -> int:
    count = 0
    with log.read(topic) as records:
        for record in records:
            if record.value:
                count += 1
    return count


def _timed(work: Callable[[], None]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _command(broker: Logd, output: Path | str, *arguments: str) -> Run:
    """A process's peak memory starts at its parent's, so a small one stands between the command and this."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    command = [sys.executable, "-Sc", launcher, sys.executable, "-m", "logd", *arguments, "--url", broker.url]
    with open(output, "wb") as out:
        began = time.perf_counter()
        result = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - began
    if result.returncode:
        raise RuntimeError(f"logd {arguments[0]} failed:\n{result.stderr}")
    return Run(seconds, int(result.stderr.split()[-1]) * (1 if sys.platform == "darwin" else 1024))


def _expect(count: int, arrived: int) -> None:
    if arrived != count:
        raise RuntimeError(f"{arrived:,} of {count:,} records arrived.")
