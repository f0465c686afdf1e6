from contextlib import ExitStack
from subprocess import DEVNULL, PIPE, Popen

import pytest

from tests.cli.running import LOGD


@pytest.fixture(autouse=True)
def surroundings(shared_broker, monkeypatch, tmp_path):
    """No command may reach a broker or a folder that the tests do not own."""
    monkeypatch.setenv("LOGD_URL", shared_broker.url)
    monkeypatch.setenv("LOGD_LISTEN", "127.0.0.1:0")
    monkeypatch.setenv("LOGD_KAFKA", "off")
    monkeypatch.setenv("LOGD_HTTP", "off")
    for name in "LOGD_DATA", "LOGD_CONFIG", "PYTHONUNBUFFERED":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start():
    """Starts a command in a process of its own, which does not outlive the test."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            options = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE} | options
            process = stack.enter_context(Popen([*LOGD, *map(str, arguments)], **options))
            stack.callback(process.kill)
            return process

        yield start
