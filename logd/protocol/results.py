"""What the broker tells about topics and groups. The Python clients return these as they are."""

from datetime import datetime

from msgspec import Struct

MAX_RECORD_SIZE = 8 * 1024 * 1024


class Stored(Struct, frozen=True, gc=False):
    """Where a record is. If its `id` had been seen, `duplicate` is true and this is where the first one is."""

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


class ReplayInfo(Struct, frozen=True):
    started: datetime
    since: datetime | None
    until: datetime | None
    total: int  # offsets to pass, which in a range of times can be more than the records to replay
    left: int
    cleared: bool = False  # whether rows in the group's database are cleared for it, so that it cannot be cancelled


class GroupInfo(Struct, frozen=True):
    name: str
    topics: list[str]
    members: list[MemberInfo]
    partitions: list[ProgressInfo]
    program: str | None  # the last program, as opposed to the command line, that read as this group
    replay: ReplayInfo | None
    replay_cancelled: bool  # whether the last replay was cut short, by a cancellation or a seek
    database: bool = False  # whether its offsets are kept in a database, and those here are a copy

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
