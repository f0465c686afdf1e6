"""The logd_url fixture, in another project's test run."""

import os
import subprocess
import sys

TESTS = """
import asyncio, os, subprocess, sys, threading
import logd, pytest

def test_blocking(logd_url):
    with logd.connect() as log:
        assert log.topics() == []
        log.append("t", 1)

def test_asyncio(logd_url):
    async def main():
        async with logd.connect_async(logd_url) as log:
            assert await log.topics() == []
            await log.append("t", 1)
    asyncio.run(main())

@pytest.mark.trio
async def test_trio(logd_url):
    async with logd.connect_async() as log:
        assert await log.topics() == []
        await log.append("t", 1)

def test_subprocess(logd_url):
    assert logd_url.startswith("logd://127.0.0.1:")
    subprocess.run([sys.executable, "-m", "logd", "append", "t"], input=b"1", check=True)
    assert [record.value for record in logd.connect().read("t")] == [b"1"]

def test_a_consumer_left_open(logd_url):
    log = logd.connect()
    log.append("t", 1)
    list(log.consumer("t", group="g", follow=False))
"""

CONFTEST = """
import os, threading, pytest

@pytest.fixture(autouse=True)
def nothing_is_left():
    yield
    assert os.environ["LOGD_URL"] == "the user's own"
    for thread in threading.enumerate():
        if thread.name.startswith("logd"):
            thread.join(10)
            assert not thread.is_alive()
"""


def run_pytest(folder, tests, *options):
    (folder / "test_theirs.py").write_text(tests)
    (folder / "tmp").mkdir()
    environment = os.environ | {"LOGD_URL": "the user's own", "TMPDIR": str(folder / "tmp")}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *options]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    return result.stdout


def test_each_test_gets_a_fresh_broker_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    assert "5 passed" in run_pytest(tmp_path, TESTS, "-n", "2", "--basetemp", tmp_path / "base", "-W", "error")
    assert os.listdir(tmp_path / "tmp") == []


def test_a_run_that_does_not_use_the_fixture_loads_no_broker(tmp_path):
    tests = """if True:
        import sys
        def test():
            assert "logd.testing" in sys.modules
            assert not {"trio", "logd.server", "logd.embedded", "logd.testing.twice"} & sys.modules.keys()
    """
    run_pytest(tmp_path, tests, "-p", "no:trio", "-p", "no:anyio")
