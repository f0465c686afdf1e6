"""Every example, in --help and in the manual, is run."""

import os
import re
import shlex
from pathlib import Path
from subprocess import STDOUT

import click
import pytest

import logd
from logd.cli import main
from tests.cli.running import finish, run
from tests.processes import BrokerProcess

MANUAL = Path(__file__).parents[2] / "docs/command-line.md"


def commands(command=main, path=()):
    yield path
    if isinstance(command, click.Group):
        for name, each in command.commands.items():
            yield from commands(each, (*path, name))


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    """The examples use fixed names, which the shared broker must not see."""
    broker = BrokerProcess(tmp_path_factory.mktemp("examples")).start()
    yield broker
    broker.kill()


@pytest.fixture
def shell(own_broker, start, monkeypatch, tmp_path):
    """Runs a line with its pipes and redirection, against an empty broker, and returns what it would show."""
    monkeypatch.setenv("LOGD_URL", own_broker.url)
    with logd.connect() as log:
        for each in log.groups():
            log.delete_group(each.name)
        for each in log.topics():
            log.delete_topic(each.name)
    (tmp_path / "march.jsonl").write_text((Path(__file__).parents[2] / "docs" / "march.jsonl").read_text())
    (tmp_path / "april.csv").write_text(re.search(r"```csv\n(.*?)```", MANUAL.read_text(), re.S)[1])
    (tmp_path / "logd.toml").write_text(re.search(r"```toml\n(.*?)```", MANUAL.read_text(), re.S)[1])
    (tmp_path / "tasks.py").write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1])

    def endless(arguments):
        process = start(*arguments)
        assert (process.stderr if arguments[0] == "serve" else process.stdout).readline()
        process.terminate()
        finish(process)

    def shell(line, failing=False):
        if line.startswith("logd work "):  # its commands print past this process's capture
            process = start(*shlex.split(line)[1:], stderr=STDOUT)
            shown = process.communicate(timeout=60)[0].decode()
            assert process.returncode == 0, shown
            return shown
        line, _, file = line.partition(" > ")
        piped = shown = b""
        for program, *arguments in (shlex.split(each, comments=True) for each in line.split(" | ")):
            if program == "echo":
                piped = os.fsencode(" ".join(arguments) + "\n")
            elif arguments[0] == "serve" or "--follow" in arguments:
                endless(arguments)
            else:
                result = run(*arguments, input=piped, code=int(failing))
                piped, shown = result.stdout_bytes, result.stderr_bytes if file else result.output_bytes
        if file:
            Path(file).write_bytes(piped)
        return shown.decode()

    return shell


# The demo's one example is its bare name, which the story's tests run.
@pytest.mark.parametrize("path", [each for each in commands() if each != ("demo",)], ids=" ".join)
def test_the_examples_in_help_work(shell, path):
    shell("logd append movements march.jsonl --key-field account --time-field at")
    shell("logd topic create fees")
    shell("logd consume movements --group reporting")
    if path[:1] == ("dead",) or path == ("group", "set"):
        shell("logd topic create sms --partitions 1")
        shell("echo hello | logd append sms --key ana")
        shell("logd group create senders --topic sms --work --attempts 1")
        run("work", "sms", "--group", "senders", "--no-follow", "--", "false")
    examples = re.findall(r"^ +\$ (.*)", run(*path, "--help").stdout, re.M)
    assert examples
    for example in examples:
        shell(example)


def test_the_manuals_examples_print_what_it_shows(shell):
    session = "".join(re.findall(r"```console\n(.*?)```", MANUAL.read_text(), re.S))
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.M)
    assert len(steps) == session.count("$ ") > 0
    for command, shown in steps:
        printed = shell(command, failing=bool(re.search("^Error: ", shown, re.M)))
        if command.startswith("logd dead "):  # these tell when a job died, which is now
            printed, shown = (re.sub(r"\d{4}-\S+Z +", "TIME ", each) for each in (printed, shown))
        lines = re.sub(r"(?m)^…\\\n", r"(?:.+\n)*", re.escape(shown))  # alone, it stands for any lines, or none
        assert re.fullmatch(lines.replace("…", ".+"), printed), printed
