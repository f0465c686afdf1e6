"""Whoever runs the log: settings, seeks, replays, dead letters, erasures, deletions and backups."""

from contextlib import suppress

import trio

import logd
from segments.record import to_datetime
from tests.faults.simulation.model.promises import Promise, require
from tests.faults.simulation.programs import CREWS, FIRST_TIME, KEYS, STREAMS, TOPICS

IDLE = "archive"  # a stream group that never has members


class Operator:
    def __init__(self, world, programs, groups):
        self._world, self._random, self._programs, self._groups = world, world.random, programs, groups
        weights = {
            self._look: 2,
            self._read: 2,
            self._set: 1,
            self._seek: 2,
            self._replay: 3,
            self._replay_for_nobody: 1,
            self._cancel: 1,
            self._end_letters: 1.5,
            self._erase: 1.5,
            self._delete_topic: 0.3,
            self._delete_group: 1,
            world.backups.make: 1,
        }
        self._actions = list(weights)
        self._weights = [weight * self._random.choice([0.1, 1, 2]) for weight in weights.values()]

    async def run(self, log, name):
        while True:
            await trio.sleep(self._random.expovariate(1 / 0.25))
            with suppress(logd.Error):
                await self._random.choices(self._actions, self._weights)[0](log)

    async def watch(self, log, name):
        """What a stale report has changed shows only until the next one."""
        seen = 0
        while True:
            await trio.sleep(0.1)
            if seen != (seen := self._world.counts["reports on another's job"]):
                await log.groups()

    async def set_up(self, log, name):
        for topic in TOPICS:
            await self._create_topic(log, topic)
        for group in self._groups:
            await self._create_group(log, group)

    async def inspect(self, log, name):
        await self._look(log)
        for group in self._groups:
            if group in CREWS:
                await log.dead_letters(group)

    async def _create_topic(self, log, topic):
        choice = self._random.choice
        shape = {"partitions": choice([1, 2, 3]), "segment_size": choice([1000, 4000, 100_000])}
        compaction = {"compact": self._random.random() < 0.35, "tombstone_retention": choice([0, 2])}
        await log.create_topic(topic, **shape, **compaction, **self._limits())

    async def _create_group(self, log, group):
        choice = self._random.choice
        limits = {"max_backlog": choice([None, None, 8]), "when_full": choice(["reject", "wait"])}
        if group == IDLE:
            await log.create_group(group, topic=TOPICS)
        elif group in STREAMS:
            await log.create_group(group, topic=STREAMS[group], **limits)
        else:
            settings = {"attempts": choice([2, 4, 8]), "backoff": choice([0.01, 0.3]), "timeout": choice([1, 60])}
            await log.create_group(group, topic=CREWS[group], work=True, **settings, **limits)

    def _limits(self):
        choice = self._random.choice
        return {"retention": choice([None, None, 1, 8]), "retention_size": choice([None, None, None, 2000, 10_000])}

    def _time(self):
        return to_datetime(self._random.randint(FIRST_TIME, self._programs.latest + 1))

    async def _look(self, log):
        await log.topics()
        await log.groups()

    async def _read(self, log):
        start = self._random.choice(["start", -5, self._time()])
        async with log.read(self._random.choice(TOPICS), start=start) as reader:
            async for _ in reader.batches():
                pass

    async def _set(self, log):
        info = await log.topic(self._random.choice(TOPICS))
        more = {"partitions": info.settings.partitions + 1}
        await log.set_topic(info.name, **self._random.choice([self._limits(), more, {"compact": True}]))

    async def _seek(self, log):
        to = self._random.choice(["start", "end", -3, self._time()])
        await log.seek(self._random.choice(self._groups), to)

    async def _replay(self, log):
        first, last = sorted([self._time(), self._time()])
        await log.replay(self._random.choice(self._groups), *self._random.choice([["start"], [first], [first, last]]))

    async def _replay_for_nobody(self, log):
        """Such a replay lasts, and so meets retention."""
        await self._create_group(log, IDLE)
        await log.seek(IDLE, "end")
        await log.replay(IDLE, "start")

    async def _cancel(self, log):
        for info in await log.groups():
            if info.replay:
                await log.cancel_replay(info.name)

    async def _end_letters(self, log):
        group = self._random.choice([each for each in self._groups if each in CREWS])
        await log.dead_letters(group)
        which = self._random.choice([{"all": True}, {"key": self._random.choice(KEYS)}])
        await self._random.choice([log.retry_dead, log.retry_dead, log.drop_dead])(group, **which)

    async def _erase(self, log):
        topic = self._random.choice(TOPICS)
        await log.erase(topic, self._random.sample(KEYS, self._random.randint(1, 2)))
        left = self._world.host.holds(self._world.model.erasures.values.pop(topic, []))
        require(not left, Promise.ERASED, "These are still on the disk: {}", left)

    async def _delete_topic(self, log):
        topic = self._random.choice(TOPICS)
        async with log.read(topic):  # the model learns its id, and so can tell it from its next namesake
            await log.delete_topic(topic)
        await self._create_topic(log, topic)

    async def _delete_group(self, log):
        for info in await log.groups():
            if not info.members:
                await log.delete_group(info.name)
                await self._create_group(log, info.name)
