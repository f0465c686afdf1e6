"""One case strikes one blow, and goes on as a user would: verify, start, repair if told to, read."""

import json
import logging
import shutil
from contextlib import closing, contextmanager
from copy import deepcopy
from datetime import datetime
from logging.handlers import BufferingHandler
from random import Random
from typing import NamedTuple

from click.testing import CliRunner

import logd
from logd.cli import main
from segments import snapshot
from segments.disk import Disk
from segments.errors import Unusable
from segments.record import to_datetime
from tests.backups.folders import contents
from tests.cli.running import run
from tests.faults.damage import blows
from tests.faults.damage.oracle import Oracle, check_tokens
from tests.faults.damage.specimens import SmallDisk, Specimen
from tests.virtual import VirtualBroker

OUTCOMES = "nothing lost", "records lost", "changes lost", "state lost"


class Case(NamedTuple):
    specimen: Specimen
    running: bool  # whether the blow comes while a broker has the folder
    kind: str
    blow: str
    seed: int

    def __str__(self):
        return f"{self.specimen.name}{', running' * self.running}: {self.kind}, {self.blow}, seed {self.seed}"


def cases(specimens, seed):
    """Every blow to every kind of file of every specimen, and of one while it runs."""
    return [
        Case(specimen, running, kind, blow, seed)
        for specimen in specimens
        for running in ((False, True) if specimen.name == "crashed when idle" else (False,))
        for kind in blows.targets(specimen.folder, specimen.truth)
        for blow in blows.BLOWS
    ]


def attempt(case, root):
    """Returns the outcome, or None if the blow changed nothing. Raises if the outcome is wrong."""
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    with closing(VirtualBroker(root)) as broker, _no_tracebacks():
        return _Attempt(case, broker).run()


class _Attempt:
    def __init__(self, case, broker):
        self._case = case
        self._broker = broker
        self._random = Random(str(case))
        self._truth = deepcopy(case.specimen.truth)
        broker.now = case.specimen.now

    def run(self):
        case, broker = self._case, self._broker
        folder = broker.data.with_name("backup") if case.specimen.name == "backup" else broker.data
        shutil.copytree(case.specimen.folder, folder)
        if not (self._strike_running() if case.running else self._strike(folder)):
            return None
        if (case.kind, case.blow) == ("both of backup", "an older copy"):  # which make it that earlier backup
            assert datetime.fromisoformat(_verify(folder)["time"]) < to_datetime(broker.now)
            return "changes lost"
        if case.kind == "both of backup" and not any(snapshot.read_both(Disk(folder), "backup").values()):
            run("restore", folder, "--data", broker.data, code=1)
            shutil.copytree(folder / "partitions", (folder := broker.data) / "partitions")
            assert "let in anyone" in run("verify", "--data", folder, code=1).stderr
            self._truth.token = None
        before, report = contents(folder), _verify(folder)
        assert contents(folder) == before
        if not report["sound"] and not report["changes_lost"] and self._random.random() < 0.3:
            report = self._repair(folder, report)
        elif self._open(folder):
            assert not report["changes_lost"], "changes are lost, and the broker starts"
        else:
            assert not report["sound"], "verify finds nothing, and the folder is refused"
            assert contents(folder) | {"lock": b""} == before | {"lock": b""}
            report = self._repair(folder, report)
        self._observe(report, blows.untouched(before, self._truth))
        lost = any(each["first"] < each["end"] for each in report["damage"])
        assert not lost or report["changes_lost"] or case.kind.endswith(("segment", "letters"))
        outcome = "state lost" if report["state_lost"] else "changes lost" if report["changes_lost"] else None
        return outcome or ("records lost" if lost else "nothing lost")

    def _strike(self, folder):
        case = self._case
        names = self._random.choice(blows.targets(folder, self._truth).get(case.kind, [[]]))
        return sum(blows.strike(folder, name, case.blow, self._random, case.specimen) for name in names)

    def _strike_running(self):
        broker, truth = self._broker, self._truth
        with logd.connect(broker.start(SmallDisk).url, token=truth.token) as client:
            truth.append(client, "events", 0)
            broker.run_for(self._random.choice([0, 1]))
            changed = self._strike(broker.data)
            for partition in 0, 1:
                truth.append(client, "events", partition)
        if (self._case.kind, self._case.blow) == ("lock", "delete"):  # which is how a broker knows its own folder
            broker.crash()
            return changed
        broker.run_for(self._random.choice([0, 3]))
        self._random.choice([broker.crash, broker.stop])()
        return changed

    def _open(self, folder):
        broker = self._broker
        if folder != broker.data and (result := _command("restore", folder, "--data", broker.data)).exit_code:
            assert "logd verify --repair" in result.stderr and not broker.data.exists(), result.stderr
            return False
        try:
            broker.start(SmallDisk)
        except Unusable as refusal:
            assert "logd verify --repair" in str(refusal)
            return False
        return True

    def _repair(self, folder, found):
        report = _verify(folder, "--repair", "--yes")
        assert report["repaired"] and report["damage"] == found["damage"]
        assert _verify(folder)["sound"]
        assert self._open(folder)
        if report["changes_lost"] and self._truth.token:
            check_tokens(self._broker, self._truth)
            self._broker.stop()
            with logd.connect(f"file:{folder}") as owner:
                self._truth.token = owner.create_token("rescuer", "admin").secret
            self._broker.start(SmallDisk)
        return report

    def _observe(self, report, safe):
        Oracle(self._broker, self._truth, report, safe).check(self._truth.token)
        self._broker.stop()
        assert _verify(self._broker.data, "--repair", "--yes")["changes_lost"] is False
        assert _verify(self._broker.data)["sound"]


def _command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def _verify(folder, *options):
    result = _command("verify", "--data", folder, "--json", *options)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert result.exit_code == (not report["sound"] and not report["repaired"])
    return report


@contextmanager
def _no_tracebacks():
    logging.root.addHandler(handler := BufferingHandler(10**6))
    try:
        yield
        assert not [each.getMessage() for each in handler.buffer if each.exc_info]
    finally:
        logging.root.removeHandler(handler)
