from datetime import UTC, datetime

import pytest

from tests.cli.running import fill, finish, objects, run
from tests.processes import until


@pytest.fixture(autouse=True)
def processed(log, topic, group):
    """The group has processed one record from the first of each month, January to April."""
    log.create_topic(topic, partitions=1)
    for month in 1, 2, 3, 4:
        log.append(topic, str(month), time=datetime(2027, month, 1, tzinfo=UTC))
    run("consume", topic, "--group", group)


def test_a_replay_tells_what_it_does_in_each_partition(topic, group):
    result = run("replay", "--group", group, "--from", "2027-02-01", "--until", "2027-04-01", "--tz", "Europe/Lisbon")
    assert result.stderr.splitlines()[1].split() == [topic, "0", "4", "1", "2027-02-01T00:00:00Z", "2"]
    assert "2 records from 2027-02-01T00:00:00Z until 2027-03-31T23:00:00Z" in result.stderr
    assert "No member is running" in result.stderr and result.stdout == ""
    assert run("consume", topic, "--group", group).stdout == "2\n3\n"


def test_a_dry_run_changes_nothing(log, group):
    [plan] = objects("replay", "--group", group, "--from", 0, "--dry-run")
    assert (plan["again"], plan["dry_run"], log.group(group).replay) == (4, True, None)


def test_print_with_json_gives_only_records(group):
    assert [each["value"] for each in objects("replay", "--group", group, "--from", -2, "--print")] == ["3", "4"]


def test_a_cancelled_replay_delivers_nothing(log, topic, group):
    run("replay", "--group", group, "--from", 0)
    run("replay", "--group", group, "--cancel", "--dry-run")
    assert log.group(group).replay
    run("replay", "--group", group, "--cancel")
    assert run("consume", topic, "--group", group).stdout == ""
    assert "no replay to cancel" in run("replay", "--group", group, "--cancel", code=1).stderr


def test_a_slip_in_the_groups_name_starts_no_group(group):
    assert f'Did you mean "{group}"?' in run("replay", "--group", group[:-1], "--from", 0, code=1).stderr


def test_wait_lasts_until_a_newcomer_has_caught_up(start, topic):
    newcomer = topic.replace("topic", "new")
    process = start("replay", "--group", newcomer, "--topic", topic, "--from", -1, "--wait")
    assert any(b"is new: it was created" in line for line in process.stderr)
    assert process.poll() is None
    assert run("consume", topic, "--group", newcomer).stdout == "4\n"
    assert process.wait(60) == 0


def test_interrupting_the_wait_leaves_the_replay_running(log, start, group):
    process = start("replay", "--group", group, "--from", 0, "--wait")
    until(lambda: log.group(group).replay)
    process.terminate()
    finish(process, 1)
    assert log.group(group).replay.left == 4


def test_a_group_that_retention_overtook_is_told_a_command_that_works(log, topic, group):
    name = f"{topic}-short"
    log.create_topic(name, partitions=1, segment_size=1000)
    run("group", "set", group, "--topic", name, "--yes")
    for _ in range(5):
        fill(log, name, 1, size=900)
    run("topic", "set", name, "--retention-size", "2KB", "--yes")
    until(lambda: log.topic(name).records <= 2)
    assert "--to available" in run("group", "show", group).stderr
    run(*run("consume", name, "--group", group, code=1).stderr.split(": logd ")[-1].split())
    assert len(run("consume", name, "--group", group).stdout.split()) == log.topic(name).records
    assert "Retention has deleted" in run("replay", "--group", group, "--from", 0).stderr
