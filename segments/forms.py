"""What a file must hold once it has passed its checksum.

Whatever does not fit was written that way, by another release or by hand. That is no damage, so it is not repaired.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from msgspec import DecodeError, Meta

from segments.errors import Unusable
from segments.span import EARLIEST, LATEST

_LARGEST_SEGMENT = 2**33

Count = Annotated[int, Meta(ge=0, le=LATEST)]
Serial = Annotated[int, Meta(ge=0, le=2**60)]
Number = Annotated[int, Meta(ge=EARLIEST, le=LATEST)]
Topic = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
Salt = Annotated[bytes, Meta(min_length=8, max_length=8)]
PartitionNumber = Annotated[int, Meta(ge=0, lt=2**31)]

# The fields of the classes of these names.
Turn = tuple[Serial, Serial, Salt, Salt]
Start = tuple[Count, Number, Number, Number, Number]
Block = tuple[Count, Annotated[int, Meta(ge=0, le=_LARGEST_SEGMENT)], Number, Number, Number, Number]
Summary = tuple[Count, Number, Number, Block, Number, Number, Count, tuple[Count, ...]]
Flaw = tuple[str, str, bool, tuple[Topic, PartitionNumber], Count, Count]

Listing = tuple[tuple[Topic, PartitionNumber, Start, tuple[Summary, ...]], ...]
FILES: dict[str, Any] = {
    "snapshot": tuple[Turn, Listing, bytes],
    "backup": tuple[Serial, Listing, bytes, bytes, dict[str, Count], tuple[Flaw, ...]],
}


def check_order(listing: Iterable[Any]) -> None:
    """Every offset from a partition's start to its end must be in a segment, or a reader would never get past it."""
    for topic, number, (reached, *_), summaries in listing:
        for base, _, _, (end, *_), *_ in summaries:
            if not base <= reached <= end:
                raise ValueError(f"the segments of {topic}-{number} do not follow each other at offset {reached}")
            reached = end


@contextmanager
def understanding(what: str) -> Iterator[None]:
    """Around decoding what has passed its checksum, and applying it."""
    try:
        yield
    except (
        DecodeError,
        ValueError,
        LookupError,
        AttributeError,
        AssertionError,
        OverflowError,
        RecursionError,
    ) as error:
        raise Unusable(
            f"{what} is intact, but this logd cannot make sense of it ({error!r:.200}). "
            "Use the release that wrote it, or else a backup."
        ) from error
