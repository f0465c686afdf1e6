"""Members share a database: a stalled one is fenced, and none keeps the others out."""

import threading
import time
from itertools import groupby

import pytest

import logd
from tests.database.books import consume, consumer, fill, following, write, writing
from tests.processes import until
from tests.relay import Relay

ALL = list(range(40))


def test_a_member_whose_row_has_moved_rolls_back_and_goes_on_from_it(shared_broker, log, topic, group, books, db):
    fill(log, topic, ALL[:10])
    with following(shared_broker.url, topic, group, db):
        until(lambda: books.numbers() == ALL[:10])
        books.run("UPDATE logd_offsets SET next_offset = 15")
        fill(log, topic, ALL[10:])
        until(lambda: log.group(group).lag == 0)
    assert books.numbers() == ALL[:10] + ALL[15:]


@pytest.mark.peers
@pytest.mark.parametrize("replay", [False, True], ids=["its partition moved on", "only the group's row changed"])
def test_a_stalled_member_is_fenced_and_goes_on(virtual, client, postgres, replay):
    stalled, released = threading.Event(), threading.Event()

    def stall(db, record):
        write(db, record)
        if record.json() == 20 and not stalled.is_set():
            stalled.set()
            assert released.wait(30)

    fill(client, "t", ALL)
    with Relay(virtual.port) as relay, following(relay.url, "t", "g", postgres.connect(), stall):
        assert stalled.wait(30)
        relay.flowing.clear()
        virtual.run_for(9)
        if replay:
            client.replay("g", 0)
        consume(client, "t", "g", postgres.connect(), limit=15 if replay else None)
        before = postgres.numbers()
        db = postgres.connect(autocommit=True)
        released.set()
        until(lambda: not db.execute("SELECT 1 FROM pg_stat_activity WHERE backend_xid IS NOT NULL").fetchall())
        assert postgres.numbers() == before
        relay.flowing.set()
        client.append("t", 40)
        until(lambda: 40 in postgres.numbers())
    assert postgres.numbers() == [*ALL, 40]


@pytest.mark.peers
def test_the_server_ends_a_frozen_members_transaction(log, topic, group, postgres):
    fill(log, topic, ALL)
    db, show = postgres.connect(autocommit=True), "SHOW idle_in_transaction_session_timeout"
    with consumer(log, topic, group, db, limit=1) as records:
        assert [db.execute(show).fetchone() for _ in records] == [("1min",)]
    assert db.execute(show).fetchone() == ("0",)
    db.execute("SET idle_in_transaction_session_timeout = '200ms'")
    with pytest.raises(logd.Error, match="idle-in-transaction"), consumer(log, topic, group, db) as records:
        for _ in writing(db, records):
            postgres.run("SET lock_timeout = '10s'", "LOCK TABLE lines")
    assert consume(log, topic, group, postgres.connect()) == ALL[1:]


def test_a_member_waits_for_sqlites_lock_beyond_its_timeout_and_can_be_stopped(
    shared_broker, log, topic, group, sqlite
):
    fill(log, topic, ALL)
    db, holder, tries = sqlite.connect(timeout=0), sqlite.connect(), []
    db.set_trace_callback(tries.append)
    holder.execute("BEGIN IMMEDIATE")
    with following(shared_broker.url, topic, group, db):
        until(lambda: tries.count("BEGIN IMMEDIATE") > 20)
    with following(shared_broker.url, topic, group, db):
        holder.commit()
        until(lambda: sqlite.numbers() == ALL)


def test_a_commit_waits_for_the_readers_of_a_file_with_a_rollback_journal(shared_broker, log, topic, group, sqlite):
    sqlite.run("PRAGMA journal_mode = DELETE")
    fill(log, topic, ALL)
    db, reader, tries = sqlite.connect(timeout=0), sqlite.connect(), []
    db.set_trace_callback(tries.append)
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM lines")
    with following(shared_broker.url, topic, group, db):
        until(lambda: tries.count("COMMIT") > 5)
        reader.commit()
        until(lambda: sqlite.numbers() == ALL)


def test_busy_members_take_turns_at_sqlite(shared_broker, log, topic, group, sqlite):
    fill(log, topic, range(3000))
    writers = []

    def slowly(db, record):
        writers.append(db)
        time.sleep(0.005)

    with (
        following(shared_broker.url, topic, group, sqlite.connect(), slowly),
        following(shared_broker.url, topic, f"{group}-2", sqlite.connect(), slowly),
    ):
        until(lambda: len(writers) >= 300)
    assert len(list(groupby(writers[100:]))) >= 5
