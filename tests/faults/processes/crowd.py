"""The client processes, and what they have got done."""

import signal
import subprocess
import sys
from typing import NamedTuple

from tests.faults.processes.history import Acked, Processed, Trouble
from tests.faults.processes.workload import GROUPS
from tests.processes import quick_to_start

PRODUCERS = "blocking.produce", "asynchronous.produce", "confluent.produce", "kafka_python.produce"
NATIVE_MEMBERS = tuple(f"{api}.{role}" for role in ("stream", "once", "work") for api in ("blocking", "asynchronous"))
KAFKA_MEMBERS = "confluent.consume", "kafka_python.consume"
MEMBERS = NATIVE_MEMBERS + KAFKA_MEMBERS
OPERATOR = "operator.watch"

WRITERS = {"append", "producer", "id", "async-producer", "confluent", "kafka-python"}
READERS = {each.group for each in GROUPS}


class Addresses(NamedTuple):
    url: str
    kafka: str
    steady_url: str  # on which no request is held up, to arrive after a later one


class Crowd:
    def __init__(self, addresses, history, folder, random):
        self._addresses = addresses
        self._history = history
        self._folder = folder
        self._random = random
        self._processes = {}

    def start(self, *roles):
        url, kafka, steady_url = self._addresses
        for role in roles:
            address = steady_url if role == OPERATOR else url if role.startswith(("blocking", "async")) else kafka
            command = [sys.executable, "-m", f"{__package__}.clients", role, address, str(self._random.random())]
            with self._log(role).open("a") as log:
                pipes = {"stdin": subprocess.PIPE, "stdout": self._history.pipe, "stderr": log}
                self._processes[role] = subprocess.Popen(command, env=quick_to_start(self._folder), **pipes)

    def send_signal(self, role, number):
        self._processes[role].send_signal(number)

    def kill(self, *roles):
        for role in roles:
            with self._processes.pop(role) as process:
                process.kill()
                if process.wait() != -signal.SIGKILL:
                    last_words = self._log(role).read_text().strip().rpartition("\n")[2]
                    self._history.add(Trouble(f"{role} ended by itself: {last_words:.500}"))

    def revive(self):
        """Replace those that have ended by themselves."""
        for role in [role for role, process in self._processes.items() if process.poll() is not None]:
            self.kill(role)
            self.start(role)

    def close(self):
        self.kill(*self._processes)

    def _log(self, role):
        return self._folder / f"{role}.log"


def doer_of(event):
    """The kind of writer, or the group, that this event shows to have got work done."""
    if type(event) is Acked:
        return event.name.rpartition("-")[0]
    return event.group if type(event) is Processed else None
