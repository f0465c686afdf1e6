"""Where a topic's partitions should start under an age and a size limit. This only reads; `Store.trim` deletes."""

import heapq
from collections.abc import Callable, Mapping
from functools import partial

from segments import search
from segments.errors import Damaged
from segments.index import BLOCK, Block, Index
from segments.partition import Partition, Start
from segments.segment import Segment
from segments.span import EARLIEST, LATEST, Span

# Whether everything up to an end offset, a byte position and an arrival time may go. Once false, it stays false.
Expendable = Callable[[int, int, int], bool]


def by_age(partition: Partition, cutoff: int, hold: int = LATEST) -> Start:
    """The start that drops what arrived by `cutoff`, but nothing from offset `hold` on."""
    return _advance(partition, partition.start, lambda end, _, arrival: arrival <= cutoff and end <= hold)


def by_size(starts: Mapping[Partition, Start], limit: int, holds: Mapping[Partition, int]) -> dict[Partition, Start]:
    """Move the starts on, oldest arrivals first, until the partitions keep at most `limit` bytes between them.

    What is held stays on top of the limit, so that it pushes nothing newer out of other partitions. The last batch
    stays too, however large.
    """
    moved = dict(starts)
    excess = sum(part.size - (start.position - part.start.position) for part, start in starts.items()) - limit
    oldest = [(start.arrival, part.number, part) for part, start in starts.items() if start.offset < part.end]
    heapq.heapify(oldest)
    while excess > 0 and oldest:
        _, number, part = heapq.heappop(oldest)
        before = moved[part]
        step = min(excess, max(BLOCK, excess // (4 * len(starts))))
        newest = LATEST if oldest else part.end - 1
        after = moved[part] = _advance(part, before, partial(_within, before.position + step, newest))
        excess -= after.position - before.position
        if after.position > before.position and after.offset < part.end:
            heapq.heappush(oldest, (after.arrival, number, part))
    for part, start in moved.items():
        if start.offset > holds.get(part, LATEST):
            moved[part] = _advance(part, starts[part], partial(_within, LATEST, holds[part]))
    return moved


def at_offset(partition: Partition, offset: int) -> Start:
    """The start that drops every record before an offset, which may be in the middle of a batch."""
    start = _advance(partition, partition.start, partial(_within, LATEST, offset))
    try:
        high = search.highest(partition, Span(start.offset, offset), EARLIEST)
    except Damaged:
        high = max((each.high for each in partition.segments), default=EARLIEST)
    return start._replace(offset=offset, deleted_high=max(start.deleted_high, high))


def _within(target: int, hold: int, end: int, position: int, _: int) -> bool:
    return position <= target and end <= hold


def _advance(partition: Partition, start: Start, expendable: Expendable) -> Start:
    """Pass whole segments, then whole blocks, then single batches."""
    for segment in partition.segments:
        last = segment.last
        if last.end <= start.offset:
            continue
        if not expendable(last.end, segment.origin + last.position, last.arrival):
            start = segment.consult(partial(_pass_blocks, segment, start, expendable))
            return _pass_batches(segment, start, expendable)
        start = _after(segment, start, last, segment.high)
    return start


def _pass_blocks(segment: Segment, start: Start, expendable: Expendable, blocks: Index) -> Start:
    def kept(block: Block) -> bool:
        return not expendable(block.end, segment.origin + block.position, block.arrival)

    for number in range((start.position - segment.origin) // BLOCK, blocks.first(kept)):
        block = blocks[number]
        if block.end > start.offset:
            start = _after(segment, start, block, min(block.high, segment.high))
    return start


def _pass_batches(segment: Segment, start: Start, expendable: Expendable) -> Start:
    for head in segment.heads(start.position - segment.origin):
        # A batch goes with its first byte, so that a size limit is met rather than approached.
        if not expendable(head.end, segment.origin + head.position + 1, head.arrival):
            return start._replace(arrival=head.arrival) if head.first <= start.offset else start
        unknown = segment.high if head.first > start.offset else EARLIEST  # damage could have held any of its times
        gaps = head.gaps + (start.gaps if head.position else 0)
        block = Block(head.end, head.position + head.size, head.arrival, gaps)
        start = _after(segment, start, block, max(head.high, unknown))
    return start


def _after(segment: Segment, start: Start, block: Block, high: int) -> Start:
    """A swap can leave the start's position behind its offset, which must not go back."""
    position = segment.origin + block.position
    return Start(max(block.end, start.offset), position, block.arrival, max(start.deleted_high, high), block.gaps)
