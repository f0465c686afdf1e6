"""One async test, run under trio, asyncio and uvloop."""

import asyncio
from contextlib import asynccontextmanager, suppress
from functools import wraps

import pytest
import trio
import uvloop


class Trio:
    in_thread = staticmethod(trio.to_thread.run_sync)

    def run(self, main):
        trio.run(main)

    async def gather(self, *coroutines):
        results = [None] * len(coroutines)

        async def keep(index):
            results[index] = await coroutines[index]

        async with trio.open_nursery() as nursery:
            for index in range(len(coroutines)):
                nursery.start_soon(keep, index)
        return results

    @asynccontextmanager
    async def cancellable(self):
        """Gives a function that cancels the block."""
        with trio.CancelScope() as scope:
            yield scope.cancel

    async def forever(self):
        await trio.sleep_forever()


class Asyncio:
    in_thread = staticmethod(asyncio.to_thread)
    gather = staticmethod(asyncio.gather)

    def run(self, main):
        asyncio.run(main())

    @asynccontextmanager
    async def cancellable(self):
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as timeout:
                yield lambda: timeout.reschedule(0)

    async def forever(self):
        await asyncio.Event().wait()


class Uvloop(Asyncio):
    def run(self, main):
        uvloop.run(main())


def under_each_loop(test):
    """The test takes `loop`, for the few things that the two libraries spell differently."""

    @pytest.mark.parametrize("loop", [Trio(), Asyncio(), Uvloop()], ids=["trio", "asyncio", "uvloop"])
    @wraps(test)
    def run(**fixtures):
        fixtures["loop"].run(lambda: test(**fixtures))

    return run
