"""A topic's figures, and what is wrong with its files."""

from collections.abc import Iterator

from logd.protocol.health import Finding, TopicHealth
from logd.protocol.units import count_of, format_size
from logd.state.health.monitor import TopicSample
from logd.state.model import Topic
from logd.state.shard import Shard
from segments.span import LATEST

MINUTE_MS = 60_000
VERIFY = "logd verify --data DIR"


def effort(topic: Topic) -> int:
    return 20 + topic.settings.partitions


def examine(shard: Shard, topic: Topic, now: int) -> tuple[TopicSample, TopicHealth]:
    records = appended = written = size = 0
    earliest = LATEST
    for partition in shard.partitions(topic):
        appended += partition.end
        written += partition.start.position
        if partition.segments:
            records += partition.count_from(0)
            size += partition.size
            earliest = min(earliest, max(partition.start.arrival, partition.segments[0].opened))
    written += size
    append_rate = byte_rate = None
    if then := sample_before(shard, topic, now, MINUTE_MS):
        seconds = (now - then.time) / 1000
        append_rate, byte_rate = (appended - then.appended) / seconds, max(written - then.written, 0) / seconds
    health = TopicHealth(topic.name, topic.settings.partitions, records, size, appended, append_rate, byte_rate)
    sample = TopicSample(now, appended, written, size, earliest, append_rate)
    shard.monitor.topic(topic).latest = sample, health
    return sample, health


def recent(shard: Shard, topic: Topic, now: int, age: int) -> tuple[TopicSample, TopicHealth] | None:
    latest = shard.monitor.topic(topic).latest
    return latest if latest and 0 <= now - latest[0].time < age else None


def sample_before(shard: Shard, topic: Topic, now: int, window: int) -> TopicSample | None:
    """The latest sample that is as old as the window, or else the oldest, if that is enough to give a rate."""
    then = None
    for then in reversed(shard.monitor.topic(topic).samples):
        if now - then.time >= window:
            break
    return then if then and now - then.time >= 1000 else None


def findings(shard: Shard, health: TopicHealth, visible: set[str]) -> Iterator[Finding]:
    """`visible` has the groups that may be named."""
    topic = shard.state.topics[health.name]
    track, name = shard.monitor.topic(topic), topic.name
    if places := shard.monitor.damage(topic.id):
        yield Finding("attention", "damage", f"{name} is damaged: {lost(places, 'record')}", VERIFY, topic=name)
    if name == f"recovered-{topic.id}":
        message = f"{name} has records whose topic's name a repair could not find. Copy them there, and delete it"
        command = f"logd read {name} --json | logd append TOPIC --format envelope"
        yield Finding("attention", "recovered", message, command, topic=name)
    if track.failure:
        message = f"Retention cannot read {track.failure} of {name}, and deletes nothing there. Check the disk"
        yield Finding("attention", "sweeper", message, VERIFY, topic=name)
    for group in filter(visible.__contains__, track.holders):
        what = "unfinished jobs" if shard.state.groups[group].work else "replay"
        message = f"{name} ({format_size(health.size)}) is kept past its retention for the {what} of {group}"
        yield Finding("notice", "retention_held", message, f"logd group show {group}", group, name)


def lost(places: list[tuple[int, int, int]], noun: str) -> str:
    spans = [f"{number}:{first}" + (f" to {end - 1}" if end - first > 1 else "") for number, first, end in places]
    more = f" and {count_of(len(spans) - 3, 'more place')}" if len(spans) > 3 else ""
    count = count_of(sum(end - first for _, first, end in places), noun)
    return f"{count} cannot be read, at {', '.join(spans[:3])}{more}. Stop the broker to check every file"
