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
        now = clock()
        wake = now + (_LONGEST_REST_MS if shard.queues else _IDLE_REST_MS)
        for group in [each for each in shard.state.groups.values() if each.work]:
            if not group.work:
                continue
            queue = shard.queues.get(group.name) or queue_of(Context(shard, clock()), group)
            due, intake = 0 if queue.window.curbed else queue.next_time(), queue.intake
            if due <= now or intake.behind or intake.expiring or group.work.tries:
                await _visit(queue, Context(shard, clock()))
                settle()
                due = 0 if queue.window.curbed else queue.next_time()
            wake = min(wake, due)
        await trio.sleep(min(max(wake - clock(), 1), _IDLE_REST_MS) / 1000)


async def _visit(queue: Queue, context: Context) -> None:
    name = queue.ledger.group.name
    if queue.window.curbed or queue.next_time() <= context.now:
        context.shard.changed.add(("group", name))
    try:
        await _tend(queue, context)
    except OSError as error:
        logger.error('Cannot read the jobs of group "%s": %s', name, error)
        await trio.sleep(1)


async def _tend(queue: Queue, context: Context) -> None:
    while context.shard.queues.get(queue.ledger.group.name) is queue:
        try:
            queue.tend(context, True)
            return
        except Slow as slow:
            context.readings[slow.key] = await trio.to_thread.run_sync(slow.reading)
