"""A member for other tests to kill and freeze. Its arguments are the broker, the database, and the kind of client."""

import asyncio
import sys
import time

import logd
from logd.client.database.connection import settled
from tests.database.books import clear, connect, consumer, write

_WORK_SECONDS = 0.001  # so that most blows land in the middle of a transaction


def blocking(url, address):
    db = connect(address)

    def on_replay(replay):
        clear(db, replay)
        db.execute("INSERT INTO clearings VALUES (1)")

    with logd.connect(url) as log, consumer(log, "t", "g", db, follow=True, on_replay=on_replay) as records:
        for record in records:
            write(db, record)
            time.sleep(_WORK_SECONDS)


async def asynchronous(url, address):
    if address.endswith(".db"):
        db = connect(address)
    else:
        import psycopg

        db = await psycopg.AsyncConnection.connect(address)

    async def on_replay(replay):
        await settled(clear(db, replay))
        await settled(db.execute("INSERT INTO clearings VALUES (1)"))

    async with logd.connect_async(url) as log, consumer(log, "t", "g", db, follow=True, on_replay=on_replay) as records:
        async for record in records:
            await settled(write(db, record))
            await asyncio.sleep(_WORK_SECONDS)


if __name__ == "__main__":
    url, address, kind = sys.argv[1:]
    blocking(url, address) if kind == "blocking" else asyncio.run(asynchronous(url, address))
