"""The users' programs, on the real async client."""

from contextlib import suppress
from itertools import count

import trio

import logd
from logd.client.run import Run
from segments.record import to_datetime

TOPICS = ["orders", "mail"]
STREAMS = {"books": ["orders"], "search": TOPICS}
CREWS = {"senders": "mail", "packers": "orders"}
KEYS = [b"ana", b"ben", b"cleo", b"dev", b"eva", b"finn"]
FIRST_TIME = 1_700_000_000_000


class _OneByOne:
    """As a loop over the consumer itself, which would look at the real clock. Each record comes in a list."""

    def __init__(self, consumer):
        self._next_run, self._run = consumer._runs(whole=False), Run([])

    def __aiter__(self):
        return self

    async def __anext__(self):
        while (record := self._run.take()) is None:
            self._run = await self._next_run()
        return [record]


class Programs:
    def __init__(self, world):
        self._world, self._random = world, world.random
        self._names, self._times = count(), count(FIRST_TIME)
        self._failing = self._random.choice([0.05, 0.3])
        self._pace = self._random.choice([0.08, 0.25])
        self._begun = set()
        self.latest = FIRST_TIME

    async def keep_running(self, role, program, *arguments):
        """One process after another. Each ends by itself, is asked to, or is killed."""
        world = self._world
        async with trio.open_nursery() as nursery:
            while True:
                name, scope, ended = f"{role}-{next(self._names)}", trio.CancelScope(), trio.Event()
                nursery.start_soon(self._live, name, scope, ended, program, arguments)
                with trio.move_on_after(self._random.expovariate(1 / 6)):
                    await ended.wait()
                if world.calm:
                    await ended.wait()
                elif not ended.is_set() and self._random.random() < 0.5:
                    world.happened("clients killed")
                    world.network.banned.add(name)
                    if sock := world.network.connections.get(name):
                        sock.peer.close()
                scope.cancel()
                await trio.sleep(self._random.choice([0.02, 0.3]))

    async def _live(self, name, scope, ended, program, arguments):
        with scope, suppress(logd.Error):
            async with logd.connect_async(name=name, timeout=self._random.choice([1, 4, 30])) as log:
                await program(log, name, *arguments)
        ended.set()

    async def append(self, log, name):
        """Several at once share a request. One that is in doubt is repeated if it has an id."""
        while True:
            async with trio.open_nursery() as nursery:
                topic = self._random.choice(TOPICS)
                for _ in range(self._random.choice([1, 1, 2, 5])):
                    nursery.start_soon(self._append_one, log, topic, self._id())
            await trio.sleep(self._random.expovariate(1 / self._pace))

    async def _append_one(self, log, topic, id):
        appends = self._world.model.appends
        for _ in range(2 if id else 1):
            time, fields = self._record(id)
            try:
                stored = await log.append(topic, **fields)
            except logd.Unavailable:
                continue
            except logd.Error:
                appends.refused(self._world.model.topics.get(topic), time, self._world.elapsed())
            else:
                appends.confirmed(time, (stored.partition, stored.offset))
            return

    async def produce(self, log, name):
        times, compression = [], self._random.choice([None, None, "lz4", "zstd"])
        async with log.producer(self._random.choice(TOPICS), compression=compression) as producer:
            for _ in range(8):
                for _ in range(self._random.randint(1, 8)):
                    time, fields = self._record(self._id())
                    self._world.model.appends.queued(time, times[-1] if times else None)
                    await producer.send(**fields)
                    times.append(time)
                for time in times[: producer.stored]:
                    self._world.model.appends.confirmed(time)
                await trio.sleep(self._random.expovariate(0.4 / self._pace))

    async def consume(self, log, name, group):
        world, whole = self._world, self._random.random() < 0.5
        try:
            async with log.consumer(STREAMS[group], group=group) as consumer:
                async for records in consumer.batches() if whole else _OneByOne(consumer):
                    if not world.calm:
                        await trio.sleep(self._random.choice([0, 0, 0.02, 0.4, 0.4, 1] if whole else [0, 0, 0.12]))
                    world.model.processed[name].update((each.timestamp, world.elapsed()) for each in records)
        except logd.RecordsGone:
            await log.seek(group, "available")

    async def work(self, log, name, group):
        await log.work(CREWS[group], group=group, handler=self._handle, concurrency=self._random.choice([1, 6, 12]))

    async def _handle(self, job):
        """Some jobs take longer each time, so that a worker which has lost one reports while the next runs it."""
        if not self._world.calm:
            slow, again = job.timestamp % 2, job.timestamp in self._begun
            self._begun.add(job.timestamp)
            await trio.sleep(self._random.choice(([0.7, 1.2] if again else [0.1, 0.3]) if slow else [0, 0, 0.03]))
            if self._random.random() < (0.6 if slow and not again else self._failing):
                reason = f"Failure {next(self._names)}."
                raise self._random.choice([logd.Retry(reason), logd.Retry(reason, after=0), logd.Reject(reason)])

    def _id(self):
        return f"#{self._random.randrange(60)}" if self._random.random() < 0.25 else None

    def _record(self, id):
        random, time = self._random, next(self._times)
        key = random.choice([*KEYS, None])
        value = None if key and random.random() < 0.1 else f"<{time}>".ljust(random.choice([0, 100, 700]), ".")
        terms = random.choice([{}] * 8 + [{"priority": "high"}, {"priority": "low"}, {"delay": 1}, {"expires": 1}])
        self.latest = time
        return time, {"value": value, "key": key, "id": id, "time": to_datetime(time), **terms}
