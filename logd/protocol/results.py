"""What the broker tells about topics and groups. The Python clients return these as they are."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from segments.record import Record, to_datetime


class Stored(Struct, frozen=True, gc=False):
    """Where a record is. If its `id` had been seen, `duplicate` is true and this is where the first one is.

    The offset is -1 if that id was forgotten while the reply was being asked for again.
    """

    topic: str
    partition: int
    offset: int
    duplicate: bool = False


class TopicSettings(Struct, frozen=True):
    partitions: int = 8
    retention_ms: int | None = None  # None keeps records forever
    retention_size: int | None = None  # bytes, for the whole topic
    segment_size: int = 128_000_000
    max_record_size: int = 1024 * 1024
    id_window: int = 100_000  # how many of the latest ids are remembered
    compact: bool = False  # whether only the last record of each key is kept
    tombstone_retention_ms: int = 86_400_000  # at least; and until every group has passed it


class PartitionInfo(Struct, frozen=True):
    partition: int
    start: int  # the oldest offset kept
    end: int  # the offset that the next record will get
    size: int
    records: int  # fewer than the offsets, once compaction has been there


class TopicInfo(Struct, frozen=True):
    name: str
    settings: TopicSettings
    partitions: list[PartitionInfo]
    groups: list[str]

    @property
    def records(self) -> int:
        return sum(each.records for each in self.partitions)

    @property
    def size(self) -> int:
        return sum(each.size for each in self.partitions)


class MemberInfo(Struct, frozen=True):
    id: str
    client: str
    topics: list[str]


class PoisonInfo(Struct, frozen=True):
    """A record that a member's loop raised on, and that the group has not got past."""

    offset: int
    count: int  # more than 1 if the loop had a batch, which begins there
    error: str
    times: int
    since: datetime
    next: bool  # whether nothing comes before it, so that a seek past it skips no other record


class ProgressInfo(Struct, frozen=True):
    """A group's place in one partition."""

    topic: str
    partition: int
    offset: int  # the next record that it has not processed
    end: int
    lag: int  # kept records from `offset` on
    gone: int  # records that retention took before the group had processed them
    replaying: int  # offsets that a replay has still to pass
    member: str | None
    poison: PoisonInfo | None = None


class ReplayInfo(Struct, frozen=True):
    started: datetime
    since: datetime | None
    until: datetime | None
    total: int  # offsets to pass, which in a range of times can be more than the records to replay
    left: int
    cleared: bool = False  # whether rows in the group's database are cleared for it, so that it cannot be cancelled


WhenFull = Literal["reject", "wait", "shed"]


class GroupSettings(Struct, frozen=True):
    work: bool = False  # whether it hands out jobs. The next three are only for such a group
    attempts: int = 10
    backoff_ms: int = 5000  # before the second attempt; it doubles for each later one
    timeout_ms: int = 900_000  # of one attempt
    where: tuple[str, ...] = ()
    max_backlog: int | None = None
    max_age_ms: int | None = None
    when_full: WhenFull = "reject"

    @property
    def limited(self) -> bool:
        return self.max_backlog is not None or self.max_age_ms is not None


class Pressure(Struct, frozen=True):
    """Whether a group keeps up. A figure is None where it does not apply, or has yet to be measured."""

    backlog: int = 0
    counted: int = 0  # towards its limits: the backlog without what it is catching up on
    oldest_seconds: float | None = None
    arrival_rate: float | None = None  # records a second
    service_rate: float | None = None
    p50_seconds: float | None = None  # of its jobs
    p99_seconds: float | None = None
    drain_seconds: float | None = None
    full_seconds: float | None = None  # until it reaches a limit; 0 if it has
    workers: int = 0  # the jobs that can run at once, or the members that have a partition
    workers_needed: int | None = None  # to keep up with what arrives


class RateLimit(Struct, frozen=True):
    """What a tenant may append in a second. None is no limit."""

    tenant: str | None  # None for each client that has no limit of its own
    records: int | None = None
    bytes: int | None = None


class JobsInfo(Struct, frozen=True):
    """A work group's jobs, by what they are doing."""

    waiting: int  # for a worker, or for their key
    running: int
    retrying: int
    delayed: int
    dead: int
    capacity: int  # the jobs that its workers can run at once
    last_error: str | None
    stuck_key: bytes | None  # the key with so many jobs behind it that later keys have to wait too


class DeadLetter(Struct, frozen=True):
    """A job that its group gave up on. It reads like a record."""

    id: int  # orders a group's dead letters
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    packed_headers: bytes
    attempts: int
    error: str
    died: datetime

    @property
    def record(self) -> Record:
        place = self.topic, self.partition, self.offset
        return Record(*place, self.timestamp, self.key, self.value, self.packed_headers, False, self.attempts)

    @property
    def time(self) -> datetime:
        return to_datetime(self.timestamp)

    @property
    def headers(self) -> dict[str, bytes | None]:
        return self.record.headers

    def text(self) -> str:
        return self.record.text()

    def json(self) -> Any:
        return self.record.json()


class GroupInfo(Struct, frozen=True):
    name: str
    topics: list[str]
    members: list[MemberInfo]
    partitions: list[ProgressInfo]
    program: str | None  # the last program, as opposed to the command line, that read as this group
    replay: ReplayInfo | None
    replay_cancelled: bool  # whether the last replay was cut short, by a cancellation or a seek
    database: bool = False  # whether its offsets are kept in a database, and those here are a copy
    settings: GroupSettings = GroupSettings()
    jobs: JobsInfo | None = None  # of a work group that has its topic
    pressure: Pressure = Pressure()
    kafka: bool = False  # whether Kafka's clients were the last to use it

    @property
    def lag(self) -> int:
        return sum(each.lag for each in self.partitions)


class Move(Struct, frozen=True):
    """What a seek or a replay does in one partition."""

    topic: str
    partition: int
    was: int | None  # None for a new group
    to: int
    time: datetime | None  # of the record at `to`
    again: int  # records that the group will receive again
    skipped: int  # records that it will never receive
    gone: int  # records of the range that retention has deleted
    until: int  # the offset before which those records end


class Plan(Struct, frozen=True):
    """What a seek or a replay did or, in a dry run, would do."""

    group: str
    created: bool
    members: int
    since: datetime | None
    until: datetime | None
    moves: list[Move]
    clears: bool = False  # whether the group's on_replay clears the range's rows from its database

    @property
    def again(self) -> int:
        return sum(move.again for move in self.moves)

    @property
    def skipped(self) -> int:
        return sum(move.skipped for move in self.moves)

    @property
    def gone(self) -> int:
        return sum(move.gone for move in self.moves)
