"""The sweeper: each second, it applies every topic's retention and keeps the gauges and the history up to date."""

from collections.abc import Callable

import trio

from logd.state import appends, capacity, retention
from logd.state.admission import tenants
from logd.state.admission.gauge import watch
from logd.state.generations import phases
from logd.state.health import groups, history, topics
from logd.state.health.monitor import SLICE
from logd.state.jobs import dead
from logd.state.model import Group, Topic
from logd.state.shard import Context, Shard, Slow, logger

SWEEP_SECONDS = 1.0
_LOOK = 5  # the effort of finding that there is nothing to do
_REST_SECONDS = 0.001  # a mere checkpoint would keep the interpreter from the thread that syncs


async def sweep(shard: Shard, clock: Callable[[], int], settle: Callable[[], None], layout: trio.Lock) -> None:
    """A survey finds positions in segments, so it holds `layout` to keep compaction from moving them."""
    while True:
        await trio.sleep(SWEEP_SECONDS)
        tenants.forget_idle(shard, clock())
        await _measure(shard, clock, settle)
        capacity.forget_producers(shard)
        pace = _Pace()
        async with layout:
            for topic in list(shard.state.topics.values()):
                if shard.state.topics.get(topic.name) is topic:
                    await _sweep(shard, topic, clock)
                    await pace.spend(_LOOK + topic.settings.partitions // 4)
            for group in list(shard.state.groups.values()):
                if group.settings.work:
                    await _sweep_dead(shard, group)
                    await pace.spend(_LOOK)
        settle()


async def _measure(shard: Shard, clock: Callable[[], int], settle: Callable[[], None]) -> None:
    shard.monitor.keep_only(shard.state)
    pace = _Pace()
    for group in list(shard.state.groups.values()):
        if shard.state.groups.get(group.name) is group:
            worked = watch(Context(shard, clock()), group)
            phases.forget_idle(shard, group, clock())
            if history.due(shard, shard.monitor.group(group).points, clock()):
                await _chart(shard, group, clock)
                worked = True
            settle()
            await pace.spend(groups.effort(shard, group) if worked else _LOOK)
    for topic in list(shard.state.topics.values()):
        alive = shard.state.topics.get(topic.name) is topic
        if alive and history.due(shard, shard.monitor.topic(topic).samples, clock()):
            history.note_topic(shard, topic, clock())
            await pace.spend(topics.effort(topic))


class _Pace:
    def __init__(self) -> None:
        self._spent = 0

    async def spend(self, effort: int) -> None:
        self._spent += effort
        if self._spent >= SLICE:
            self._spent = 0
            await trio.sleep(_REST_SECONDS)


async def _chart(shard: Shard, group: Group, clock: Callable[[], int]) -> None:
    context = Context(shard, 0)
    while shard.state.groups.get(group.name) is group:
        context.now = clock()
        try:
            history.note_group(context, group)
            return
        except Slow as slow:
            try:
                context.readings[slow.key] = await trio.to_thread.run_sync(slow.reading)
            except OSError:  # whoever needs the records reports a failing disk
                return


async def _sweep(shard: Shard, topic: Topic, clock: Callable[[], int]) -> None:
    appends.forget(shard, topic, clock())
    settings, track, now = topic.settings, shard.monitor.topic(topic), clock()
    failed: dict[int, OSError] = {}
    held = []
    if survey := retention.survey(shard, topic, now, failed):
        try:
            starts = await trio.to_thread.run_sync(survey)
        except OSError as error:
            logger.error('Retention cannot read topic "%s", and goes on with the others: %s', topic.name, error)
            track.failure = f"its files ({error.strerror})"
            return
        if shard.state.topics.get(topic.name) is topic and topic.settings == settings:
            unmoved = {partition for partition, start in starts.items() if start == partition.start}
            retention.trim(shard, topic, starts, clock())
            held = retention.holders(shard, topic, unmoved, now)
    track.holders = held
    track.failure = ", ".join(f"partition {number} ({each.strerror})" for number, each in list(failed.items())[:3])


async def _sweep_dead(shard: Shard, group: Group) -> None:
    track = shard.monitor.group(group)
    if (work := group.work) and (survey := dead.survey(shard, work)):
        try:
            starts = await trio.to_thread.run_sync(survey)
        except OSError as error:
            logger.error('Cannot read the dead letters of group "%s": %s', group.name, error)
            track.failure = f"its dead letters ({error.strerror})"
            return
        for partition, start in starts.items():
            if group.work is work and start != partition.start:
                shard.store.trim(partition, start)
    track.failure = ""
