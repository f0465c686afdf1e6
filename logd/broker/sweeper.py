"""The sweeper: each second, it applies every topic's retention and reads every group's gauge."""

from collections.abc import Callable

import trio

from logd.state import appends, retention
from logd.state.admission import tenants
from logd.state.admission.gauge import watch
from logd.state.generations import phases
from logd.state.jobs import dead
from logd.state.model import Group, Topic
from logd.state.shard import Context, Shard, logger

SWEEP_SECONDS = 1.0


async def sweep(shard: Shard, clock: Callable[[], int], settle: Callable[[], None], layout: trio.Lock) -> None:
    """A survey finds positions in segments, so it holds `layout` to keep compaction from moving them."""
    while True:
        await trio.sleep(SWEEP_SECONDS)
        tenants.forget_idle(shard, clock())
        for name in list(shard.state.groups):
            if group := shard.state.groups.get(name):
                watch(Context(shard, clock()), group)
                phases.forget_idle(shard, group, clock())
                settle()
            await trio.lowlevel.checkpoint()
        async with layout:
            for topic in list(shard.state.topics.values()):
                if shard.state.topics.get(topic.name) is topic:
                    await _sweep(shard, topic, clock)
            for group in list(shard.state.groups.values()):
                await _sweep_dead(shard, group)
        settle()


async def _sweep(shard: Shard, topic: Topic, clock: Callable[[], int]) -> None:
    appends.forget(shard, topic, clock())
    settings = topic.settings
    if survey := retention.survey(shard, topic, clock()):
        try:
            starts = await trio.to_thread.run_sync(survey)
        except OSError as error:
            logger.error('Retention cannot read topic "%s", and goes on with the others: %s', topic.name, error)
            return
        if shard.state.topics.get(topic.name) is topic and topic.settings == settings:
            retention.trim(shard, topic, starts, clock())


async def _sweep_dead(shard: Shard, group: Group) -> None:
    if (work := group.work) and (survey := dead.survey(shard, work)):
        try:
            starts = await trio.to_thread.run_sync(survey)
        except OSError as error:
            logger.error('Cannot read the dead letters of group "%s": %s', group.name, error)
            return
        for partition, start in starts.items():
            if group.work is work and start != partition.start:
                shard.store.trim(partition, start)
