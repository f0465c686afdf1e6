"""logd's two tables. Rows are keyed by ids, so a new group or topic inherits nothing; the names are for people."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import astuple

from logd.client.database.connection import Connection, Fenced
from logd.protocol.operations import Cursor, Row

_TABLES = {
    "logd_groups": "group_id TEXT PRIMARY KEY, name TEXT NOT NULL, replay_id BIGINT NOT NULL",
    "logd_offsets": """
        group_id TEXT NOT NULL, topic_id TEXT NOT NULL, partition_number INTEGER NOT NULL, topic TEXT NOT NULL,
        next_offset BIGINT NOT NULL, replay_offset BIGINT, replay_since BIGINT NOT NULL, replay_before BIGINT NOT NULL,
        PRIMARY KEY (group_id, topic_id, partition_number)
    """,
}
_ROW = "next_offset, replay_offset, replay_since, replay_before"


class Tables:
    """One group's rows. Every method runs in the caller's transaction."""

    def __init__(self, db: Connection, group_id: str) -> None:
        self._db = db
        self._id = group_id

    async def prepare(self, name: str) -> None:
        for table, columns in _TABLES.items():
            await self._db.create(table, columns)
        if not await self._db.select("SELECT 1 FROM logd_groups WHERE group_id = ?", self._id):
            await self._change_one("INSERT INTO logd_groups VALUES (?, ?, 0) ON CONFLICT DO NOTHING", self._id, name)

    async def lock(self, how: Literal["SHARE", "UPDATE"]) -> int:
        """Lock the group's row, and return the id of the last replay that the database was cleared for."""
        found = await self._db.select("SELECT replay_id FROM logd_groups WHERE group_id = ?", self._id, lock=how)
        if not found:
            raise Fenced
        return int(found[0][0])

    async def set_replay(self, id: int) -> None:
        await self._change_one("UPDATE logd_groups SET replay_id = ? WHERE group_id = ?", id, self._id)

    async def read(self, cursors: list[Cursor]) -> list[Row | None]:
        query = f"SELECT partition_number, {_ROW} FROM logd_offsets WHERE group_id = ? AND topic_id = ?"
        rows = {}
        for topic_id in {each.topic_id for each in cursors}:
            for partition, *row in await self._db.select(query, self._id, topic_id):
                rows[topic_id, partition] = Row(*row)
        return [rows.get((each.topic_id, each.partition)) for each in cursors]

    async def swap(self, changes: Iterable[tuple[Cursor, Row | None, Row]]) -> None:
        """Replace each partition's row, which must still be as it was read."""
        for cursor, old, new in changes:
            key = self._id, cursor.topic_id, cursor.partition
            if old is None:
                statement = "INSERT INTO logd_offsets VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
                await self._change_one(statement, *key, cursor.topic, *astuple(new))
            elif new != old:
                await self._change_one(
                    "UPDATE logd_offsets SET next_offset = ?, replay_offset = ?, replay_since = ?, replay_before = ? "
                    "WHERE group_id = ? AND topic_id = ? AND partition_number = ? "
                    "AND next_offset = ? AND coalesce(replay_offset, next_offset) = ?",
                    *(*astuple(new), *key, old.offset, old.position),
                )

    async def _change_one(self, statement: str, *values: object) -> None:
        if await self._db.change(statement, *values) != 1:
            raise Fenced
