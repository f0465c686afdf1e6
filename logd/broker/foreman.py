"""The foreman: it does for work groups what no request does, such as letting a job fall due."""

from collections.abc import Callable

import trio

from logd.state.jobs.queue import Queue
from logd.state.jobs.queues import queue_of
from logd.state.shard import Context, Shard, Slow, logger

_LONGEST_REST_MS = 50
_IDLE_REST_MS = 200


async def oversee(shard: Shard, clock: Callable[[], int], settle: Callable[[], None]) -> None:
    while True:
        rest = _IDLE_REST_MS
        for group in list(shard.state.groups.values()):
            if group.work:
                context = Context(shard, clock())
                queue = queue_of(context, group)
                if queue.window.curbed or queue.next_time() <= context.now:
                    shard.changed.add(("group", group.name))
                try:
                    await _tend(queue, context)
                except OSError as error:
                    logger.error('Cannot read the jobs of group "%s": %s', group.name, error)
                    await trio.sleep(1)
                settle()
                rest = min(rest, _LONGEST_REST_MS, 0 if queue.window.curbed else queue.next_time() - clock())
        await trio.sleep(max(rest, 1) / 1000)


async def _tend(queue: Queue, context: Context) -> None:
    while context.shard.queues.get(queue.ledger.group.name) is queue:
        try:
            queue.tend(context, True)
            return
        except Slow as slow:
            context.readings[slow.key] = await trio.to_thread.run_sync(slow.reading)
