"""The kinds of entry in the journal, and how each is applied again."""

from typing import Any, Final, Protocol

from segments.partition import Partition, Start
from segments.segment import Segment, Summary

NOTE: Final = 0
APPEND: Final = 1
TRIM: Final = 2
DELETE: Final = 3
SWAP: Final = 4


class Target(Protocol):
    def partition(self, topic: str, number: int) -> Partition: ...
    def appended(self, partition: Partition, roll: bool, batch: bytes) -> None: ...
    def trimmed(self, partition: Partition, start: Start) -> None: ...
    def swapped(self, partition: Partition, new: Segment) -> None: ...
    def deleted(self, topic: str) -> None: ...
    def noted(self, note: bytes) -> None: ...


def apply(target: Target, kind: int, *fields: Any) -> None:
    if kind == APPEND:
        topic, number, roll, batch = fields
        target.appended(target.partition(topic, number), roll, batch)
    elif kind == TRIM:
        topic, number, start = fields
        target.trimmed(target.partition(topic, number), Start(*start))
    elif kind == SWAP:
        topic, number, summary = fields
        partition = target.partition(topic, number)
        target.swapped(partition, Segment(partition.disk, topic, number, Summary(*summary)))
    elif kind == DELETE:
        target.deleted(fields[0])
    else:
        target.noted(fields[0])
