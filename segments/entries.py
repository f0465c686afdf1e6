"""The kinds of entry in the journal, and how each is applied again."""

from typing import Any, Final, Protocol

from msgspec import Raw
from msgspec.msgpack import Decoder

from segments import forms, stored
from segments.partition import Partition, Start
from segments.segment import Segment, Summary

NOTE: Final = 0
APPEND: Final = 1
TRIM: Final = 2
DELETE: Final = 3
SWAP: Final = 4

_FORMS: Final[dict[int, Any]] = {
    NOTE: tuple[int, bytes],
    APPEND: tuple[int, forms.Topic, forms.PartitionNumber, bool, bytes],
    TRIM: tuple[int, forms.Topic, forms.PartitionNumber, forms.Start],
    DELETE: tuple[int, forms.Topic],
    SWAP: tuple[int, forms.Topic, forms.PartitionNumber, forms.Summary],
}
_DECODERS: Final = {kind: Decoder(form).decode for kind, form in _FORMS.items()}
_split: Final = Decoder(list[Raw]).decode


class Target(Protocol):
    def partition(self, topic: str, number: int) -> Partition: ...
    def appended(self, partition: Partition, roll: bool, batch: bytes) -> None: ...
    def trimmed(self, partition: Partition, start: Start) -> None: ...
    def swapped(self, partition: Partition, new: Segment) -> None: ...
    def deleted(self, topic: str) -> None: ...
    def noted(self, note: bytes) -> None: ...


def read(frame: bytes) -> list[tuple[Any, ...]]:
    """An entry's first byte is the length of its array, and its second is its kind."""
    return [_DECODERS[memoryview(entry)[1]](entry) for entry in _split(frame)]


def apply(target: Target, kind: int, *fields: Any) -> None:
    if kind == APPEND:
        topic, number, roll, batch = fields
        partition = target.partition(topic, number)
        if stored.claimed_size(batch, 0) != len(batch) or not stored.intact(batch, 0, len(batch), partition.seed):
            raise ValueError("an append holds no stored batch")
        target.appended(partition, roll, batch)
    elif kind == TRIM:
        topic, number, start = fields
        partition = target.partition(topic, number)
        if Start(*start).offset < partition.start.offset:
            raise ValueError("a trim brings deleted records back")
        target.trimmed(partition, Start(*start))
    elif kind == SWAP:
        topic, number, summary = fields
        partition = target.partition(topic, number)
        target.swapped(partition, Segment(partition.disk, topic, number, Summary(*summary)))
    elif kind == DELETE:
        target.deleted(fields[0])
    else:
        target.noted(fields[0])
