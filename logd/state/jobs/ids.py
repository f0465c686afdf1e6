"""A job's id is its place: an offset, counted from where its source begins. A set of jobs is a bitmap of them.

A source is a partition of the topic, or of the group's hidden log of dead letters.
"""

from typing import Final

from pyroaring import BitMap64

from segments.span import LATEST

# The room for one source. A power of two would make the sources' ids collide in every dict.
OFFSETS: Final = 70_000_012_345_679
DEAD: Final = 16_384 * OFFSETS  # ids from here on are in the hidden log
_MOST_AT_ONCE: Final = 2**36


def id_of(partition: int, offset: int) -> int:
    return partition * OFFSETS + offset


def partition_of(id: int) -> int:
    return id % DEAD // OFFSETS


def offset_of(id: int) -> int:
    return id % OFFSETS


def between(first: int, end: int) -> BitMap64:
    ids = BitMap64()
    ids.add_range(first, end)
    return ids


def add_offsets(ids: BitMap64, partition: int, first: int, end: int) -> None:
    """For offsets that a file names. A bitmap that runs out of memory crashes the process."""
    if end - first > _MOST_AT_ONCE:
        raise ValueError(f"{end - first:,} jobs are added at once")
    ids.add_range(id_of(partition, first), id_of(partition, end))


def first_offset(ids: BitMap64, source: int) -> int:
    """The lowest offset that the set has in the source whose first id is given, or LATEST."""
    offset = next(ids.iter_equal_or_larger(source), source + OFFSETS) - source
    return offset if offset < OFFSETS else LATEST


def count_in(ids: BitMap64, source: int) -> int:
    return ids.range_cardinality(source, source + OFFSETS)
