"""Moving a group from outside: seek and replay. Running members follow at once."""

import msgspec
from msgspec.structs import replace

from logd.protocol import operations as op
from logd.protocol.errors import Conflict, NotFound, RecordsGone, did_you_mean
from logd.protocol.names import check_name
from logd.protocol.positions import START, Position
from logd.protocol.results import GroupInfo, GroupSettings, Move, Plan
from logd.protocol.units import count_of, format_time
from logd.state import clearing, mirror
from logd.state.admission.gauge import watch
from logd.state.assignment import handed_over
from logd.state.entries.groups import Moved
from logd.state.generations import beginnings, phases
from logd.state.groups import add_group, describe, instant
from logd.state.jobs import moves as jobs
from logd.state.model import Group, Progress, RunningReplay, Topic, Window
from logd.state.places import Place, first_offsets, select, span_of
from logd.state.shard import Context, Shard, logger
from segments import search
from segments.span import Span


def seek(context: Context, request: op.Seek) -> Plan:
    shard = context.shard
    group = shard.state.group(request.group)
    places = select(shard, _topics(shard, group, request.topic), request.partition, request.to)
    members = len(group.members)
    since = instant(request.to.value) if request.to.kind == "time" else None
    if not group.work:
        moves = _seek_stream(context, group, places, request)
    elif request.to.kind == "available":
        raise Conflict(f'Group "{group.name}" is a work group: retention keeps its jobs, and damage does not stop it.')
    else:
        moves = jobs.seek(
            context, group, group.work, places, first_offsets(context, places, request.to), request.dry_run
        )
    plan = Plan(group.name, False, members, since, None, moves)
    if not request.dry_run:
        watch(context, group, afresh=True)
        logger.info('%s moved group "%s": %d again, %d skipped.', context.client, group.name, plan.again, plan.skipped)
    return plan


def _seek_stream(context: Context, group: Group, places: list[Place], request: op.Seek) -> list[Move]:
    before = [group.progress[topic.name][partition.number] for topic, partition in places]
    available = request.to.kind == "available"
    poison = group.poison_in(places[0][0].name, places[0][1].number) if request.to.kind == "offset" else None
    skips_poison = poison is not None and request.to.value == poison.offset + 1  # which must not end a replay
    if skips_poison:
        after = [_past(before[0], 0, request.to.value)]
    elif available:
        asked = [(part, each.position) for each, (_, part) in zip(before, places, strict=True)]
        found = context.slowly(
            ("available", *(part for part, _ in asked)), lambda: [search.available(*each) for each in asked]
        )
        after = [_past(each, part.start.offset, to) for each, (part, _), to in zip(before, asked, found, strict=True)]
    else:
        offsets = first_offsets(context, places, request.to)
        after = [replace(each, offset=to, window=None, pending=None) for each, to in zip(before, offsets, strict=True)]
    after = [replace(each, blank=each.blank and available) for each in after]
    if group.database:
        after = [mirror.skipping(group, old, new.position) for old, new in zip(before, after, strict=True)]
    in_window = group.database or available or skips_poison
    olds, news = ([each.position if in_window else each.offset for each in side] for side in (before, after))
    moves = []
    for (topic, partition), old, new, time in zip(places, olds, news, _times(context, places, news), strict=True):
        kept = max(old, partition.start.offset)
        passed = partition.count_from(kept) - partition.count_from(new)
        again, skipped = max(-passed, 0), max(passed, 0)
        moves.append(
            Move(topic.name, partition.number, old, new, instant(time), again, skipped, kept - old, max(old, new))
        )
    if not request.dry_run:
        _move(context, group, places, after, always=not available)
    return moves


