"""A replay clears its rows once, and writes each of them again."""

import pytest

import logd
from tests.database.books import at, clear, consume, consumer, fill, following, write
from tests.processes import until

ALL = list(range(60))


@pytest.fixture
def db(books, log, topic, group):
    """The group has processed everything, in three partitions."""
    fill(log, topic, ALL, partitions=3)
    consume(log, topic, group, db := books.connect())
    return db


def noting(db, replays):
    return lambda replay: (replays.append(replay), clear(db, replay))


def test_a_range_is_cleared_once_and_written_again_with_no_member_running(log, topic, group, books, db):
    assert log.replay(group, at(10), at(40)).clears
    fill(log, topic, [60], partitions=3)
    replays = []
    for limit in 7, None, None:
        consume(log, topic, group, db, on_replay=noting(db, replays), limit=limit)
    assert replays == [logd.Replay(at(10), at(40), (topic,))]
    assert (books.numbers(), books.replayed()) == ([*ALL, 60], ALL[10:40])
    assert log.group(group).replay is None


def test_running_members_clear_once_between_them_before_any_is_given_a_record(
    shared_broker, log, topic, group, books, db
):
    replays, other = [], books.connect()

    def handle(db, record):
        assert replays
        write(db, record)

    with (
        following(shared_broker.url, topic, group, db, handle, on_replay=noting(db, replays)),
        following(shared_broker.url, topic, group, other, handle, on_replay=noting(other, replays)),
    ):
        for _ in range(2):
            log.replay(group, 0)
            until(lambda: log.group(group).replay is None)
            assert books.numbers() == books.replayed() == ALL
    assert replays == [logd.Replay(None, None, (topic,))] * 2


@pytest.mark.parametrize("known", [0, 5])
def test_the_windows_come_from_the_database_when_the_broker_is_behind(log, topic, group, books, db, known):
    books.back_up()
    books.empty()
    with consumer(log, topic, group, db, limit=known or 1) as records:
        for _ in records:
            if not known:
                break
    books.restore()
    assert log.replay(group, 0).again == known
    consume(log, topic, group, db)
    assert books.numbers() == books.replayed() == ALL


def test_a_range_with_no_records_is_cleared_and_ends(log, topic, group, books, db):
    books.run("INSERT INTO lines VALUES (500, 0)")
    log.replay(group, at(100))
    assert consume(log, topic, group, db) == []
    assert books.numbers() == ALL and log.group(group).replay is None


def test_a_clearing_that_fails_changes_nothing_and_runs_again(log, topic, group, books, db):
    log.replay(group, 0)
    with pytest.raises(ZeroDivisionError):
        consume(log, topic, group, db, on_replay=lambda replay: (clear(db, replay), 1 / 0))
    with pytest.raises(logd.Error, match="leave committing"):
        consume(log, topic, group, db, on_replay=lambda replay: (clear(db, replay), db.commit()))
    db.commit()
    assert books.numbers() == ALL and not log.group(group).replay.cleared
    consume(log, topic, group, db)
    assert books.numbers() == books.replayed() == ALL


def test_a_cancellation_during_the_clearing_undoes_it(log, topic, group, books, db):
    log.replay(group, 0)
    assert consume(log, topic, group, db, on_replay=lambda replay: (clear(db, replay), log.cancel_replay(group))) == []
    assert books.numbers() == ALL


def test_once_cleared_a_replay_can_only_be_finished_or_begun_again(log, topic, group, books, db):
    log.replay(group, at(10), at(40))
    consume(log, topic, group, db, limit=5)
    with pytest.raises(logd.Conflict, match="another replay"):
        log.replay(group, at(50))
    for again in (at(10), at(40)), (0,):
        log.replay(group, *again)
        with pytest.raises(logd.Conflict, match="cancelling would lose"):
            log.cancel_replay(group)
        consume(log, topic, group, db, limit=5)
    consume(log, topic, group, db)
    assert books.numbers() == books.replayed() == ALL


def test_a_database_restored_to_the_middle_of_a_replay_finishes_it_before_the_next(log, topic, group, books, db):
    log.replay(group, at(10), at(30))
    consume(log, topic, group, db, limit=5)
    books.back_up()
    consume(log, topic, group, db)
    books.restore()
    consume(log, topic, group, db, limit=1)
    assert log.group(group).replay.cleared
    consume(log, topic, group, db)
    books.restore()
    log.replay(group, at(40), at(50))
    consume(log, topic, group, db)
    assert (books.numbers(), books.replayed()) == (ALL, ALL[10:30] + ALL[40:50])


