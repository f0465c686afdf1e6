"""The server as it runs inside another program: no signals, no spinning, and a fair share of the GIL."""

import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

import trio

from logd.broker.broker import wall_clock
from logd.broker.sessions import drop_members
from logd.embedded.haste import Haste
from logd.server import open_server
from logd.state.shard import Shard
from segments.disk import Disk

NO_THREADS_AT_EXIT = (3, 12) <= sys.version_info < (3, 12, 3)


def serve(
    disk: Disk,
    listener: socket.socket,
    has_ended: Callable[[str], bool],
    started: Callable[[], None],
    stop: Future[None],
) -> None:
    """Recover the folder, and serve until `stop` is done."""

    async def run() -> None:
        token, stopping, haste = trio.lowlevel.current_trio_token(), trio.Event(), Haste()

        def on_stop(_: object) -> None:
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(stopping.set)

        stop.add_done_callback(on_stop)
        shard = Shard(disk)
        drop_members(shard, has_ended, wall_clock())
        async with trio.open_nursery() as nursery:
            nursery.start_soon(haste.run)
            if NO_THREADS_AT_EXIT:
                nursery.start_soon(_keep_threads)
            async with open_server(shard, [listener], guest=haste.needed):
                started()
                await stopping.wait()
            nursery.cancel_scope.cancel()

    trio.run(run)


async def _keep_threads() -> None:
    """What is stored at exit needs worker threads, and trio lets one go when it has been idle for ten seconds."""
    while True:
        all_started = threading.Event()
        with suppress(RuntimeError):
            for _ in range(4):
                trio.lowlevel.start_thread_soon(all_started.wait, lambda _: None)
        all_started.set()
        await trio.sleep(5)
