"""Replaying a group that keeps its offsets in a database.

The broker announces the replay, and one member clears the range's rows and builds the windows from the database's
offsets. Until a partition's owner reports its real window, the broker keeps a provisional one, which may be empty.
That holds retention and keeps the replay running, whatever the broker's own offsets say.
"""

from uuid import uuid4

from msgspec.structs import replace

from logd.protocol import operations as op
from logd.protocol.errors import Conflict, RecordsGone
from logd.protocol.positions import START, Position
from logd.protocol.units import format_time
from logd.state.assignment import handed_over
from logd.state.entries.groups import Moved
from logd.state.model import Group, RunningReplay, Window
from logd.state.places import Place, first_offsets, select
from logd.state.shard import Context, Shard
from segments.span import EARLIEST


def start_of(shard: Shard, group: Group, request: op.Replay) -> Position:
    """Refuse a range that `on_replay` cannot be told of. From 0 is from where every row can be written again."""
    said = f'Group "{group.name}" keeps its offsets in a database'
    if not (group.on_replay and all(member.on_replay for member in group.members.values())):
        raise Conflict(
            f"{said} and has no on_replay, so a replay would write its rows twice. "
            "Give every member on_replay=, start them, and replay again."
        )
    if request.start.kind not in ("start", "time") or (request.until and request.until.kind not in ("end", "time")):
        raise Conflict(f"{said}, whose rows are cleared by time. Replay it from 0 or by time.")
    places = _places(shard, group)
    if any(request.topic not in (None, t.name) or request.partition not in (None, p.number) for t, p in places):
        raise Conflict(f"{said}, whose rows are cleared for the whole group. Leave out --topic and --partition.")
    compacted = [
        topic.name for topic, partition in places if topic.settings.compact or partition.number in topic.compacted
    ]
    if compacted and (request.start != START or (request.until and request.until.kind == "time")):
        raise Conflict(
            f'{said}, and "{compacted[0]}" is compacted. Rows of records that were replaced would be cleared '
            "and never written again. To rebuild all rows from each key's last record, replay with only --from 0."
        )
    deleted = max((partition.start.deleted_high for _, partition in places), default=EARLIEST)
    return Position("time", deleted + 1) if request.start == START and deleted != EARLIEST else request.start


def announce(context: Context, group: Group, replay: RunningReplay) -> None:
    # The id is random, since a broker that is restored from a backup would count to the same number again.
    replay = replace(replay, id=uuid4().int >> 65, cleared=bool(group.replay and group.replay.cleared))
    _open_windows(context.shard, group, replay, _openings(context, group, replay))


def clear(context: Context, request: op.Clear) -> list[op.Opening]:
    """A member commits its clearing only after this has answered, so a cancellation is either before it or refused."""
    group = context.shard.state.groups.get(request.group)
    if not (group and group.database and group.replay and group.replay.id == request.replay_id):
        return []
    for topic, partition in _places(context.shard, group):
        if (deleted := partition.start.deleted_high) != EARLIEST and deleted >= group.replay.since:
            raise RecordsGone(
                f'Retention has deleted records of "{topic.name}" with times up to {format_time(deleted)} since the '
                f'replay of group "{group.name}" was asked for, so no rows were cleared. '
                f"To replay what is left: logd replay --group {group.name} --from 0",
                *(topic.name, partition.number, 0, partition.start.offset),
            )
    openings = _openings(context, group, group.replay)
    if not request.dry_run:
        _open_windows(context.shard, group, replace(group.replay, cleared=True, progressed=context.now), openings)
    return openings


def _places(shard: Shard, group: Group) -> list[Place]:
    return select(shard, [shard.state.topics[name] for name in sorted(group.progress)], None)


def _openings(context: Context, group: Group, replay: RunningReplay) -> list[op.Opening]:
    places = _places(context.shard, group)
    firsts = first_offsets(context, places, START if replay.since == EARLIEST else Position("time", replay.since))
    openings = []
    for (topic, partition), first in zip(places, firsts, strict=True):
        cursor = op.Cursor(topic.name, topic.id, partition.number, first, since=replay.since, before=replay.before)
        progress = group.progress[topic.name][partition.number]
        openings.append(op.Opening(cursor, progress.origin, progress.skip))
    return openings


def _open_windows(shard: Shard, group: Group, replay: RunningReplay, openings: list[op.Opening]) -> None:
    """Every lease ends, so that each owner reads its row again and reports it."""
    moves = []
    for cursor in (each.cursor for each in openings):
        progress = group.progress[cursor.topic][cursor.partition]
        first = min(cursor.offset, progress.window.offset) if progress.window else cursor.offset
        window = Window(first, max(first, progress.offset), replay.since, replay.before)
        moves.append((cursor.topic, cursor.partition, handed_over(shard, replace(progress, window=window))))
    shard.record(Moved(group.name, moves, replay))
