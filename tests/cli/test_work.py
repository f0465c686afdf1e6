import base64
import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from logd.cli.interrupts import ECHO_SECONDS
from tests.cli.running import Terminal, fill, finish, run
from tests.processes import until

# Each says that it has begun, and ends when the test lets it.
HANDLERS = """
import pathlib, time

def blocking(job):
    pathlib.Path("began").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
"""
AWAITING = """
import pathlib, {loop}

async def handle(job):
    pathlib.Path("began").touch()
    await {loop}.sleep(0)
    while not pathlib.Path("go").exists():
        await {loop}.sleep(0.01)
"""
ODD = """
import asyncio, functools, trio

def send(): ...
def lazy(job): yield
async def either(job): ...
hidden = functools.wraps(either)(lambda job: either(job))
"""
GATED = ["--", "sh", "-c", "touch began; until [ -e go ]; do sleep 0.01; done"]
RUNNERS = {
    "blocking": ["--handler", "gated:blocking"],
    "asyncio": ["--handler", "gated_asyncio:handle"],
    "trio": ["--handler", "gated_trio:handle"],
    "command": GATED,
}


@pytest.fixture(autouse=True)
def modules(surroundings, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # as the installed script, which does not import from the folder
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("gated.py").write_text(HANDLERS)
    for loop in "asyncio", "trio":
        Path(f"gated_{loop}.py").write_text(AWAITING.format(loop=loop))
    yield
    (tmp_path / "go").touch()


@pytest.fixture
def work(topic, group):
    return "work", topic, "--group", group


def next_attempts(log, topic, group):
    """The attempt that each unfinished job is on."""
    attempts = []
    log.work(topic, group=group, handler=lambda job: attempts.append(job.attempt), follow=False)
    return attempts


def has_ended(process):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].startswith("Z")
    return True


def test_a_command_gets_the_value_and_its_job_and_no_shell(log, start, work, topic, group):
    value = bytes(range(256)) * 2000
    stored = log.append(topic, value, key="$(touch hacked); é", headers={"a": "b"})
    process = start(*work, "--no-follow", "--json", "--", "sh", "-c", 'cat > "$0"; env -0 > variables', "a $b *")
    output, messages = finish(process)
    assert Path("a $b *").read_bytes() == value and not Path("hacked").exists()
    variables = dict(each.split("=", 1) for each in Path("variables").read_text().split("\0") if "LOGD_JOB_" in each)
    assert variables.pop("LOGD_JOB_TIME").endswith("Z")
    expected = {"TOPIC": topic, "GROUP": group, "PARTITION": stored.partition, "OFFSET": 0, "ATTEMPT": 1}
    expected |= {"KEY": "$(touch hacked); é", "HEADERS": '{"a":"b"}'}
    assert variables == {f"LOGD_JOB_{name}": str(each) for name, each in expected.items()}
    assert json.loads(output) == {"topic": topic, "group": group, "done": 1, "failed": 0}
    assert "is new" in messages and messages.endswith("This worker finished 1 job.\n")


def test_any_key_reaches_a_command_unchanged(log, work, topic, monkeypatch):
    monkeypatch.setenv("LOGD_JOB_KEY", "of the job that started this worker")
    log.create_topic(topic, partitions=1)
    for key in b"a\0b", b"\xff", b"k" * 300_000, b"", None:
        log.append(topic, "x", key=key)
    script = """exec > $LOGD_JOB_OFFSET; printf %s "${LOGD_JOB_KEY-unset},$LOGD_JOB_KEY_BASE64,"
        if [ "$LOGD_JOB_KEY_FILE" ]; then cat "$LOGD_JOB_KEY_FILE"; printf %s "$LOGD_JOB_KEY_FILE" > file; fi"""
    run(*work, "--no-follow", "--", "sh", "-c", script)
    encoded = [b"unset,%s," % base64.b64encode(key) for key in (b"a\0b", b"\xff")]
    expected = [*encoded, b"unset,," + b"k" * 300_000, b",,", b"unset,,"]
    assert [Path(str(offset)).read_bytes() for offset in range(5)] == expected
    assert not Path(Path("file").read_text()).exists()


def test_a_failed_commands_code_and_last_words_are_the_error(log, work, topic, group):
    log.append(topic, b"unread" * 100_000)
    log.create_group(group, topic=topic, work=True, attempts=2, backoff=0)
    script = 'seq 30000 >&2; echo "attempt $LOGD_JOB_ATTEMPT" >&2; exit 3'
    messages = run(*work, "--no-follow", "--", "sh", "-c", script).stderr
    [letter] = log.dead_letters(group)
    assert letter.error.startswith("The command exited with code 3: …") and letter.error.endswith("30000\nattempt 2")
    assert "\n15000\n" in messages and "finished 0 jobs, and 2 attempts failed" in messages
    assert f"logd dead list --group {group}" in messages


def test_a_command_is_done_when_it_exits_though_a_child_holds_its_pipes(log, work, topic, group):
    log.append(topic, "x")
    script = "(for each in $(seq 2000); do [ -e go ] || sleep 0.01; done; touch late) &"
    assert "finished 1 job." in run(*work, "--no-follow", "--", "sh", "-c", script).stderr
    assert not Path("late").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_timeout_kills_the_command_and_its_children(log, work, topic, group):
    log.append(topic, "x")
    log.create_group(group, topic=topic, work=True, attempts=1, timeout="500ms")
    script = "sleep 60 & echo $$ $! > ids; timeout 60 sleep 60 & echo $! >> ids; wait"
    run(*work, "--no-follow", "--", "sh", "-c", script)
    assert log.dead_letters(group)[0].error == "It timed out after 500ms."
    processes = Path("ids").read_text().split()
    assert len(processes) == 3 and until(lambda: all(map(has_ended, processes)))


