"""The async client has the same effect, with blocking connections and with psycopg's async one."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from functools import wraps

import psycopg
import pytest

import logd
from logd.client.database.connection import settled
from tests.database.books import at, clear, connect, consumer, fill, in_transaction, write
from tests.event_loops import Asyncio, Trio
from tests.processes import until

ALL = list(range(60))


@asynccontextmanager
async def blocking(address):
    with closing(connect(address)) as db:
        yield db


@asynccontextmanager
async def awaiting(address):
    async with await psycopg.AsyncConnection.connect(address, autocommit=True) as db:
        yield db


def in_every_setting(test):
    """The test takes `loop`, `books`, and `open`, which connects to them."""
    settings = [
        pytest.param(Trio(), "sqlite", blocking, id="trio-sqlite"),
        pytest.param(Asyncio(), "sqlite", blocking, id="asyncio-sqlite"),
        pytest.param(Trio(), "postgres", blocking, id="trio-postgres", marks=pytest.mark.peers),
        pytest.param(Asyncio(), "postgres", blocking, id="asyncio-postgres", marks=pytest.mark.peers),
        pytest.param(Asyncio(), "postgres", awaiting, id="asyncio-async-postgres", marks=pytest.mark.peers),
    ]

    @pytest.mark.parametrize(("loop", "books", "open"), settings, indirect=["books"])
    @wraps(test)
    def run(**fixtures):
        fixtures["loop"].run(lambda: test(**fixtures))

    return run


@pytest.fixture
def url(shared_broker):
    return shared_broker.url


async def consume(log, topic, group, db, **options):
    async with consumer(log, topic, group, db, **options) as records:
        async for batch in records.batches():
            for record in batch:
                await settled(write(db, record))


@in_every_setting
async def test_a_replay_clears_with_a_plain_or_an_async_function(loop, books, open, url, log, topic, group):
    fill(log, topic, ALL, partitions=3)
    async with logd.connect_async(url) as log, open(books.address) as db:

        async def clear_later(replay):
            assert (await log.group(group)).replay
            await settled(clear(db, replay))

        await consume(log, topic, group, db)
        await log.replay(group, at(10), at(20))
        await consume(log, topic, group, db)
        await log.replay(group, at(50))
        await consume(log, topic, group, db, on_replay=clear_later)
    assert (books.numbers(), books.replayed()) == (ALL, ALL[10:20] + ALL[50:])


@in_every_setting
async def test_a_break_an_exception_and_a_cancellation_leave_no_half_record(loop, books, open, url, log, topic, group):
    fill(log, topic, ALL)
    ends = {10: "break", 20: "raise", 30: "cancel"}
    async with logd.connect_async(url) as log, open(books.address) as db, consumer(log, topic, group, db) as records:
        for _ in range(4):
            with suppress(ValueError):
                async with loop.cancellable() as cancel:
                    async for record in records:
                        await settled(write(db, record))
                        end = ends.pop(record.json(), None)
                        if end == "break":
                            break
                        if end == "raise":
                            raise ValueError
                        if end == "cancel":
                            cancel()
                            await loop.forever()
    assert books.numbers() == ALL and not ends


@pytest.mark.parametrize("where", ["in the loop", "between records"])
@in_every_setting
async def test_cancelling_the_whole_block_rolls_back(loop, books, open, where, url, log, topic, group):
    fill(log, topic, ALL)
    async with logd.connect_async(url) as log, open(books.address) as db:
        async with loop.cancellable() as cancel, consumer(log, topic, group, db, follow=True) as records:
            async for record in records:
                await settled(write(db, record))
                if record.json() == 20:
                    cancel()
                    if where == "in the loop":
                        await loop.forever()
        assert not in_transaction(db) and not (await log.group(group)).members
        await consume(log, topic, group, db)
    assert books.numbers() == ALL


@in_every_setting
async def test_members_in_one_event_loop_never_block_it_for_each_other(loop, books, open, url, log, topic, group):
    fill(log, topic, ALL, partitions=4)
    members, replays = [], []

    async def member():
        async with logd.connect_async(url) as log, open(books.address) as db:

            async def clear_slowly(replay):
                replays.append(replay)
                await settled(clear(db, replay))
                await log.groups()

            async with consumer(log, topic, group, db, follow=True, on_replay=clear_slowly) as records:
                members.append(records)
                async for record in records:
                    await settled(write(db, record))
                    await log.topic(topic)

    def direct():
        try:
            until(lambda: len(members) == 2 and books.numbers() == ALL)
            log.replay(group, 0)
            until(lambda: log.group(group).replay is None)
        except AssertionError as error:
            replays.append(error)

    async def director():
        await loop.in_thread(direct)
        for records in members:
            records.stop()

    await loop.gather(member(), member(), director())
    assert len(replays) == 1 and books.numbers() == books.replayed() == ALL


@pytest.mark.peers
def test_an_async_connection_is_refused_where_nothing_can_await_it(url, log, topic, group, postgres):
    db = asyncio.run(psycopg.AsyncConnection.connect(postgres.address))

    async def under_trio():
        async with logd.connect_async(url) as log:
            consumer(log, topic, group, db)

    for attempt in lambda: consumer(log, topic, group, db), lambda: Trio().run(under_trio):
        with pytest.raises(logd.Invalid, match="under asyncio"):
            attempt()
    asyncio.run(db.close())
