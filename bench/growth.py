"""What the broker's work costs at a usual size and at ten times that. Nothing should cost much over ten times more."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.brokers.logd import Logd
from bench.pipeline import Pipeline, append
from bench.sizes import USUAL, Maker
from logd.broker import descriptors
from logd.protocol import operations as op
from logd.protocol.health import Status

_COLUMNS = "Making, s", "Memory, MB", "Idle, % of a core", "Status, s", "Checkpoint, s", "Recovery, s", "Stall, ms"
HEADING = f"| What | How many | {' | '.join(_COLUMNS)} |\n{'|---' * (len(_COLUMNS) + 2)}|"

_SETTLING_SECONDS = 3
_IDLE_SECONDS = 10  # in which every timer comes round
_JOURNAL_MB = 70  # enough to bring on a checkpoint


def compare(make: Maker, scale: float, folder: Path) -> str:
    descriptors.take_enough()
    usual = max(int(USUAL[make] * scale), 1)
    small, large = (_costs(make, count, min(scale, 1), folder / str(count)) for count in (usual, 10 * usual))
    cells = [f"{before} → {after}" for before, after in zip(small, large, strict=True)]
    return f"| {make.__name__.replace('_', ' ')} | {' | '.join(cells)} |"


def _costs(make: Maker, count: int, scale: float, folder: Path) -> list[str]:
    seconds: list[float] = []
    with Logd(folder) as broker:
        with Pipeline(broker.port) as line, ExitStack() as stack:
            line.ask(op.CreateTopic("probe", 1))
            before = broker.memory()
            with _spending(broker, seconds):
                make(broker, line, stack, count)
                time.sleep(_SETTLING_SECONDS * scale)
            memory = broker.memory() - before
            with _spending(broker, seconds):
                time.sleep(_IDLE_SECONDS * scale)
            with _probing(broker) as waits:
                with _spending(broker, seconds):
                    line.ask(Status())
                with _spending(broker, seconds):
                    _checkpoint(broker, line, scale)
                time.sleep(_IDLE_SECONDS * scale)
        broker.kill()
        broker.start()
        with Pipeline(broker.port) as line:
            line.ask(append("probe", b""))
        recovery = broker.cpu()
    making, idle, status, checkpoint = seconds
    figures = f"{count:,}", f"{making:.2f}", f"{memory / 1e6:.0f}", f"{100 * idle / (_IDLE_SECONDS * scale):.1f}"
    return [*figures, *(f"{each:.2f}" for each in (status, checkpoint, recovery)), f"{1000 * max(waits):.0f}"]


def _checkpoint(broker: Logd, line: Pipeline, scale: float) -> None:
    for _ in range(int(_JOURNAL_MB * scale)):
        line.ask(append("probe", bytes(1_000_000)))
    deadline, spent = time.monotonic() + 60, -1.0
    while broker.cpu() - spent > 0.1 and time.monotonic() < deadline:  # the rest is done behind the replies
        spent = broker.cpu()
        time.sleep(0.5 * scale)


@contextmanager
def _spending(broker: Logd, seconds: list[float]) -> Iterator[None]:
    before = broker.cpu()
    yield
    seconds.append(broker.cpu() - before)


@contextmanager
def _probing(broker: Logd) -> Iterator[list[float]]:
    """How long another client's appends take."""
    waits, done = list[float](), threading.Event()

    def probe() -> None:
        with Pipeline(broker.port) as line:
            while not waits or not done.wait(0.02):
                began = time.perf_counter()
                line.ask(append("probe", b""))
                waits.append(time.perf_counter() - began)

    (thread := threading.Thread(target=probe)).start()
    try:
        yield waits
    finally:
        done.set()
        thread.join()
