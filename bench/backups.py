"""Backing up and verifying, against copying the same folder with cp and syncing it."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench.brokers.logd import Logd
from bench.footprint import Row
from bench.workloads import VALUE, keys

_ROUNDS = 3
_LOGD = sys.executable, "-m", "logd"


def backup_and_verify(folder: Path, scale: float) -> Iterator[Row]:
    """Each is a whole command, with its start. All read from the page cache."""
    copy, backup = folder / "copy", folder / "backup"
    times: dict[str, list[float]] = {"cp": [], "backup": [], "verify": []}
    with Logd(folder) as broker:
        broker.send("history", keys(int(2_000_000 * scale)), VALUE * 10)
        time.sleep(2)  # for the tails to be written out
        segments = folder / "data" / "partitions"
        size = sum(each.stat().st_size for each in segments.iterdir())
        for _ in range(_ROUNDS):
            times["cp"].append(_seconds("cp", "-R", segments, copy))
            shutil.rmtree(copy)
            times["backup"].append(_seconds(*_LOGD, "backup", backup, "--url", broker.url))
            times["verify"].append(_seconds(*_LOGD, "verify", "--data", backup))
            shutil.rmtree(backup)
    rates = {name: size / 1e6 / statistics.median(each) for name, each in times.items()}
    for name in "backup", "verify":
        figure = f"{rates[name] / rates['cp']:.2f} of cp; {rates[name]:,.0f} MB/s against {rates['cp']:,.0f}"
        yield f"{name} of {size / 1e9:.1f} GB", figure, "at least 0.5"


def _seconds(*command: str | Path) -> float:
    os.sync()
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    os.sync()
    return time.perf_counter() - began
