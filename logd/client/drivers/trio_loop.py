"""Trio as a `Loop`. Its tasks are system tasks, so that they go on while a cancelled program cleans up."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any

import trio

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
