"""A search on the source, then its inputs on the installed build, and what the two found."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import msgspec

from tests.faults.fuzzing.conditions import ROOT
from tests.faults.fuzzing.guard import FAULT, read_log

STAGES = "search", "replay"


class Finding(NamedTuple):
    summary: str
    details: str
    data: bytes

    def __str__(self):
        return f"{self.summary}\n{self.details}\nInput: {self.data and msgspec.msgpack.decode(self.data)!r:.4000}"


class Report(NamedTuple):
    runs: int
    outcomes: int  # different ones
    edges: int  # of logd's code that the search reached
    findings: list[Finding]  # the shortest input for each


def run(plan):
    """A report for each target."""
    for stage in STAGES:
        command = [sys.executable, "-m", "tests.faults.fuzzing.worker", stage, msgspec.json.encode(plan)]
        environment = os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": str(ROOT)}
        worker = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert worker.returncode == 0, worker.stderr[-3000:]
    return {folder.name: _report(folder) for folder in sorted(Path(plan.folder).iterdir())}


def _report(folder):
    findings = {each.summary: each for stage in STAGES for each in _death(folder, stage)}
    runs, outcomes, replayed = 0, set(), read_log(folder / "replay")
    for data, outcome in read_log(folder / "search"):
        runs += 1
        outcomes.add(hash(outcome))
        if found := _judge(data, outcome, next(replayed, (data, outcome))[1]):
            findings[found.summary] = min(findings.get(found.summary, found), found, key=lambda each: len(each.data))
    edges = re.findall(r"cov: (\d+)", (folder / "search.out").read_text(errors="replace"))
    return Report(runs, len(outcomes), int(edges[-1]) if edges else 0, list(findings.values()))


def _judge(data, source, installed):
    for outcome, where in (source, ""), (installed, ", only in the installed build"):
        if outcome.startswith(FAULT):
            summary, _, details = outcome.partition("\n")
            return Finding(summary + where, details, data)
    if source != installed:
        return Finding("The builds differ", f"Source:    {source}\nInstalled: {installed}", data)
    return None


def _death(folder, stage):
    if (file := folder / f"{stage}.status").exists():
        status, last = int(file.read_text()), folder / f"{stage}.last"
        what = "A hang" if -status in (signal.SIGPROF, signal.SIGALRM) else "A crash"
        output = re.sub(r"(?m)^#\d.*\n", "", (folder / f"{stage}.out").read_text(errors="replace"))
        details = f"{output[-3000:]}Exit status {status}."
        yield Finding(f"{what} in the {stage}", details, last.read_bytes() if last.exists() else b"")
