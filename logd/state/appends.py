"""Appending: checking batches, recognising retries and ids, and storing the rest."""

from itertools import takewhile
from typing import Final

from logd.protocol import operations as op
from logd.protocol.errors import Conflict, Invalid, LayoutChanged, Overloaded
from logd.protocol.units import format_size
from logd.state.entries import Appended, Forgot
from logd.state.model import Known, Sent, Topic
from logd.state.retention import segment_limits
from logd.state.shard import Context, Shard
from segments.batch import MAX_BATCH, Builder, Checked, check, unpack

PRODUCER_AGE: Final = 24 * 3_600_000
ID_AGE: Final = 7 * 24 * 3_600_000


def append(context: Context, request: op.Append) -> list[op.Placed]:
    shard = context.shard
    topic = shard.state.topics.get(request.topic)
    if topic is None:
        raise LayoutChanged("The topic does not exist. Open it first.")
    if len({part.partition for part in request.parts}) != len(request.parts):
        raise Invalid("An append has two parts for one partition.")
    retries = [_find_retry(topic, request.producer, part) for part in request.parts]
    if None in retries:
        settings = topic.settings
        if request.partitions != settings.partitions or request.max_record_size != settings.max_record_size:
            raise LayoutChanged("The topic's settings have changed. Open it again.")
        if shard.room <= 0:
            raise Overloaded(
                "The broker's disk is nearly full, so nothing was stored. Free some space, delete a topic or "
                "shorten its retention: appends resume by themselves.",
                retry_after=5.0,
            )
    return [
        _recall(topic, part, sent) if sent else _store(context, topic, request.producer, part, batches)
        for part, sent, batches in zip(request.parts, retries, _check(topic, request.parts))  # noqa: B905
    ]


def forget(shard: Shard, topic: Topic, now: int) -> None:
    """Forget the producers and ids that have passed their age."""
    producers = sum(1 for _ in takewhile(lambda sent: sent[-1].arrival < now - PRODUCER_AGE, topic.producers.values()))
    ids = sum(1 for _ in takewhile(lambda known: known.arrival < now - ID_AGE, topic.ids.values()))
    if producers or ids:
        shard.record(Forgot(topic.name, producers, ids))


def _find_retry(topic: Topic, producer: int, part: op.Part) -> Sent | None:
    recent = topic.producers.get((producer, part.partition))
    if recent is None or part.sequence == (recent[-1].sequence + recent[-1].count) % op.SEQUENCES:
        return None
    for sent in recent:
        if sent.sequence == part.sequence:
            return sent
    raise Conflict(f"Sequence {part.sequence} does not follow this producer's last append, so nothing was stored.")


def _check(topic: Topic, parts: list[op.Part]) -> list[list[Checked]]:
    checked, limit = [], MAX_BATCH
    for part in parts:
        if part.partition >= topic.settings.partitions:
            raise Invalid(f'Topic "{topic.name}" has no partition {part.partition}.')
        batches, count = check(part.batches, limit), 0
        for batch in batches:
            if batch.largest > topic.settings.max_record_size:
                raise Invalid(
                    f'A record has {batch.largest:,} bytes, and topic "{topic.name}" takes at most '
                    f"{format_size(topic.settings.max_record_size)}."
                )
            limit -= batch.inflated
            count += batch.count
        if count == 0 or len(part.ids) not in (0, count):
            raise Invalid("A part must have records, and either no ids or one for each record.")
        checked.append(batches)
    return checked


def _store(context: Context, topic: Topic, producer: int, part: op.Part, batches: list[Checked]) -> op.Placed:
    shard = context.shard
    partition = shard.partition(topic, part.partition)
    placed, new_ids = op.Placed(partition.end), dict[bytes, int]()
    for index, id in enumerate(part.ids):
        if id is None:
            continue
        if id in new_ids:
            placed.known[index] = part.partition, new_ids[id]
        elif known := topic.ids.get(id):
            placed.known[index] = known.partition, known.offset
        else:
            new_ids[id] = placed.offset + index - len(placed.known)
    size, age = segment_limits(topic.settings)
    for batch in _without(placed.known, batches) if placed.known else batches:
        shard.store.append(partition, batch, context.now, size, age)
        shard.room -= len(batch.data)
    count = partition.end - placed.offset + len(placed.known)
    sent = Sent(part.sequence, count, placed.offset, context.now)
    shard.record(Appended(topic.name, producer, part.partition, sent, new_ids))
    return placed


def _without(indexes: dict[int, tuple[int, int]], batches: list[Checked]) -> list[Checked]:
    kept, first = [], 0
    for batch in batches:
        builder = Builder()
        for index, record in enumerate(unpack(batch.data), first):
            if index not in indexes:
                builder.add(record.key, record.value, record.packed_headers, record.timestamp)
        first += batch.count
        if builder.count:
            kept += check(builder.finish(batch.codec))
    return kept


def _recall(topic: Topic, part: op.Part, sent: Sent) -> op.Placed:
    """The reply that the first try got: an id was known then unless it points at the place it would have taken."""
    placed = op.Placed(sent.offset)
    for index, id in enumerate(part.ids):
        known: Known | None = None if id is None else topic.ids.get(id)
        if known and (known.partition, known.offset) != (part.partition, sent.offset + index - len(placed.known)):
            placed.known[index] = known.partition, known.offset
    return placed
