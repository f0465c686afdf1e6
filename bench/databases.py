"""What the exactly-once effect costs: a consumer's inserts against the same inserts in a plain loop."""

import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg

import logd
from bench.brokers.logd import Logd
from bench.footprint import Row
from bench.postgresql import postgresql
from bench.workloads import VALUE, keys

_ROUNDS = 5
_BATCH = 10_000  # rows in each of the plain loop's transactions


def exactly_once_in_sqlite(folder: Path, scale: float) -> Iterator[Row]:
    with closing(sqlite3.connect(folder / "statement.db")) as db:
        db.execute("PRAGMA journal_mode = WAL")
        yield "inserts into SQLite, exactly once", *_compare(folder, db, "?", int(1_000_000 * scale))


def exactly_once_in_postgresql(folder: Path, scale: float) -> Iterator[Row]:
    with postgresql() as address, psycopg.connect(address) as db:
        yield "inserts into PostgreSQL, exactly once", *_compare(folder, db, "%s", int(50_000 * scale))


def _compare(folder: Path, db: Any, mark: str, count: int) -> tuple[str, str]:
    """The plain loop has its records in memory already. The two take turns."""
    insert = f"INSERT INTO statement VALUES ({mark}, {mark}, {mark})"
    with Logd(folder) as broker, logd.connect(broker.url) as log:
        broker.send("movements", keys(count), VALUE)
        everything = list(log.read("movements"))
        batches = [everything[start : start + _BATCH] for start in range(0, count, _BATCH)]

        def plain() -> None:
            for batch in batches:
                for record in batch:
                    db.execute(insert, (record.offset, record.key, record.value))
                db.commit()

        def exactly_once() -> None:
            with log.consumer("movements", group="reporting", database=db, follow=False) as records:
                for record in records:
                    db.execute(insert, (record.offset, record.key, record.value))

        rounds = []
        for _ in range(_ROUNDS):
            theirs, ours = _rate(db, plain, count), _rate(db, exactly_once, count)
            rounds.append((ours / theirs, ours, theirs))
            log.delete_group("reporting")
    ratio, ours, theirs = statistics.median_high(rounds)
    spread = f"{min(rounds)[0]:.2f} to {max(rounds)[0]:.2f}"
    return f"{ratio:.2f} times a plain loop ({spread}); {ours:,.0f} rows/s against {theirs:,.0f}", "at least 0.8 times"


def _rate(db: Any, fill: Callable[[], None], count: int) -> float:
    db.execute("DROP TABLE IF EXISTS statement")
    db.execute("CREATE TABLE statement (position BIGINT, account BYTEA, movement BYTEA)")
    db.commit()
    began = time.perf_counter()
    fill()
    seconds = time.perf_counter() - began
    if db.execute("SELECT count(*) FROM statement").fetchone() != (count,):
        raise RuntimeError("The table does not have one row for each record.")
    return count / seconds
