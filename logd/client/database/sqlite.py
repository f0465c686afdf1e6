"""Transactions on a sqlite3 connection. Each has the file's one write lock, so members take turns."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from logd.client.database.connection import Contended, Sleep, already_open, failure, interference
from logd.client.session import logger

# SQLite keeps no queue for its lock. So a writer stays away for a share of the time that it held it, and those who
# wait ask at a smaller share of the time that they have waited.
_AWAY = 0.03
_ASKING = 0.01
_SHORTEST_PAUSE = 0.001
_LONGEST_PAUSE = 0.1
_READERS_SECONDS = 5  # how long a commit waits for readers, while it keeps new ones out

# With these, a write never commits by itself, even after SQLite has rolled back on an error.
_MODE = {"autocommit": getattr(sqlite3, "LEGACY_TRANSACTION_CONTROL", None), "isolation_level": "DEFERRED"}
_DEEDS = {"COMMIT": 'called commit(), executescript() or "with db:"', "ROLLBACK": "rolled back", "BEGIN": "ran BEGIN"}


class SQLite:
    immediate = True

    def __init__(self, db: sqlite3.Connection, sleep: Sleep) -> None:
        self.open = False
        self._db = db
        self._sleep = sleep
        self._mode: dict[str, object] = {}  # the program's own, while it is replaced
        self._attempts: list[str] = []  # the program's, to begin or end a transaction
        self._began = 0.0
        self._away_until = 0.0
        self._waiting_since: float | None = None

    async def begin(self) -> None:
        if (away := self._away_until - time.monotonic()) >= _SHORTEST_PAUSE:
            raise Contended(away)
        db = self._db
        with self._translated():
            if getattr(db, "autocommit", None) is False:  # such a connection is never out of a transaction
                db.commit()
            elif db.in_transaction:
                raise already_open()
            self.open = True
            self._mode = {name: getattr(db, name) for name in _MODE if hasattr(db, name)}
            for name in self._mode:
                setattr(db, name, _MODE[name])
            db.rollback()
            self._without_waiting("BEGIN IMMEDIATE")
            db.set_authorizer(self._authorize)
        self._began, self._waiting_since = time.monotonic(), None

    async def check(self) -> None:
        attempts, self._attempts = self._attempts, []
        with self._translated():
            if attempts or not self._db.in_transaction:
                raise interference(_DEEDS[attempts[0] if attempts else "ROLLBACK"])

    async def commit(self) -> None:
        deadline = time.monotonic() + _READERS_SECONDS
        while True:
            try:
                with self._translated():
                    self._unguard()
                    self._without_waiting("COMMIT")
                    self._restore()
                break
            except Contended as contended:
                if time.monotonic() > deadline:
                    raise
                await self._sleep(contended.seconds)
        now = time.monotonic()
        self._away_until, self._waiting_since = now + min((now - self._began) * _AWAY, _LONGEST_PAUSE), None

    async def rollback(self) -> None:
        if "COMMIT" in self._attempts:
            logger.warning("A commit() came while a record was unfinished, so it stored nothing.")
        self._attempts.clear()
        if self.open:
            with suppress(sqlite3.Error):
                self._unguard()
                self._db.rollback()
                self._restore()
            self.open = False

    async def create(self, table: str, columns: str) -> None:
        await self.change(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")

    async def change(self, statement: str, *values: object) -> int:
        with self._translated():
            return self._execute(statement, values).rowcount

    async def select(self, query: str, *values: object, lock: str | None = None) -> Sequence[tuple[Any, ...]]:
        with self._translated():
            return self._execute(query, values).fetchall()

    def _execute(self, statement: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        cursor = self._db.cursor()
        cursor.row_factory = None
        return cursor.execute(statement, values)

    def _without_waiting(self, statement: str) -> None:
        """SQLite's own waiting would hold up an event loop, and asks too seldom to get a turn."""
        [(timeout,)] = self._execute("PRAGMA busy_timeout")
        try:
            self._execute("PRAGMA busy_timeout = 0")
            self._execute(statement)
        finally:
            self._execute(f"PRAGMA busy_timeout = {timeout}")

    def _authorize(self, action: int, detail: str | None, *_: object) -> int:
        if action != sqlite3.SQLITE_TRANSACTION:
            return sqlite3.SQLITE_OK
        if not self._db.in_transaction:
            self._attempts.append("ROLLBACK")
            return sqlite3.SQLITE_OK
        self._attempts.append(str(detail))
        return sqlite3.SQLITE_IGNORE

    def _unguard(self) -> None:
        # Only setting an authorizer expires the cached statements, in which a COMMIT is compiled to nothing.
        self._db.set_authorizer(self._authorize)
        self._db.set_authorizer(None)

    def _restore(self) -> None:
        self.open = False
        for name, value in reversed(self._mode.items()):
            setattr(self._db, name, value)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                raise failure(error) from error
            self._waiting_since = self._waiting_since or time.monotonic()
            pause = (time.monotonic() - self._waiting_since) * _ASKING
            raise Contended(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE / 3)) from None