def replay(context: Context, request: op.Replay) -> Plan:
    shard = context.shard
    group = shard.state.groups.get(check_name("group", request.group))
    if group is None:
        return _welcome(context, request)
    asked = msgspec.msgpack.encode(replace(request, dry_run=False))
    everything = request == op.Replay(group.name, START, dry_run=request.dry_run)
    if group.replay and group.replay.request != asked and not everything:
        way = "--from 0" if group.replay.cleared else "--cancel"
        raise Conflict(
            f'Group "{group.name}" is in the middle of another replay. '
            f"Let it finish, or run: logd replay --group {group.name} {way}"
        )
    start = clearing.start_of(shard, group, request) if group.database else request.start
    places = select(shard, _topics(shard, group, request.topic), request.partition, start, request.until)
    spans = [span_of(partition, start, request.until) for _, partition in places]
    _refuse_incomplete(places, spans, start)
    running = RunningReplay(asked, spans[0].since, spans[0].before, 0, context.now, context.now)
    members = len(group.members)
    if group.generation:
        spans = _rewinding(context, group, places, request)
    if group.work:
        moves, ids = jobs.plan_replay(context, group, group.work, places, spans, start == START)
        if not request.dry_run:
            jobs.begin_replay(context, group, ids, replace(running, total=len(ids)))
    else:
        moves = _replay_stream(context, group, places, spans, request, running)
    plan = Plan(group.name, False, members, instant(running.since), instant(running.before), moves, group.database)
    if not request.dry_run:
        logger.info(
            '%s began a replay of %s for group "%s".', context.client, count_of(plan.again, "record"), group.name
        )
    return plan


def _rewinding(context: Context, group: Group, places: list[Place], request: op.Replay) -> list[Span]:
    """A Kafka client fetches without naming its group, so it can be put back but not led past anything."""
    if request.until:
        raise Conflict(
            f'Group "{group.name}" is read by Kafka\'s clients, which can only be rewound. Leave out --until.'
        )
    beginnings.note(context.shard, group)
    return [Span(first) for first in first_offsets(context, places, request.start)]


def _replay_stream(
    context: Context, group: Group, places: list[Place], spans: list[Span], request: op.Replay, running: RunningReplay
) -> list[Move]:
    before = [group.progress[topic.name][partition.number] for topic, partition in places]
    processed = [span._replace(until=min(span.until, each.offset)) for span, each in zip(spans, before, strict=True)]
    moves, after, total = [], [], 0
    for (topic, partition), old, span, (first, time, count) in zip(
        places, before, spans, _survey(context, places, processed), strict=True
    ):
        # Members may have gone on during the survey. What they have processed since belongs to the range too.
        wanted = Window(max(first, span.offset, partition.start.offset), span.until, span.since, span.before)
        window, gone = wanted.up_to(old.offset), partition.start.offset if request.start == START else 0
        new = old if group.database else replace(old, offset=max(old.offset, gone))
        new = replace(new, blank=old.blank and request.start != START)
        later = old.owner and not old.window and not group.generation
        after.append(replace(new, pending=wanted) if later else replace(new, window=window))
        to, end = (window.offset, window.until) if window else (new.offset, new.offset)
        moves.append(Move(topic.name, partition.number, old.offset, to, instant(time), count, 0, gone, end))
        total += end - to
    if request.dry_run:
        return moves
    if group.database:
        clearing.announce(context, group, replace(running, total=total))
    else:
        _move(context, group, places, after, replace(running, total=total), always=True)
    return moves


def cancel_replay(context: Context, request: op.CancelReplay) -> GroupInfo:
    shard = context.shard
    group = shard.state.group(request.group)
    if not group.replay:
        raise Conflict(f'Group "{group.name}" has no replay to cancel.')
    if group.replay.cleared:
        raise Conflict(
            f'Group "{group.name}" has cleared rows in its database for this replay, so cancelling would lose them. '
            "Let it finish."
        )
    if group.work:
        jobs.cancel_replay(context, group, group.work)
    else:
        places = select(shard, _topics(shard, group, None), None)
        after = [replace(group.progress[topic.name][part.number], window=None, pending=None) for topic, part in places]
        _move(context, group, places, after)
    logger.info('%s cancelled the replay of group "%s".', context.client, group.name)
    return describe(context, group)


