import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from textwrap import dedent

import pytest

# Runs each line that it is sent, and answers with the value of `answer`.
_OBEY = """
import ast, os, sys, logd
url = os.environ["LOGD_URL"]
for line in sys.stdin:
    answer = None
    exec(ast.literal_eval(line))
    print(repr(answer), flush=True)
"""


class Program:
    """A Python process that the test steers."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid

    def begin(self, code):
        print(repr(dedent(code)), file=self.process.stdin, flush=True)

    def answer(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return eval(line)

    def do(self, code):
        self.begin(code)
        return self.answer()

    def exit(self):
        """Let it run off its end, which must be quiet."""
        assert self.process.communicate(timeout=60) == ("", "")
        assert self.process.returncode == 0

    def kill(self):
        """It is left a zombie, as it is by a parent that has not looked yet."""
        os.kill(self.pid, signal.SIGKILL)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture(autouse=True)
def url(folder, monkeypatch):
    monkeypatch.setenv("LOGD_URL", f"file:{folder}")
    return f"file:{folder}"


@pytest.fixture
def program():
    """Starts a program that has done `code`. Neither it nor its children outlive the test."""

    def end(process):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    def start(code="log = logd.connect()"):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [sys.executable, "-W", "error::ResourceWarning", "-c", _OBEY]
        process = stack.enter_context(subprocess.Popen(command, text=True, start_new_session=True, **pipes))
        stack.callback(end, process)
        started = Program(process)
        started.do(code)
        return started

    with ExitStack() as stack:
        yield start
