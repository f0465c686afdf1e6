"""From positions, as people name them, to offsets in partitions."""

from collections.abc import Sequence

from logd.protocol.errors import Invalid, NotFound
from logd.protocol.positions import Position
from logd.protocol.units import format_time
from logd.state.model import Topic
from logd.state.shard import Context, Shard
from segments import search
from segments.partition import Partition
from segments.record import MAX_TIME
from segments.span import EARLIEST, LATEST, Span

Place = tuple[Topic, Partition]


def select(shard: Shard, topics: Sequence[Topic], number: int | None, *positions: Position | None) -> list[Place]:
    """The partitions that a request is about. An offset only means something in one."""
    if number is None:
        places = [(topic, partition) for topic in topics for partition in shard.partitions(topic)]
    elif len(topics) != 1:
        raise Invalid("A partition belongs to one topic. Name it with --topic.")
    elif number >= topics[0].settings.partitions:
        last = topics[0].settings.partitions - 1
        raise Invalid(f'Topic "{topics[0].name}" has no partition {number}: they go from 0 to {last}.')
    else:
        places = [(topics[0], shard.partition(topics[0], number))]
    for position in filter(None, positions):
        if position.kind == "offset" and len(places) > 1:
            raise Invalid(f"Each partition has its own offset {position.value}. Name one with --partition.")
        if position.value > MAX_TIME if position.kind == "time" else position.value < 0:
            raise Invalid(f"{position.value} is out of range for a position.")
    return places


def place_of(shard: Shard, name: str, number: int) -> Place:
    topic = shard.state.topics.get(name)
    if topic is None or not 0 <= number < topic.settings.partitions:
        raise NotFound(f"There is no partition {number} of a topic {name!r:.260}.")
    return topic, shard.partition(topic, number)


def span_of(partition: Partition, start: Position, until: Position | None = None) -> Span:
    """The records between two positions. A time bounds the records' own times, wherever in the log they are."""
    span = Span(
        offset=partition.start.offset if start.kind == "time" else _offset(partition, start),
        until=LATEST if until is None or until.kind == "time" else _offset(partition, until),
        since=start.value if start.kind == "time" else EARLIEST,
        before=until.value if until and until.kind == "time" else LATEST,
    )
    if span.offset > partition.end:
        raise Invalid(
            f"Offset {span.offset} is past the end of partition {partition.number}, which is {partition.end}."
        )
    if span.since >= span.before:
        raise Invalid(f"The range is empty: {format_time(span.since)} is not before {format_time(span.before)}.")
    if until and start.kind == until.kind == "offset" and span.offset >= span.until:
        raise Invalid(f"The range is empty: offset {span.offset} is not before {span.until}.")
    return span


def first_offsets(context: Context, places: list[Place], position: Position) -> list[int]:
    """One offset in each partition. For a time, it is the first record at or after that time."""
    spans = [(partition, span_of(partition, position)) for _, partition in places]
    for partition, span in spans:
        if span.offset < partition.start.offset:
            raise Invalid(
                f"Retention has deleted offset {span.offset} of partition {partition.number}. "
                f"The oldest that is kept is {partition.start.offset}."
            )
    if position.kind != "time":
        return [span.offset for _, span in spans]
    key = "first offsets", *(partition for partition, _ in spans)
    return context.slowly(key, lambda: [search.first(*each)[0] for each in spans])


def _offset(partition: Partition, position: Position) -> int:
    match position.kind:
        case "start":
            return partition.start.offset
        case "end":
            return partition.end
        case "last":
            return max(partition.start.offset, partition.end - position.value)
        case "offset":
            return position.value
    raise Invalid(f'Only "logd group seek" takes the position "{position.kind}".')
