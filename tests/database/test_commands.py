"""The command line, on a group that keeps its offsets in a database."""

from subprocess import TimeoutExpired

import pytest

from tests.cli.conftest import start, surroundings
from tests.cli.running import finish, run
from tests.database.books import consume, fill
from tests.processes import until

__all__ = ["start", "surroundings"]


@pytest.fixture(autouse=True)
def db(log, topic, group, sqlite):
    fill(log, topic, range(10))
    consume(log, topic, group, db := sqlite.connect())
    return db


def test_a_replay_asks_before_rows_are_cleared(log, group):
    replay = "replay", "--group", group, "--from", "2027-03-01T00:05"
    assert "will clear the rows from 2027-03-01T00:05:00Z" in run(*replay, "--dry-run").stderr
    assert "add --yes" in run(*replay, code=1).stderr and log.group(group).replay is None
    assert "again receive 5 records" in run(*replay, "--yes").stderr and log.group(group).replay


def test_waiting_lasts_until_the_rows_are_cleared_even_with_no_record_to_replay(start, log, topic, group, db):
    process = start("replay", "--group", group, "--from", "2028-01-01", "--yes", "--wait")
    until(lambda: log.group(group).replay)
    assert any(b"No member is running" in line for line in process.stderr)
    with pytest.raises(TimeoutExpired):
        process.wait(0.3)
    consume(log, topic, group, db)
    finish(process)


def test_a_replay_that_has_cleared_is_not_cancelled(log, topic, group, db):
    log.replay(group, 0)
    consume(log, topic, group, db, limit=1)
    assert "cannot be cancelled" in run("replay", "--group", group, "--cancel", "--dry-run", code=1).stderr


def test_nothing_prints_as_the_group(log, topic, group):
    for command in ("consume", topic), ("replay", "--from", 0, "--print"):
        assert "logd read" in run(*command, "--group", group, "--yes", code=1).stderr
    assert log.group(group).replay is None


def test_show_and_delete_tell_of_the_database(group):
    assert "kept in a database" in run("group", "show", group).stdout
    assert "write them twice" in run("group", "delete", group, "--dry-run").stderr
