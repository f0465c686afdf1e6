"""A restored log shares its past with the log that was backed up, and may give the later offsets to other records."""

from uuid import uuid4

from msgspec.structs import replace

from logd.protocol.backups import Mark
from logd.protocol.errors import Conflict
from logd.protocol.operations import Cursor
from logd.protocol.units import format_time
from logd.state.model import Generation, Group, State

_REMEMBERED = 8
_LEAP = 2**20  # past the epochs and generations that the old broker went on to give out


def fork(state: State, mark: Mark) -> None:
    """Make a saved state that of a new log, which has none of the old one's members."""
    state.id, state.ancestry = uuid4().hex, [*state.ancestry, mark][-_REMEMBERED:]
    state.epoch += _LEAP
    for topic in state.topics.values():
        topic.producers = {}  # their sequences have gone on, and would be refused
    for group in state.groups.values():
        _vacate(state, group, mark)


def names(state: State) -> dict[str, str]:
    """What people call each topic id, those of the hidden logs too."""
    hidden = {each.work.id: f"dead letters of {each.name}" for each in state.groups.values() if each.work}
    return {each.id: each.name for each in state.topics.values()} | hidden


def refuse_if_ahead(state: State, cursor: Cursor, log: str) -> None:
    """`log` is the id of the log that the cursor has been reading."""
    ids = [each.log for each in state.ancestry]
    since = state.ancestry[ids.index(log) :] if log in ids else state.ancestry[-1:]
    if not since:
        return
    mark = min(since, key=lambda each: each.end(cursor.topic_id, cursor.partition))
    if cursor.offset > (end := mark.end(cursor.topic_id, cursor.partition)):
        raise Conflict(
            f"The log was restored to how it was at {format_time(mark.time)}, and this client is ahead of it: it has "
            f'fetched offsets {end} to {cursor.offset - 1} of partition {cursor.partition} of "{cursor.topic}", which '
            f"the log has lost and gives to other records. Check what was done with them, then read again from {end}."
        )


def _vacate(state: State, group: Group, mark: Mark) -> None:
    group.members, group.version = {}, group.version + _LEAP
    if group.work:
        group.work.hosted = {}
    if group.generation:
        group.generation = Generation(group.generation.number + _LEAP, kind=group.generation.kind)
    for name, partitions in group.progress.items():
        for number, progress in enumerate(partitions):
            end = mark.end(state.topics[name].id, number) if group.database else None
            window = progress.next_window
            partitions[number] = replace(
                progress, epoch=state.epoch, owner=None, heir=None, window=window, pending=None, restored_end=end
            )
    if not group.replaying:
        group.replay = None
