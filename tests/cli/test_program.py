import os
import socket
from functools import partial

import pytest
from click.shell_completion import ShellComplete

import logd
from logd.cli import main
from tests.cli.running import finish, run


@pytest.fixture
def nowhere():
    """The URL of a port that this test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"logd://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("read a/b", "cannot be a topic's name"),
        ("consume t --group ../g", "cannot be a group's name"),
        ("read t --from yesterday", "is not a position"),
        ("read t --tz Madrid", "is not a time zone"),
        ("read t --url ftp://127.0.0.1", "is not a broker's URL"),
        ("append t missing.jsonl", "No such file"),
        ("append t .", "Is a directory"),
        ("append t --header x", "NAME=VALUE"),
        ("append t --encoding hex", "is not an encoding"),
        ("append t --key a --key-field b", "Choose --key"),
        ("append t --format envelope --key a", "takes no --key"),
        ("append t --tz UTC", "--time-field"),
        ("replay --group g", "--from 0"),
        ("replay --group g --cancel --from 0", "takes no range"),
        ("replay --group g --from 0 --wait --print", "Choose --wait"),
        ("topic create t --retention 35", "is not a duration"),
        ("topic create t --segment-size big", "is not a size"),
        ("topic set t", "Name a setting"),
        ("group create g --from end", "--topic"),
        ("group set g", "Name a setting"),
        ("group set g --where colour=red", "is not a condition"),
        ("group set g --where none --where key=a", "no other --where"),
        ("group set g --max-backlog 0", "or none"),
        ("append t --delay 10", "such as 10m"),
        ("append t --delay 10m --expires 5m", "before it is due"),
        ("append t --expires 2020-01-01", "has passed"),
        ("work t --group g", "in one way"),
        ("work t --group g --handler a:b -- true", "in one way"),
        ("work t --group g --handler app/tasks.py", "is not a handler"),
        ("dead drop --group g", "Say which"),
        ("dead retry --group g 42", "PARTITION:OFFSET, such as"),
        ("dead drop --group g --all --key a", "--all takes every"),
        ("serve --listen a:b", "is not an address"),
    ],
)
def test_a_wrong_call_exits_2_before_it_needs_a_broker(monkeypatch, nowhere, command, cause):
    monkeypatch.setenv("LOGD_URL", nowhere)
    result = run(*command.split(), code=2)
    assert cause in result.stderr and result.stdout == ""


@pytest.mark.parametrize("command", ["read", "consume --group nobody", "topic show", "topic delete"])
def test_an_unknown_topic_is_one_message_with_a_suggestion(log, topic, command):
    log.create_topic(topic)
    [message] = run(*command.split(), topic[:-1], code=1).output.splitlines()
    assert f'Did you mean "{topic}"?' in message


def test_no_broker_is_one_message(monkeypatch, nowhere):
    monkeypatch.setattr(logd, "connect", partial(logd.connect, timeout=0.1))
    [message] = run("topic", "list", "--url", nowhere, code=1).output.splitlines()
    assert nowhere in message and "logd serve" in message


def test_a_client_command_loads_no_event_loop_and_not_rich(log, start, topic):
    log.append(topic, "x")
    imports = finish(start("read", topic, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}))[1]
    modules = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "click" in modules and not modules & {"asyncio", "trio", "rich"}


@pytest.mark.parametrize(("file", "said"), [("record.py", True), ("record.so", False)])
def test_the_version_says_if_it_is_uncompiled(monkeypatch, file, said):
    monkeypatch.setattr("segments.record.__file__", file)
    assert ("uncompiled" in run("--version").stdout) == said


def completions(*words):
    shell = ShellComplete(main, {}, "logd", "_LOGD_COMPLETE")
    return [item.value for item in shell.get_completions(list(words[:-1]), words[-1])]


def test_a_shell_completes_the_brokers_names(log, topic, group):
    log.create_topic(topic)
    log.create_group(group)
    assert completions("read", topic[:-4]) == [topic]
    assert completions("replay", "--group", group[:-4]) == [group]


def test_completion_is_silent_without_a_broker(nowhere, capfd):
    assert completions("read", "--url", nowhere, "") == []
    assert capfd.readouterr() == ("", "")
