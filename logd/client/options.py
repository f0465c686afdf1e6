"""The keyword arguments that the blocking and the async client share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Literal, TypedDict

from logd.client.bundle import Key
from logd.protocol.errors import did_you_mean
from logd.protocol.positions import Where
from logd.protocol.results import WhenFull
from logd.protocol.units import Duration, Size

Compression = Literal["gzip", "snappy", "lz4", "zstd"]


@dataclass(frozen=True)
class Replay:
    """What `on_replay` must clear: the rows of the records with a time from `start` up to `until`. None is open."""

    start: datetime | None
    until: datetime | None
    topics: tuple[str, ...]


class ReadOptions(TypedDict, total=False):
    start: Where
    until: Where | None
    tz: str | tzinfo | None
    partition: int | None
    key: Key | None
    follow: bool
    limit: int | None


class ConsumerOptions(TypedDict, total=False):
    start: Where
    tz: str | tzinfo | None
    delivery: Literal["at-least-once", "at-most-once"]
    follow: bool
    limit: int | None
    database: object  # a sqlite3 or psycopg connection
    on_replay: Callable[[Replay], object] | None


class TopicOptions(TypedDict, total=False):
    partitions: int
    retention: Duration | None
    retention_size: Size | None
    segment_size: Size
    max_record_size: Size
    id_window: int
    compact: bool
    tombstone_retention: Duration


class GroupOptions(TypedDict, total=False):
    work: bool
    attempts: int
    backoff: Duration
    timeout: Duration
    where: str | Sequence[str] | Mapping[str, str]
    max_backlog: int | None
    max_age: Duration | None
    when_full: WhenFull


def refuse_unknown(options: Mapping[str, object], known: type) -> None:
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"Unexpected keyword argument {name!r}.{did_you_mean(name, known.__annotations__)}")
