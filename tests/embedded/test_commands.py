"""The command line on a folder."""

import os
import subprocess
from subprocess import PIPE

import click

import logd
from logd.cli.values import TOPIC
from tests.cli.running import LOGD, run
from tests.numbered import numbers


def test_commands_work_on_a_folder_with_no_broker_and_say_nothing_of_hosting(folder, url, monkeypatch):
    monkeypatch.setenv("LOGD_URL", f"{url}-other")
    assert f"Made the data folder {folder}." in run("append", "t", "--key", "k", "--url", url, input="1\n2\n").stderr
    command = [*LOGD, "consume", "t", "--group", "g", "--url", url]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == "1\n2\n"
    assert [line.split()[0] for line in result.stderr.splitlines()] == ["Group", "Group"]


def test_a_mistyped_folder_is_not_made_by_a_command_that_needs_a_log(folder, tmp_path):
    run("topic", "create", "t")
    for command in ["topic", "list"], ["read", "t"], ["consume", "t", "--group", "g"]:
        message = run(*command, "--url", f"file:{tmp_path}/dataa", code=1).stderr
        assert 'does not exist. Did you mean "data"?' in message
    assert os.listdir(tmp_path) == ["data"]


def test_completing_a_name_makes_no_folder(folder):
    assert TOPIC.shell_complete(click.Context(click.Command("read")), None, "") == []
    assert not folder.exists()


def test_a_short_command_that_hosts_leaves_idle_programs_undisturbed(program):
    host = program()
    with logd.connect() as log:
        log.append("t", 1, key="ana")
        host.exit()
        listed = subprocess.run([*LOGD, "topic", "list"], capture_output=True, text=True, check=True)
        assert (listed.stdout.splitlines()[-1].split()[0], listed.stderr) == ("t", "")
        log.append("t", 2, key="ana")
        assert numbers(log.read("t")) == [1, 2]


def test_logd_serve_on_a_hosted_folder_names_the_program_which_carries_on(folder, url):
    with logd.connect(name="shop"):
        command = [*LOGD, "serve", "--data", folder, "--listen", "127.0.0.1:0", "--kafka=off", "--http=off"]
        [message] = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
        assert f'"shop" (process {os.getpid()})' in message and f"--url {url}" in message
        run("topic", "list")


def test_consume_after_a_killed_consume_has_the_group_to_itself():
    run("append", "t", input="1\n")
    with subprocess.Popen([*LOGD, "consume", "t", "--group", "g", "--follow"], stdout=PIPE, stderr=PIPE) as killed:
        line = killed.stdout.readline()
        killed.kill()
    assert line == b"1\n"
    run("append", "t", input="2\n")
    result = run("consume", "t", "--group", "g")
    assert "2" in result.stdout.split() and "other member" not in result.stderr
