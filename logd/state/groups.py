"""Creating, changing, describing and deleting groups."""

from datetime import datetime
from uuid import uuid4

from logd.protocol import operations as op
from logd.protocol.errors import Conflict
from logd.protocol.names import check_name
from logd.protocol.positions import Position
from logd.protocol.results import GroupInfo, MemberInfo, ProgressInfo, ReplayInfo
from logd.protocol.units import count_of
from logd.state.entries import GroupCreated, GroupDeleted, Subscribed, Unsubscribed
from logd.state.model import Group, Progress, RunningReplay, Topic
from logd.state.places import first_offsets, select
from logd.state.shard import Context, Shard, logger
from segments.partition import Partition
from segments.record import MAX_TIME, MIN_TIME, to_datetime


def create_group(context: Context, request: op.CreateGroup) -> GroupInfo:
    state, name = context.shard.state, check_name("group", request.group)
    topics = [state.topic(each) for each in dict.fromkeys(request.topics)]
    if name not in state.groups:
        start_group(context, name, topics, request.start)
    elif topics and set(request.topics) != state.groups[name].progress.keys():
        raise Conflict(
            f'Group "{name}" exists on other topics ({", ".join(state.groups[name].progress) or "none"}). '
            f"To change them, use: logd group set {name}"
        )
    return describe(context.shard, state.groups[name])


def start_group(context: Context, name: str, topics: list[Topic], start: Position) -> None:
    places = select(context.shard, topics, None, start)
    offsets = iter(first_offsets(context, places, start))
    add_group(
        context, name, {topic.name: [next(offsets) for _ in range(topic.settings.partitions)] for topic in topics}
    )


def add_group(context: Context, name: str, offsets: dict[str, list[int]]) -> None:
    context.shard.record(GroupCreated(name, uuid4().hex))
    for topic, each in offsets.items():
        context.shard.record(Subscribed(name, topic, each))
    logger.info('Created group "%s" for %s.', name, context.client)


def set_group(context: Context, request: op.SetGroup) -> GroupInfo:
    shard = context.shard
    group = shard.state.group(request.group)
    topics = [shard.state.topic(name) for name in request.topics]
    dropped = group.progress.keys() - set(request.topics)
    if busy := dropped & {topic for member in group.members.values() for topic in member.topics}:
        raise Conflict(f'Members of group "{group.name}" are reading "{min(busy)}". Stop them first.')
    if request.dry_run:
        return describe(shard, group)
    for name in sorted(dropped):
        shard.record(Unsubscribed(group.name, name))
    for topic in topics:
        if topic.name not in group.progress:
            shard.record(Subscribed(group.name, topic.name, [each.start.offset for each in shard.partitions(topic)]))
    return describe(shard, group)


def delete_group(context: Context, request: op.DeleteGroup) -> None:
    group = context.shard.state.group(request.group)
    if group.members:
        clients = ", ".join(sorted({member.client for member in group.members.values()}))
        raise Conflict(
            f'Group "{group.name}" has {count_of(len(group.members), "member")} ({clients}). Stop them first.'
        )
    if not request.dry_run:
        context.shard.record(GroupDeleted(group.name))
        logger.info('Deleted group "%s" for %s.', group.name, context.client)


def describe_groups(context: Context, request: op.DescribeGroups) -> list[GroupInfo]:
    state = context.shard.state
    names = sorted(state.groups) if request.group is None else [request.group]
    return [describe(context.shard, state.group(name)) for name in names]


def describe(shard: Shard, group: Group) -> GroupInfo:
    members = [MemberInfo(id, member.client, member.topics) for id, member in group.members.items()]
    partitions = [
        _describe_progress(topic, partition, progress)
        for topic, each in sorted(group.progress.items())
        for partition, progress in zip(shard.partitions(shard.state.topics[topic]), each, strict=True)
    ]
    return GroupInfo(
        group.name,
        sorted(group.progress),
        members,
        partitions,
        group.program,
        _describe_replay(group.replay, sum(each.replaying for each in partitions)) if group.replay else None,
        group.replay_cancelled,
        group.database,
    )


def instant(timestamp: int | None) -> datetime | None:
    """None for the open end of a range."""
    return to_datetime(timestamp) if timestamp is not None and MIN_TIME <= timestamp <= MAX_TIME else None


def _describe_replay(replay: RunningReplay, left: int) -> ReplayInfo:
    total = max(replay.total, left)  # a database may have been further on than the broker knew
    since, until = instant(replay.since), instant(replay.before)
    return ReplayInfo(to_datetime(replay.started), since, until, total, left, replay.cleared)


def _describe_progress(topic: str, partition: Partition, progress: Progress) -> ProgressInfo:
    next_kept = max(progress.offset, partition.start.offset)
    window = progress.pending.up_to(progress.offset) if progress.pending else progress.window
    return ProgressInfo(
        topic,
        partition.number,
        progress.offset,
        partition.end,
        lag=partition.count_from(next_kept),
        gone=next_kept - progress.offset,
        replaying=window.until - window.offset if window else 0,
        member=progress.owner,
    )
