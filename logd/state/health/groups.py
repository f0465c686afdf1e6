"""A group's figures, without the cost of describing each of its partitions."""

import math

from msgspec.structs import replace

from logd.protocol.health import Finding, GroupHealth
from logd.protocol.results import ReplayInfo
from logd.protocol.verdicts import Standing
from logd.state.admission.gauge import Gauge, gauge_of
from logd.state.groups import describe_replay
from logd.state.health import topics
from logd.state.health.findings import Case
from logd.state.health.monitor import STEP_MS
from logd.state.jobs.queues import describe_jobs
from logd.state.model import Group, Topic
from logd.state.shard import Context, Shard
from segments.span import LATEST

_READS = 2000  # of batches, to learn their ages, shared among the groups
_FEWEST_READS, _MOST_READS = 8, 64  # for one


def effort(shard: Shard, group: Group) -> int:
    if group.work:
        return 100 + len(group.work.tries) + (len(queue.durations) if (queue := shard.queues.get(group.name)) else 0)
    return 100 + sum(map(len, group.progress.values()))


def examine(context: Context, group: Group) -> tuple[GroupHealth, list[Finding]]:
    """May raise Slow."""
    shard, now, gauge = context.shard, context.now, gauge_of(context, group)
    reads = min(max(_READS // len(shard.state.groups), _FEWEST_READS), _MOST_READS)
    pressure = gauge.describe(context, True, reads)
    poison = {place: each for place in sorted(group.poison) if (each := group.poison_in(*place))}
    standing = Standing(
        group.name,
        group.settings.work,
        pressure,
        len(group.members),
        sum(map(len, group.progress.values())),
        group.replay is not None,
        [(number, each.offset) for (_, number), each in poison.items()],
    )
    left, topic = _next_overtaking(shard, gauge, now)
    health = GroupHealth(
        group.name,
        group.settings.work,
        group.topics,
        standing.members,
        standing.condition,
        standing.verdict,
        pressure,
        describe_jobs(gauge.queue, now) if gauge.queue else None,
        _replay(group),
        len(poison),
        gauge.backlog.gone(),
        None if left == math.inf else left,
    )
    findings = list(Case(shard, gauge, health, poison, topic, now).findings())
    health = replace(health, attention=any(each.level == "attention" for each in findings))
    shard.monitor.group(group).latest = now, health, findings
    return health, findings


def recent(shard: Shard, group: Group, now: int, age: int) -> tuple[GroupHealth, list[Finding]] | None:
    latest = shard.monitor.group(group).latest
    return latest[1:] if latest and 0 <= now - latest[0] < age else None


def _replay(group: Group) -> ReplayInfo | None:
    if not group.replay:
        return None
    windows = [window for places in group.progress.values() for each in places if (window := each.next_window)]
    left = len(group.work.replaying) if group.work else sum(each.until - each.offset for each in windows)
    return describe_replay(group.replay, left)


def _next_overtaking(shard: Shard, gauge: Gauge, now: int) -> tuple[float, str]:
    """In how many seconds, and in which topic. Retention waits for jobs."""
    waiting = {} if gauge.queue else {name: since for name, since in gauge.oldest.items() if since != LATEST}
    ends = [(_kept_for(shard, shard.state.topics[name], since, now), name) for name, since in waiting.items()]
    return min(ends, default=(math.inf, ""))


def _kept_for(shard: Shard, topic: Topic, arrival: int, now: int) -> float:
    settings, seconds = topic.settings, math.inf
    if settings.retention_ms is not None:
        seconds = (arrival + settings.retention_ms - now) / 1000
    if settings.retention_size is not None:
        sample, health = topics.recent(shard, topic, now, STEP_MS) or topics.examine(shard, topic, now)
        if health.byte_rate:  # the topic fills, and then older records go at about the pace at which they came
            filling = max(settings.retention_size - health.size, 0) / health.byte_rate
            seconds = min(seconds, filling + max(arrival - sample.earliest, 0) / 1000)
    return max(seconds, 0.0)
