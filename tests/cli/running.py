"""Ways to run the command line: in this process, in its own, and on a terminal."""

import json
import os
import pty
import select
import subprocess
import sys
from contextlib import suppress

from click.testing import CliRunner
from msgspec.structs import replace

from logd.cli import main
from tests.processes import until

LOGD = [sys.executable, "-m", "logd"]


def run(*arguments, input=None, code=0):
    """Run a command in this process, and check its exit code."""
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def objects(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, "--json", **options).stdout_bytes.splitlines()]


def without_gauges(info):
    """A group as it stays while only time passes."""
    return replace(info, pressure=None)


def values(log, topic):
    return [record.value for record in log.read(topic)]


def fill(log, topic, count, size=1):
    """Numbered records, in one partition so that they have one order."""
    lines = [b"%0*d" % (size, number) for number in range(count)]
    log.create_topic(topic, partitions=1)
    with log.producer(topic) as producer:
        for line in lines:
            producer.send(line)
    return lines


class Terminal:
    """A command whose three streams are a pseudo-terminal, except for those given."""

    def __init__(self, start, *arguments, **streams):
        self._keyboard, device = pty.openpty()
        streams = {"stdin": device, "stdout": device, "stderr": device} | streams
        self.process = start(*arguments, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"}, **streams)
        os.close(device)
        self._screen = b""

    @property
    def screen(self):
        with suppress(OSError):  # how Linux says that the other end has closed
            while select.select([self._keyboard], [], [], 0)[0] and (data := os.read(self._keyboard, 65536)):
                self._screen += data
        return self._screen

    def expect(self, text):
        until(lambda: text in self.screen)

    def type(self, text):
        os.write(self._keyboard, text)

    def finish(self):
        until(lambda: self.screen is not None and self.process.poll() is not None)
        self._screen = self.screen
        os.close(self._keyboard)
        return self.process.returncode, self._screen


def finish(process: subprocess.Popen, code=0):
    """Wait for a process, check its exit code, and return its output and its messages."""
    output, messages = process.communicate(timeout=60)
    assert process.returncode == code and b"Traceback" not in messages, messages
    return output, messages.decode()
