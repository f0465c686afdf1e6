"""Creating, changing, describing and deleting topics."""

from uuid import uuid4

from msgspec.structs import replace

from logd.protocol import operations as op
from logd.protocol.errors import Conflict, Invalid
from logd.protocol.limits import MAX_ID_WINDOW, MAX_PARTITIONS, MAX_RECORD_SIZE
from logd.protocol.names import check_name
from logd.protocol.results import PartitionInfo, TopicInfo, TopicSettings
from logd.protocol.units import format_duration, format_size
from logd.state import capacity
from logd.state.admission.gauge import watch
from logd.state.assignment import rebalance
from logd.state.entries.topics import TopicDeleted, TopicSet
from logd.state.generations import beginnings, phases
from logd.state.groups import unsubscribe
from logd.state.model import Group, Topic
from logd.state.shard import Context, Shard, logger

# Each setting's name in a message, how its values are written, and its lowest and highest.
_SETTINGS = {
    "partitions": ("number of partitions", "{:,}".format, 1, MAX_PARTITIONS),
    "retention_ms": ("retention", format_duration, 1, 365_000 * 86_400_000),
    "retention_size": ("retention size", format_size, 1000, 10**15),
    "segment_size": ("segment size", format_size, 1000, 2 * 10**9),
    "max_record_size": ("largest record size", format_size, 1, MAX_RECORD_SIZE),
    "id_window": ("id window", "{:,}".format, 1, MAX_ID_WINDOW),
    "compact": ("compaction", ("off", "on").__getitem__, False, True),
    "tombstone_retention_ms": ("tombstone retention", format_duration, 0, 365_000 * 86_400_000),
}


def open_topic(context: Context, request: op.OpenTopic) -> TopicSettings:
    if request.topic not in context.shard.state.topics:
        create_topic(context, op.CreateTopic(request.topic))
    return context.shard.state.topics[request.topic].settings


def create_topic(context: Context, request: op.CreateTopic) -> TopicInfo:
    shard, name = context.shard, check_name("topic", request.topic)
    topic = shard.state.topics.get(name)
    if topic is None:
        settings = _changed(TopicSettings(), request)
        capacity.TOPICS.claim(shard)
        _claim_partitions(shard, readers := shard.readers.awaiting(name), settings.partitions)
        if request.dry_run:
            return TopicInfo(name, settings, [], [])
        _set(context, TopicSet(name, uuid4().hex, settings), "Created", readers)
    else:
        wanted = _changed(topic.settings, request)
        if differences := [each for each in _SETTINGS if getattr(wanted, each) != getattr(topic.settings, each)]:
            raise Conflict(
                f'Topic "{name}" exists with other settings ({_in_words(topic.settings, differences)}). '
                f"To change them, use: logd topic set {name}"
            )
    return _describe(context, shard.state.topics[name])


def set_topic(context: Context, request: op.SetTopic) -> TopicInfo:
    topic = context.shard.state.topic(request.topic)
    settings = _changed(topic.settings, request)
    if settings.partitions < topic.settings.partitions:
        raise Conflict(
            f'Topic "{topic.name}" has {topic.settings.partitions} partitions, and partitions cannot be removed. '
            "Copy it to a new topic instead."
        )
    moves_keys = settings.partitions > topic.settings.partitions
    if moves_keys and settings.compact and any(each.size for each in context.shard.partitions(topic)):
        raise Conflict(
            f'Topic "{topic.name}" is compacted. More partitions would move keys, and leave their old values behind '
            "for good. Copy it to a new topic instead."
        )
    readers = context.shard.readers.of(topic)
    _claim_partitions(context.shard, readers, settings.partitions - topic.settings.partitions)
    if request.dry_run:
        return replace(_describe(context, topic), settings=settings)
    if settings != topic.settings:
        _set(context, TopicSet(topic.name, topic.id, settings), "Changed", readers)
    return _describe(context, topic)


def delete_topic(context: Context, request: op.DeleteTopic) -> None:
    shard = context.shard
    topic = shard.state.topic(request.topic)
    for group in shard.readers.of(topic):
        unsubscribe(shard, group, topic.name)
        phases.send_away(shard, group, context.now)  # or they would keep their positions for its next namesake
    beginnings.forget(shard, topic.name)
    shard.record(TopicDeleted(topic.name))
    shard.store.delete(topic.id)
    logger.info('Deleted topic "%s" for %s.', topic.name, context.client)


def describe_topics(context: Context, request: op.DescribeTopics) -> list[TopicInfo]:
    state = context.shard.state
    visible = (name for name, topic in state.topics.items() if context.sees_topic(topic))
    names = sorted(visible) if request.topic is None else [request.topic]
    return [_describe(context, state.topic(name)) for name in names]


def _set(context: Context, entry: TopicSet, verb: str, readers: list[Group]) -> None:
    shard = context.shard
    shard.record(entry)
    told = [*list(_SETTINGS)[:3], *(["compact"] if entry.settings.compact else [])]
    logger.info('%s topic "%s" (%s).', verb, entry.topic, _in_words(entry.settings, told))
    for group in readers:
        rebalance(shard, group)
        watch(context, group)


def _claim_partitions(shard: Shard, readers: list[Group], more: int) -> None:
    capacity.PARTITIONS.claim(shard, more)
    capacity.OFFSETS.claim(shard, more * sum(not group.settings.work for group in readers))


def _changed(settings: TopicSettings, request: op.TopicChange) -> TopicSettings:
    for name, value in request.changes().items():
        words, show, lowest, highest = _SETTINGS[name]
        if value is not None and not lowest <= value <= highest:
            bound = f"at least {show(lowest)}" if value < lowest else f"at most {show(highest)}"
            raise Invalid(f"A topic's {words} must be {bound}, not {show(value)}.")
    return replace(settings, **request.changes())


def _in_words(settings: TopicSettings, names: list[str]) -> str:
    values = [(_SETTINGS[name], getattr(settings, name)) for name in names]
    return ", ".join(f"{words}: {'no limit' if value is None else show(value)}" for (words, show, *_), value in values)


def _describe(context: Context, topic: Topic) -> TopicInfo:
    shard = context.shard
    partitions = [
        PartitionInfo(each.number, each.start.offset, each.end, each.size, each.count_from(0))
        for each in shard.partitions(topic)
    ]
    groups = sorted(group.name for group in shard.readers.of(topic) if context.sees(group))
    return TopicInfo(topic.name, topic.settings, partitions, groups)
