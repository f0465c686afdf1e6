"""A group of asyncio tasks, for `Loop.tasks`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from logd.client.drivers.loops import Cancel, Spawn


@asynccontextmanager
async def tasks() -> AsyncIterator[Spawn]:
    running: set[asyncio.Task[None]] = set()

    def spawn(function: Callable[[], Coroutine[Any, Any, None]]) -> Cancel:
        running.add(task := asyncio.create_task(function()))
        task.add_done_callback(running.discard)
        return task.cancel

    try:
        yield spawn
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def ends_task(error: BaseException) -> bool:
    task = asyncio.current_task()
    return isinstance(error, KeyboardInterrupt | GeneratorExit) or bool(task and task.cancelling())
