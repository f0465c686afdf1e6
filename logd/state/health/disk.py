"""When the disk will be full, and what holds its space."""

import math
from collections.abc import Iterator

from logd.protocol.health import DiskHealth, Finding, TopicHealth
from logd.protocol.units import format_duration, format_size
from logd.protocol.verdicts import roughly
from logd.state.health.topics import MINUTE_MS, sample_before
from logd.state.shard import Shard

_DAY = 86_400
_SHORTEST_MS = 30_000  # of watching, before growth is taken for a trend
_NAMED = 3


def examine(shard: Shard, topics: list[TopicHealth], now: int) -> DiskHealth:
    used, room = sum(each.size for each in topics) + sum(_dead_letters(shard).values()), max(shard.room, 0)
    growing = [growth for each in topics if (growth := _growth(shard, each, now))]
    return DiskHealth(used, room, _time_to_fill(room, growing) if room else 0.0)


def findings(shard: Shard, disk: DiskHealth, topics: list[TopicHealth]) -> Iterator[Finding]:
    if disk.full_seconds is None or disk.full_seconds > 7 * _DAY:
        return
    holders = [(each.size, _topic(shard, each), f"logd topic set {each.name} --retention-size SIZE") for each in topics]
    for name, size in _dead_letters(shard).items():
        holders.append((size, f"the dead letters of {name} ({format_size(size)})", f"logd dead list --group {name}"))
    largest = sorted((each for each in holders if each[0]), reverse=True)[:_NAMED]
    space = f". logd holds {format_size(disk.used)}: {', '.join(each[1] for each in largest)}" if largest else ""
    command = largest[0][2] if largest else "df -h"
    if disk.room:
        message = f"The disk will be full in {roughly(disk.full_seconds)}, with {format_size(disk.room)} left{space}"
        yield Finding("attention" if disk.full_seconds <= _DAY else "notice", "disk_filling", message, command)
    else:
        yield full(space, command)


def full(space: str = "", command: str = "logd topic list") -> Finding:
    return Finding("attention", "disk_full", f"The disk is full, so appends are refused{space}", command)


def _topic(shard: Shard, health: TopicHealth) -> str:
    topic = shard.state.topics[health.name]
    age, size = topic.settings.retention_ms, topic.settings.retention_size
    kept = f"kept for {format_duration(age)}" if age else f"kept up to {format_size(size)}" if size else "kept forever"
    if holders := shard.monitor.topic(topic).holders:
        kept = f"held past its retention by {', '.join(holders[:_NAMED])}"
    return f"{topic.name} ({format_size(health.size)}, {kept})"


def _dead_letters(shard: Shard) -> dict[str, int]:
    """Their size, by group."""
    logs = {name: shard.store.topics.get(each.work.id, {}) for name, each in shard.state.groups.items() if each.work}
    return {name: sum(each.size for each in partitions.values()) for name, partitions in logs.items()}


def _growth(shard: Shard, health: TopicHealth, now: int) -> tuple[float, float] | None:
    """For how many seconds a topic will grow before retention stops it, and by how many bytes in each.

    The lower of two rates counts, so that neither a burst that is over nor one that has just begun is a trend.
    """
    topic = shard.state.topics[health.name]
    near, far = (sample_before(shard, topic, now, window) for window in (MINUTE_MS, 10 * MINUTE_MS))
    if not near or not far or now - far.time < _SHORTEST_MS:
        return None
    rate = min((health.size - then.size) * 1000 / (now - then.time) for then in (near, far))
    if rate <= 0:
        return None
    age, size = topic.settings.retention_ms, topic.settings.retention_size
    ceiling = min(size or math.inf, (health.byte_rate or rate) * age / 1000 if age else math.inf)
    return math.inf if shard.monitor.topic(topic).holders else max(ceiling - health.size, 0) / rate, rate


def _time_to_fill(room: float, growing: list[tuple[float, float]]) -> float | None:
    total = sum(rate for _, rate in growing)
    for seconds, rate in sorted(growing):
        if total * seconds >= room:
            return room / total
        room, total = room - rate * seconds, total - rate
    return None