def _welcome(context: Context, request: op.Replay) -> Plan:
    """A replay for a group that does not exist yet creates it at that position."""
    shard, name = context.shard, request.group
    if did_you_mean(name, shard.state.groups):
        shard.state.group(name)  # raises, with the suggestion
    if request.until:
        raise NotFound(f'Group "{name}" does not exist, so it has nothing to replay. To see a range, use: logd read')
    if request.topic is None and len(shard.state.topics) != 1:
        raise NotFound(f'Group "{name}" does not exist. To create it, name its topic with --topic.')
    topic = shard.state.topic(request.topic or next(iter(shard.state.topics)))
    places = select(shard, [topic], request.partition, request.start)
    _refuse_incomplete(places, [span_of(partition, request.start) for _, partition in places], request.start)
    firsts = first_offsets(context, places, request.start)
    offsets, moves = [partition.start.offset for partition in shard.partitions(topic)], []
    for (_, partition), first, time in zip(places, firsts, _times(context, places, firsts), strict=True):
        offsets[partition.number] = first
        gone = partition.start.offset if request.start == START else 0
        count = partition.count_from(first)
        moves.append(Move(topic.name, partition.number, None, first, instant(time), count, 0, gone, partition.end))
    if not request.dry_run:
        add_group(context, name, {topic.name: offsets}, GroupSettings())
    return Plan(name, True, 0, instant(request.start.value) if request.start.kind == "time" else None, None, moves)


def _topics(shard: Shard, group: Group, name: str | None) -> list[Topic]:
    names = group.topics if name is None else [shard.state.topic(name).name]
    if not names or names[0] not in group.topics:
        what = "any topic" if name is None else f'topic "{name}"'
        raise Conflict(f'Group "{group.name}" does not read {what}. To see its topics: logd group show {group.name}')
    return [shard.state.topics[each] for each in names]


def _move(
    context: Context,
    group: Group,
    places: list[Place],
    after: list[Progress],
    replay: RunningReplay | None = None,
    always: bool = False,
) -> None:
    """`always` ends leases even where the stored offset stays. One goes on while only its pending window changes."""
    shard, moves, cancels = context.shard, [], False
    for (topic, partition), new in zip(places, after, strict=True):
        old = group.progress[topic.name][partition.number]
        cancels |= replay is None and bool(old.to_replay) and not new.to_replay
        if (replay and new.pending) or (old.pending and not always and new == replace(old, pending=None)):
            moves.append((topic.name, partition.number, new))
        elif always or new != old:
            moves.append((topic.name, partition.number, handed_over(shard, new)))
    if moves:
        shard.record(Moved(group.name, moves, replay, cancels))
        phases.send_away(shard, group, context.now)


def _past(progress: Progress, start: int, available: int) -> Progress:
    """Past what retention has deleted, and past damage at the group's position, which is the window's in a replay."""
    if not (window := progress.window):
        return replace(progress, offset=max(progress.offset, start, available))
    rest = replace(window, offset=max(window.offset, start, available)).up_to(window.until)
    return replace(progress, offset=max(progress.offset, start), window=rest)


def _refuse_incomplete(places: list[Place], spans: list[Span], start: Position) -> None:
    for (topic, partition), span in zip(places, spans, strict=True):
        kept = partition.start
        if span.offset < kept.offset:
            what, earliest = f"offsets {span.offset} to {kept.offset - 1}", str(kept.offset)
        elif start.kind == "time" and kept.deleted_high >= span.since:
            latest = max(each.start.deleted_high for _, each in places)
            what, earliest = f"records with times up to {format_time(latest)}", format_time(latest + 1)
        else:
            continue
        raise RecordsGone(
            f'Retention has deleted {what} from "{topic.name}", so this replay would be incomplete. '
            f"The earliest complete position is --from {earliest}; --from 0 replays whatever is left.",
            topic.name,
            partition.number,
            0 if start.kind == "time" else span.offset,
            kept.offset,
        )


def _survey(context: Context, places: list[Place], spans: list[Span]) -> list[tuple[int, int | None, int]]:
    """Each span's first offset, that record's time, and its count."""
    work = [(partition, span) for (_, partition), span in zip(places, spans, strict=True)]
    key = "survey", *(partition for partition, _ in work)
    return context.slowly(key, lambda: [(*search.first(*each), search.count(*each)) for each in work])


def _times(context: Context, places: list[Place], offsets: list[int]) -> list[int | None]:
    spans = [Span(offset, offset + 1) for offset in offsets]
    return [time for _, time, _ in _survey(context, places, spans)]
