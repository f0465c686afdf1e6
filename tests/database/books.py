"""A database with one table of numbers. It has no unique key, so that a row written twice is there twice."""

import sqlite3
import threading
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta

import logd

_TABLES = "lines", "logd_groups", "logd_offsets"
_FIRST = datetime(2027, 3, 1, tzinfo=UTC)


def at(number):
    """The time of the record with that number."""
    return _FIRST + timedelta(minutes=number)


def fill(log, topic, numbers, partitions=1, **settings):
    log.create_topic(topic, partitions=partitions, **settings)
    with log.producer(topic) as out:
        for number in numbers:
            out.send(number, key=number, time=at(number))


def connect(address, **options):
    if address.endswith(".db"):
        return sqlite3.connect(address, **{"check_same_thread": False, "timeout": 20} | options)
    import psycopg

    return psycopg.connect(address, **options)


def write(db, record):
    return db.execute(f"INSERT INTO lines VALUES ({record.json()}, {int(record.replayed)})")


def clear(db, replay):
    ends = (replay.start, -(2**31)), (replay.until, 2**31)
    first, end = ((time - _FIRST) / timedelta(minutes=1) if time else open for time, open in ends)
    return db.execute(f"DELETE FROM lines WHERE number >= {first} AND number < {end}")


def consumer(log, topic, group, db, **options):
    options = {"follow": False, "on_replay": lambda replay: clear(db, replay)} | options
    return log.consumer(topic, group=group, database=db, **options)


def consume(log, topic, group, db, **options):
    """Write each record, and return the numbers that the loop was given."""
    with consumer(log, topic, group, db, **options) as records:
        return list(writing(db, records))


def writing(db, records):
    for record in records:
        write(db, record)
        yield record.json()


@contextmanager
def following(url, topic, group, db, handle=write, **options):
    """A member with a client and a thread of its own."""
    failures = []

    def loop():
        try:
            for record in records:
                handle(db, record)
        except Exception as error:
            failures.append(error)

    with logd.connect(url) as log, consumer(log, topic, group, db, follow=True, **options) as records:
        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        try:
            yield failures
        finally:
            records.stop()
            thread.join(30)
        assert not thread.is_alive() and not failures


class Books(ExitStack):
    """Looks at the database from outside, so it sees only what is committed."""

    def __init__(self, address):
        super().__init__()
        self.address = address
        if address.endswith(".db"):
            self.run("PRAGMA journal_mode = WAL")
        self.run("CREATE TABLE lines (number INTEGER, replayed INTEGER)")

    def connect(self, **options):
        return self.enter_context(closing(connect(self.address, **options)))

    def run(self, *statements):
        with closing(connect(self.address)) as db:
            for statement in statements:
                cursor = db.execute(statement)
                rows = cursor.fetchall() if cursor.description else None
            db.commit()
        return rows

    def numbers(self, where="TRUE"):
        return [number for (number,) in self.run(f"SELECT number FROM lines WHERE {where} ORDER BY number")]

    def replayed(self):
        return self.numbers("replayed = 1")

    def back_up(self):
        self.run(*(f"CREATE TABLE old_{each} AS SELECT * FROM {each}" for each in _TABLES))

    def restore(self):
        self.run(*(s for t in _TABLES for s in (f"DELETE FROM {t}", f"INSERT INTO {t} SELECT * FROM old_{t}")))

    def empty(self):
        self.run("DELETE FROM lines", "DROP TABLE logd_groups", "DROP TABLE logd_offsets")


def in_transaction(db):
    return db.in_transaction if isinstance(db, sqlite3.Connection) else db.info.transaction_status.name != "IDLE"