def test_a_database_restored_to_before_the_running_replay_is_cleared_again(log, topic, group, books, db):
    books.back_up()
    log.replay(group, 0)
    consume(log, topic, group, db, limit=45)
    books.restore()
    consume(log, topic, group, db)
    assert books.numbers() == books.replayed() == ALL


def test_what_on_replay_cannot_be_told_of_is_refused(log, topic, group, sqlite):
    topics, db = [topic, f"{topic}-2"], sqlite.connect()
    for name in topics:
        fill(log, name, range(5), partitions=2)
    consume(log, topics, group, db)
    for options, message in [
        ({"start": -2}, "from 0 or by time"),
        ({"start": 0, "until": 2, "topic": topic, "partition": 0}, "from 0 or by time"),
        ({"start": 0, "topic": topic}, "whole group"),
        ({"start": 0, "partition": 0}, "whole group"),
    ]:
        with pytest.raises(logd.Conflict, match=message):
            log.replay(group, **options)
    log.replay(group, 0)
    with pytest.raises(logd.Conflict, match="has no on_replay"):
        consume(log, topics, group, db, on_replay=None)
    log.cancel_replay(group)
    with pytest.raises(logd.Conflict, match="has no on_replay"):
        log.replay(group, 0)


def test_a_seek_in_a_replay_skips_within_it(log, topic, group, sqlite):
    fill(log, topic, ALL)
    consume(log, topic, group, db := sqlite.connect())
    log.replay(group, 0)
    with pytest.raises(logd.Conflict, match="no member has begun"):
        log.seek(group, "end")
    consume(log, topic, group, db, limit=5)
    assert log.seek(group, 6).skipped == 1
    assert consume(log, topic, group, db) == ALL[6:]


def test_a_seek_before_a_replay_takes_nothing_from_it(log, topic, group, sqlite):
    fill(log, topic, ALL, partitions=3)
    consume(log, topic, group, db := sqlite.connect(), limit=1)
    log.seek(group, "end")
    log.replay(group, 0)
    consume(log, topic, group, db)
    assert sqlite.numbers() == sqlite.replayed() == ALL


@pytest.mark.parametrize("how", ["crash", "stop"])
def test_a_replay_survives_restarts_of_the_broker(virtual, client, sqlite, how):
    db, replays = sqlite.connect(), []
    fill(client, "t", ALL, partitions=3)
    consume(client, "t", "g", db)
    client.replay("g", at(10))
    for limit in 5, None:
        virtual.restart(how)
        consume(client, "t", "g", db, on_replay=noting(db, replays), limit=limit)
    assert (len(replays), sqlite.numbers(), sqlite.replayed()) == (1, ALL, ALL[10:])


def test_from_0_leaves_the_rows_whose_records_retention_has_deleted(virtual, client, sqlite):
    db = sqlite.connect()
    fill(client, "t", ALL[:20], retention="1d")
    consume(client, "t", "g", db)
    virtual.age(days=2)
    fill(client, "t", ALL[20:])
    consume(client, "t", "g", db)
    plan = client.replay("g", 0)
    assert (plan.gone, plan.again) == (20, 40) and at(19) < plan.since <= at(20)
    consume(client, "t", "g", db)
    assert (sqlite.numbers(), sqlite.replayed()) == (ALL, ALL[20:])


def test_retention_keeps_what_a_replay_needs_before_and_after_the_clearing(virtual, client, sqlite):
    db = sqlite.connect()
    fill(client, "t", ALL, retention="1h")
    consume(client, "t", "g", db)
    client.replay("g", 0)
    for limit in 5, None:
        virtual.age(hours=20)
        consume(client, "t", "g", db, limit=limit)
    assert sqlite.numbers() == sqlite.replayed() == ALL
    virtual.age(hours=1)
    assert client.topic("t").records == 0


def test_nothing_is_cleared_for_a_replay_that_waited_until_its_records_were_deleted(virtual, client, sqlite):
    db = sqlite.connect()
    fill(client, "t", ALL, retention="1h")
    consume(client, "t", "g", db)
    client.replay("g", 0)
    virtual.age(days=2)
    with pytest.raises(logd.RecordsGone, match="--from 0"):
        consume(client, "t", "g", db)
    client.replay("g", 0)
    assert consume(client, "t", "g", db) == [] and sqlite.numbers() == ALL


def test_a_replay_passes_the_gaps_of_a_compacted_topic(virtual, client, sqlite):
    db = sqlite.connect()
    fill(client, "t", [*ALL, *ALL[30:], *ALL[30:]], compact=True)
    until(lambda: virtual.age(days=1) or client.topic("t").records == 60)
    consume(client, "t", "g", db)
    client.replay("g", 0)
    consume(client, "t", "g", db)
    assert (sqlite.numbers(), sqlite.replayed()) == (ALL, ALL) and client.group("g").replay is None
