"""Trio as a `Loop`. Its tasks are system tasks, so that they go on while a cancelled program cleans up."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from typing import Any

import trio

from logd.client.drivers.loops import Spawn
from logd.client.session import Pending


class TrioLoop:
    def watch(self, descriptor: int, writing: bool, callback: Callable[[], None]) -> Callable[[], object]:
        scope = trio.CancelScope()
        wait = trio.lowlevel.wait_writable if writing else trio.lowlevel.wait_readable

        async def watching() -> None:
            with scope:
                while not scope.cancel_called:
                    await wait(descriptor)
                    if not scope.cancel_called:
                        callback()

        trio.lowlevel.spawn_system_task(watching)
        return scope.cancel

    def later(self, seconds: float, callback: Callable[[], None]) -> Callable[[], object]:
        scope = trio.CancelScope()

        async def sleeping() -> None:
            with scope:
                await trio.sleep(seconds)
                if not scope.cancel_called:
                    callback()

        trio.lowlevel.spawn_system_task(sleeping)
        return scope.cancel

    def wait(self, pending: Pending[Any]) -> Awaitable[object]:
        event = trio.Event()
        pending.callbacks.append(lambda _: event.set())
        return event.wait()

    def pause(self) -> Awaitable[object]:
        return trio.lowlevel.checkpoint()

    def shielded(self) -> AbstractContextManager[object]:
        return trio.CancelScope(shield=True)

    @asynccontextmanager
    async def tasks(self) -> AsyncIterator[Spawn]:
        def spawn(function: Callable[[], Awaitable[None]]) -> Callable[[], object]:
            async def running() -> None:
                with scope:
                    await function()

            scope = trio.CancelScope()
            nursery.start_soon(running)
            return scope.cancel

        failure = None
        async with trio.open_nursery() as nursery:
            try:
                yield spawn
            except Exception as error:  # raised below, outside an exception group
                failure = error
            nursery.cancel_scope.cancel()
        if failure:
            raise failure

    def ends_task(self, error: BaseException) -> bool:
        return isinstance(error, KeyboardInterrupt | GeneratorExit) or trio.current_effective_deadline() == -math.inf