@pytest.mark.parametrize(
    ("runner", "cause"),
    [
        (["--", "no-such-command"], "There is no command"),
        (["--", "echo hello"], "without a shell"),
        (["--", "./gated.py"], "chmod +x"),
        (["--concurrency", 3, "--", "./headless"], "#!/bin/sh"),
        (["--", "./orphan"], "its first line"),
        (["--handler", "absent:run"], 'no module "absent"'),
        (["--handler", "odd:sends"], 'Did you mean "send"?'),
        (["--handler", "odd:send"], "must take one argument"),
        (["--handler", "odd:lazy"], "generator"),
        (["--handler", "odd:either"], "--loop"),
        (["--handler", "odd:hidden"], "A decorator hides"),
        (["--handler", "broken:run"], 'broken.py", line 1'),
    ],
)
def test_what_cannot_start_is_refused_and_spends_no_attempt(log, work, topic, group, runner, cause):
    fill(log, topic, 3)
    for name, text in ("headless", "true\n"), ("orphan", "#!/no/such/shell\n"):
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    Path("broken.py").write_text("import absent\n")
    Path("odd.py").write_text(ODD)
    assert cause in run(*work, *runner, code=1).stderr
    assert next_attempts(log, topic, group) == [1, 1, 1]


@pytest.mark.parametrize("runner", RUNNERS.values(), ids=RUNNERS)
def test_a_signal_to_the_process_group_lets_running_jobs_finish(log, start, work, topic, group, runner):
    fill(log, topic, 3)
    process = start(*work, *runner, process_group=0)
    until(Path("began").exists)
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does for Ctrl-C
    until(lambda: b"Stopping" in process.stderr.readline())
    Path("go").touch()
    assert finish(process)[1] == "This worker finished 1 job.\n"
    assert next_attempts(log, topic, group) == [1, 1]


@pytest.mark.parametrize("runner", RUNNERS.values(), ids=RUNNERS)
def test_a_second_signal_hands_running_jobs_back(log, start, work, topic, group, runner):
    fill(log, topic, 2)
    process = start(*work, *runner)
    until(Path("began").exists)
    process.terminate()
    until(lambda: b"Stopping" in process.stderr.readline())
    time.sleep(ECHO_SECONDS)  # sooner, it would be taken for the same signal
    process.terminate()
    assert "handed back" in finish(process, code=1)[1]
    assert next_attempts(log, topic, group) == [1, 1]


@pytest.mark.parametrize(("runner", "first"), [(["--", "cat"], 1), (["--handler", "builtins:print"], 2)])
def test_a_closed_pipe_ends_the_worker_before_it_fails_every_job(log, start, work, topic, group, runner, first):
    fill(log, topic, 3)
    log.create_group(group, topic=topic, work=True, backoff=0)
    reading, writing = os.pipe()
    os.close(reading)
    process = start(*work, *runner, stdout=writing)
    os.close(writing)
    assert process.wait(60) == 0
    assert sorted(next_attempts(log, topic, group)) == [1, 1, first]


def test_jobs_run_as_many_at_once_as_asked(log, work, topic):
    fill(log, topic, 3)
    script = "touch $LOGD_JOB_OFFSET; until [ -e 0 -a -e 1 -a -e 2 -o -e go ]; do sleep 0.01; done"
    assert "finished 3 jobs." in run(*work, "--concurrency", 3, "--no-follow", "--", "sh", "-c", script).stderr


def test_a_new_group_is_told_of_a_similar_one(log, topic, group):
    log.create_topic(topic)
    log.create_group(group, topic=topic, work=True)
    assert f'Did you mean "{group}"?' in run("work", topic, "-g", group[:-1], "--no-follow", "--", "true").stderr
    assert "is new" not in run("work", topic, "-g", group, "--no-follow", "--", "true").stderr


@pytest.mark.parametrize("runner", [["--handler", "quoting:fail"], ["--", "sh", "-c", "cat >&2; false"]])
def test_an_error_that_quotes_a_record_stays_text_on_a_terminal(log, start, work, topic, group, runner):
    log.append(topic, "\x1b[2J")
    log.create_group(group, topic=topic, work=True, attempts=1)
    Path("quoting.py").write_text("def fail(job): raise ValueError(job.text())")
    code, screen = Terminal(start, *work, "--no-follow", *runner).finish()
    assert code == 0 and rb"\u001b[2J" in screen and b"\x1b" not in screen


def test_a_worker_and_its_commands_share_a_folder_with_no_server(start, tmp_path):
    url = f"file:{tmp_path / 'log'}"
    Path("one").write_text("x\n")
    finish(start("append", "in", "one", "--url", url))
    finish(
        start("work", "in", "-g", "g", "--no-follow", "--url", url, "--", sys.executable, "-m", "logd", "append", "out")
    )
    assert finish(start("read", "out", "--url", url))[0] == b"x\n"
