"""Storing the offsets of Kafka's clients. They may go back as well as on, and they have no leases."""

from msgspec.structs import replace

from logd.protocol import internal as op
from logd.protocol.errors import Conflict, Error, NotMember
from logd.protocol.internal import Note, OutOfRange, Rebalancing, StaleGeneration
from logd.state import capacity
from logd.state.assignment import rebalance, subscribe
from logd.state.entries.groups import Reported
from logd.state.generations.phases import current, occupied, turn
from logd.state.generations.seats import in_generation, open_group
from logd.state.model import Group, Progress, Window
from logd.state.places import place_of
from logd.state.shard import Context, logger
from segments.partition import Partition


def store_offsets(context: Context, request: op.StoreOffsets) -> list[Error | None]:
    shard, group = context.shard, _committing(context, request)
    places, failures = [], list[Error | None]()
    for name, number, offset, note in request.offsets:
        try:
            _, partition = place_of(shard, name, number)
            if offset > partition.end:
                raise OutOfRange(f'Offset {offset} is past the end of partition {number} of "{name}".')
            places.append((name, partition, offset, note))
            failures.append(None)
        except Error as error:
            failures.append(error)
    capacity.GROUP_DATA.claim(shard, sum(_growth(group, *place) for place in places if place[-1].text))
    if any(name not in group.progress for name, *_ in places):
        capacity.claim_offsets(shard, group, (name for name, *_ in places))
        subscribe(shard, group, *(name for name, *_ in places))
    _report(context, group, places)
    return failures


def forget_offsets(context: Context, request: op.ForgetOffsets) -> None:
    shard = context.shard
    group = open_group(context, shard.state.group(request.group).name)
    if any(request.topic in member.topics for member in group.members.values()):
        raise Conflict(f'Members of group "{group.name}" are reading "{request.topic}". Stop them first.')
    if request.topic in group.progress:
        turn(shard, group)
        partitions = [place_of(shard, request.topic, number)[1] for number in request.partitions]
        _report(context, group, [(request.topic, partition, -1, Note()) for partition in partitions])
        rebalance(shard, group)


def _growth(group: Group, topic: str, partition: Partition, _: int, note: Note) -> int:
    old = group.progress[topic][partition.number].note if topic in group.progress else None
    return max(len(note.text) - len(old.text if old else ""), 0)


def _committing(context: Context, request: op.StoreOffsets) -> Group:
    if request.generation >= 0 and request.group not in context.shard.state.groups:
        raise StaleGeneration
    group = open_group(context, request.group)
    if request.generation < 0 and not occupied(group, context.now):
        if not group.generation:
            turn(context.shard, group, deadline=context.now)
        return group
    if not request.member and not request.instance:  # such as a member that was sent away, and would undo the move
        raise NotMember(f'Group "{group.name}" has members, and only they may store its offsets.')
    if current(in_generation(context, request, request.generation)).phase == "assigning":
        raise Rebalancing
    return group


def _report(context: Context, group: Group, places: list[tuple[str, Partition, int, Note]]) -> None:
    moves, replaying = [], group.replay
    for name, partition, offset, note in places:
        old = group.progress[name][partition.number]
        if (new := _at(old, partition, offset, note)) != old:
            moves.append((name, partition.number, new))
    if moves:
        context.shard.record(Reported(group.name, moves, time=context.now))
    if replaying and not group.replay:
        logger.info('Group "%s" has finished its replay.', group.name)


def _at(progress: Progress, partition: Partition, offset: int, note: Note) -> Progress:
    """A replay lasts until the group is back where it was."""
    if offset < 0:
        return replace(progress, offset=partition.start.offset, window=None, blank=True, note=None)
    if progress.window and offset < progress.offset:
        return replace(progress, window=Window(offset, progress.offset), note=note)
    return replace(progress, offset=offset, window=None, blank=False, note=note)
