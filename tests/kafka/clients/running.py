"""A client's program while it runs. programs/README.md has the lines that it reads and prints."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress

from tests.kafka.clients.records import KEYS, PARTITIONS, Record, numbered

PATIENCE = 75  # more than a session, and less than the time limit of a test


def wait(condition, *programs):
    """Until `condition()` is true. It fails at once if one of the programs has ended."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert all(each.process.poll() is None for each in programs), "a program has ended"
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.05)


class Program:
    """Killed at the end of its with block. What it has logged is added to an exception that leaves the block."""

    def __init__(self, client, role, broker, topic, settings):
        self.name = f"{client.name} {role}"
        settings = {"bootstrap.servers": broker.bootstrap, **settings}
        self.command = [*client.command(), role, topic, *(f"{name}={value}" for name, value in settings.items())]
        self.lines = []

    def __enter__(self):
        self._log = tempfile.TemporaryFile("a+")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self.process = subprocess.Popen(self.command, text=True, process_group=0, **pipes)
        self._listener = threading.Thread(target=self._listen)
        self._listener.start()
        return self

    def __exit__(self, _kind, error, _traceback):
        if error:
            events = [" ".join(line) for line in self.lines if line[0] in ("assigned", "revoked")]
            error.add_note(f"{self.name}: exit code {self.process.poll()}, {len(self.lines)} lines, {events}")
            error.add_note(self.log[-3000:])
        self.kill()
        with suppress(BrokenPipeError), self._log, self.process:
            self._listener.join()

    def _listen(self):
        self.lines.extend(line.split() for line in self.process.stdout)

    def said(self, word):
        return [rest for first, *rest in list(self.lines) if first == word]

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0
        self._listener.join()

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Producer(Program):
    def __init__(self, client, broker, topic, settings=()):
        super().__init__(client, "produce", broker, topic, dict(settings))
        self.sent = []

    def send(self, entries=None):
        """By default, the next numbers, one for each key."""
        entries = entries or numbered(len(self.sent), KEYS)
        self.sent += entries
        self.process.stdin.writelines(f"{key} {value} {time}\n" for key, value, time in entries)
        self.process.stdin.flush()

    @property
    def values(self):
        return {entry.value for entry in self.sent}

    @property
    def acked(self):
        """The partition and offset of each value."""
        return {value: (int(partition), int(offset)) for value, partition, offset in self.said("acked")}


class Member(Program):
    def __init__(self, client, broker, topic, group, settings=()):
        settings = {"group.id": group, "auto.offset.reset": "earliest", **dict(settings)}
        super().__init__(client, "consume", broker, topic, settings)

    @property
    def records(self):
        return [
            Record(int(partition), int(offset), key, value, int(time), "".join(headers))
            for partition, offset, key, value, time, *headers in self.said("record")
        ]

    @property
    def values(self):
        return {record.value for record in self.records}

    @property
    def holdings(self):
        """The partitions that it held at first, and after each assignment or revocation."""
        holdings = [set()]
        for word, *rest in list(self.lines):
            if change := {"assigned": set.union, "revoked": set.difference}.get(word):
                holdings.append(change(holdings[-1], map(int, rest)))
        return holdings

    @property
    def partitions(self):
        return self.holdings[-1]


def wait_for_shares(*members):
    """Until each member has an equal share of the partitions."""

    def shared():
        shares = [member.partitions for member in members]
        return set().union(*shares) == PARTITIONS and all(len(each) * len(shares) == len(PARTITIONS) for each in shares)

    wait(shared, *members)
