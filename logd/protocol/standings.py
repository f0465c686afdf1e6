"""Where the groups stand in a topic. The dashboard asks, and logd's own protocol does not carry these."""

from typing import Literal

from msgspec import Struct

from logd.protocol.operations import Count, Name, Request
from logd.protocol.results import TopicSettings

Fate = Literal["processed", "replaying", "pending", "retrying", "dead", "filtered"]


class Mark(Struct, frozen=True):
    """One group's place in one partition."""

    offset: int  # the first record that it has not processed
    lag: int
    replay: tuple[int, int] | None  # the offsets that a replay has left: the first, and the one after the last


class Strip(Struct, frozen=True):
    partition: int
    start: int
    end: int
    marks: list[Mark]  # one for each of the groups


class Strips(Struct, frozen=True):
    settings: TopicSettings
    readers: list[str]  # every group of the topic
    groups: list[str]  # those that have marks
    strips: list[Strip]
    page: int  # the most strips in a reply, which is fewer for more groups


class DescribeStrips(Request[Strips]):
    """A page of a topic's partitions, with the place of every group, or of one."""

    right = "read"
    topic: Name
    group: Name | None = None
    first: Count = 0
    order: Literal["number", "lag"] = "number"


class Trace(Request[dict[str, Fate]]):
    """What each of a topic's groups has done with one record."""

    right = "read"
    topic: Name
    partition: Count
    offset: Count
