"""The broker's copy of offsets that a group keeps in a database. Lag, progress and retention go by the copy."""

from msgspec.structs import replace

from logd.protocol import operations as op
from logd.protocol.errors import Conflict
from logd.state.assignment import handed_over
from logd.state.entries.groups import Committed, KeptInDatabase, Moved
from logd.state.model import Group, Progress, RunningReplay, Window
from logd.state.shard import Context, Shard, logger


def admit(shard: Shard, group: Group, request: op.Join) -> None:
    """Either every member of a group keeps its offsets in the database, or none does."""
    name = group.name
    if group.database and not request.database:
        raise Conflict(
            f'Group "{name}" keeps its offsets in a database, so its members need database=. '
            "To look at the records, use another group or: logd read"
        )
    if request.database and not group.database:
        if group.members:
            raise Conflict(f'Group "{name}" has members that read without a database. Stop them first.')
        if group.replay:
            raise Conflict(
                f'Group "{name}" is in a replay that began without a database, so no rows were cleared for it. '
                f"Let it finish without database=, or run: logd replay --group {name} --cancel"
            )
    if request.database and not (group.database and group.on_replay == request.on_replay):
        shard.record(KeptInDatabase(name, request.on_replay))


def refuse_past_end(group: Group, offset: op.Offset, end: int) -> None:
    if offset.row and offset.row.offset > end:
        raise Conflict(
            f'The database has group "{group.name}" at offset {offset.row.offset} of partition {offset.partition} of '
            f'"{offset.topic}", which ends at {end}. The broker\'s data may be from an older backup. Restore the two '
            "to the same moment, or empty the group's tables and delete the group to start over."
        )


def follow(context: Context, group: Group, progress: Progress, offset: op.Offset) -> None:
    """Copy a row, whether it is ahead or behind."""
    shard, row, after, resumed = context.shard, offset.row, progress, None
    if row:
        window = None if row.replay_offset is None else Window(row.replay_offset, row.offset, row.since, row.before)
        if group.replay and group.replay.id != offset.replay_id:
            window = progress.window  # the database has yet to begin this replay
        elif window and not group.replay:  # it was restored to the middle of one
            resumed = RunningReplay(b"", row.since, row.before, 0, context.now, context.now, offset.replay_id, True)
        after = replace(progress, offset=row.offset, window=window, skip=None, restored_end=None)
    if after.position != progress.position and after == _at(progress, after.position):
        shard.record(Committed(group.name, offset.topic, offset.partition, after.position, context.now))
    if offset.release or after != group.progress[offset.topic][offset.partition]:
        running = group.replay
        after = handed_over(shard, after) if offset.release else after
        shard.record(Moved(group.name, [(offset.topic, offset.partition, after)], resumed))
        if running and not group.replay:
            logger.info('Group "%s" has finished its replay.', group.name)


def skipping(group: Group, progress: Progress, position: int) -> Progress:
    """A seek. In a replay it moves the window, since ending that would lose the rows that were cleared."""
    name = group.name
    if group.replay and not group.replay.cleared:
        raise Conflict(
            f'Group "{name}" has a replay that no member has begun. '
            f"Start a member, or run: logd replay --group {name} --cancel"
        )
    if position < progress.position:
        raise Conflict(
            f'Group "{name}" keeps its offsets in a database, so moving it back would write rows twice. '
            f"To clear them and write them again, use: logd replay --group {name}"
        )
    if position == progress.position:
        return progress
    earlier = progress.skip or op.Skip(progress.position, position, 0)
    replay_id = group.replay.id if group.replay else earlier.replay_id
    skip = op.Skip(min(earlier.start, progress.position), position, replay_id)
    if progress.window and position >= progress.window.until:
        progress = replace(progress, window=None)
    return replace(_at(progress, position), skip=skip)


def _at(progress: Progress, position: int) -> Progress:
    if progress.window:
        return replace(progress, window=replace(progress.window, offset=position))
    return replace(progress, offset=position)
