"""Through logd's async client, under asyncio or trio."""

import random
from contextlib import suppress

import anyio

import logd
from tests.faults.processes.clients.blocking import PASSING, TIMEOUT
from tests.faults.processes.history import Acked
from tests.faults.processes.workload import JOBS, ONCE, RECORDS, STREAM, WORK, Member, Writer, dawdle, value_of


def _forever(url, *actions):
    async def repeat(action, log):
        while True:
            with suppress(*PASSING):
                await action(log)
            await anyio.sleep(0.02)

    async def main():
        while True:
            with suppress(*PASSING):
                async with logd.connect_async(url, timeout=TIMEOUT) as log, anyio.create_task_group() as tasks:
                    for action in actions:
                        tasks.start_soon(repeat, action, log)

    anyio.run(main, backend=random.choice(["asyncio", "trio"]))


def produce(url):
    _forever(url, lambda log: _insist(log, JOBS), *[lambda log: _insist(log, RECORDS)] * 2, _send)


async def _insist(log, topic):
    """Repeat each append with its id until it is acknowledged, after a timeout or a cancellation."""
    writer = Writer("id")
    for _ in range(20):
        name, stored = writer.next(), None
        while not stored:
            with suppress(*PASSING), anyio.move_on_after(random.choice([0.002, 0.1, 9, 9])):
                stored = await log.append(
                    topic, value_of(name), key=writer.id, id=name, timeout=random.choice([0.1, 1])
                )
                Acked(name, (topic, stored.partition, stored.offset)).write()
            await anyio.sleep(0.03)


async def _send(log):
    writer = Writer("async-producer")
    async with log.producer(RECORDS) as out:
        for _ in range(5):
            names = [writer.next() for _ in range(8)]
            for name in names:
                await out.send(value_of(name), key=name)
            await out.flush()
            for name in names:
                Acked(name).write()
            await anyio.sleep(0.1)


def stream(url):
    _forever(url, lambda log: _consume(log, STREAM))


def once(url):
    _forever(url, lambda log: _consume(log, ONCE))


async def _consume(log, group):
    member, limit = Member("async", group), random.randrange(2000)
    async with log.consumer(group.topic, group=group.group, delivery=group.kind, limit=limit) as records:
        async for batch in records.batches():
            await anyio.sleep(dawdle(0.005))
            for record in batch:
                member.took(record)


def work(url):
    async def shift(log):
        async def handle(job):
            await anyio.sleep(dawdle(0.01))
            member.ran(job)

        member = Member("async", WORK)
        await log.work(JOBS, group=WORK.group, handler=handle, concurrency=3)

    _forever(url, shift)
