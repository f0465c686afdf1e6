"""Seek and replay for a work group, where both change which jobs are unfinished."""

from pyroaring import BitMap64

from logd.protocol.results import Move
from logd.state.entries.jobs import Finished, Reopened
from logd.state.jobs.dead import set_aside
from logd.state.jobs.ids import between, count_in, first_offset, id_of
from logd.state.jobs.queues import erased_in, first_unfinished, queue_of
from logd.state.model import Group, RunningReplay, Work
from logd.state.places import Place
from logd.state.shard import Context
from segments import search
from segments.span import Span


def seek(
    context: Context, group: Group, work: Work, places: list[Place], offsets: list[int], dry_run: bool
) -> list[Move]:
    """Every job before the offsets is finished, and none from them on."""
    moves, skipped, again, dead = [], BitMap64(), BitMap64(), _with_letters(context, group, work, places)
    for (topic, partition), offset in zip(places, offsets, strict=True):
        source = id_of(partition.number, 0)
        skipped |= work.unfinished & between(source + partition.start.offset, source + offset)
        again |= between(source + offset, source + partition.end) - work.unfinished - dead - erased_in(partition)
        was = first_unfinished(work, partition)
        counts = count_in(again, source), count_in(skipped, source), 0
        moves.append(Move(topic.name, partition.number, was, offset, None, *counts, partition.end))
    if not dry_run:
        context.shard.record(Finished(group.name, skipped))
        context.shard.record(Reopened(group.name, again))
        queue_of(context, group, afresh=True)
    return moves


def plan_replay(
    context: Context, group: Group, work: Work, places: list[Place], spans: list[Span], everything: bool
) -> tuple[list[Move], BitMap64]:
    """The jobs of the spans that are finished, or that a replay has already reopened."""
    bounded = [
        (partition, span._replace(until=min(span.until, partition.end)))
        for (_, partition), span in zip(places, spans, strict=True)
    ]

    def find() -> BitMap64:
        ids = BitMap64()
        for partition, span in bounded:
            for first, end in search.offsets(partition, span):
                ids.add_range(id_of(partition.number, first), id_of(partition.number, end))
            ids -= erased_in(partition)
        return ids

    ids = context.slowly(("jobs of", *(partition for partition, _ in bounded)), find) - (
        work.unfinished - work.replaying
    )
    moves, ids = [], ids - _with_letters(context, group, work, places)
    for partition, span in bounded:
        source, start = id_of(partition.number, 0), partition.start.offset
        ids.remove_range(source, source + start)
        was = first_unfinished(work, partition)
        to = min(first_offset(ids, source), partition.end)
        moves.append(
            Move(
                work.topic,
                partition.number,
                was,
                to,
                None,
                count_in(ids, source),
                0,
                start if everything else 0,
                span.until,
            )
        )
    return moves, ids


def begin_replay(context: Context, group: Group, ids: BitMap64, replay: RunningReplay) -> None:
    context.shard.record(Reopened(group.name, ids, replay))
    queue_of(context, group, afresh=True)


def cancel_replay(context: Context, group: Group, work: Work) -> None:
    left = BitMap64(work.replaying)
    context.shard.record(Reopened(group.name, BitMap64(), cancels=True))
    context.shard.record(Finished(group.name, left))
    queue_of(context, group, afresh=True)


def _with_letters(context: Context, group: Group, work: Work, places: list[Place]) -> BitMap64:
    """If jobs have died while the letters were being read, any that ended in that time may be one of them."""
    key = "unfinished", work.id
    if key not in context.readings:
        context.readings[key] = work.buried, BitMap64(work.unfinished), {each: each.end for _, each in places}
    (buried, unfinished, ends), letters = context.readings[key], set_aside(context, group)
    if work.buried == buried:
        return letters
    ended = BitMap64(unfinished)
    for _, each in places:
        ended.add_range(id_of(each.number, ends.get(each, 0)), id_of(each.number, each.end))
    return letters | (ended - work.unfinished)
