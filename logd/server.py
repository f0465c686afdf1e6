"""`logd serve`: open the data folder, listen, and run until told to stop."""

import logging
import resource
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import trio

from logd.broker.broker import Broker, wall_clock
from logd.broker.network import Network, listen
from logd.native.conversation import NativeConversation
from logd.protocol.addresses import Address
from logd.protocol.errors import Error
from logd.protocol.units import count_of
from logd.state.shard import Shard
from segments.disk import Disk

logger = logging.getLogger("logd.server")


def serve(data: Path, address: Address, **options: Any) -> None:
    """Run a broker until SIGTERM or SIGINT. Whatever else stops it is raised as one `Error`."""
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        trio.run(_serve, Disk(data), address, options)
    except* (Error, OSError) as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, OSError):
            error = Error(f"Cannot use the data folder {data}: {error.strerror}. Fix that, or choose another.")
        raise error from None


@asynccontextmanager
async def open_server(
    shard: Shard, listener: socket.socket, clock: Callable[[], int] = wall_clock
) -> AsyncIterator[Broker]:
    """A broker that serves on a listening socket for as long as the block lasts.

    Leaving normally ends with a checkpoint; an error or a cancellation is like a crash.
    """
    with closing(shard.store):
        async with trio.open_nursery() as behind:
            broker = Broker(shard, behind, clock)
            async with trio.open_nursery() as serving:
                network = Network(broker)
                network.serve(listener, partial(NativeConversation, broker))
                serving.start_soon(network.run)
                yield broker
                await broker.commits.durable()
                serving.cancel_scope.cancel()
            await broker.keeper.catch_up(checkpoint=True)
            behind.cancel_scope.cancel()


async def _serve(disk: Disk, address: Address, options: dict[str, Any]) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals, listen(address) as listener:
        shard = Shard(disk, **options)
        if shard.store.recovered_frames:
            logger.info("Recovered %s from the journal.", count_of(shard.store.recovered_frames, "commit"))
        async with open_server(shard, listener):
            topics, groups = count_of(len(shard.state.topics), "topic"), count_of(len(shard.state.groups), "group")
            bound = Address(*listener.getsockname()[:2])
            logger.info("Listening on logd://%s with %s and %s in %s.", bound, topics, groups, disk.root)
            logger.info("Stopping on %s.", signal.Signals(await anext(signals)).name)
    logger.info("Stopped. Everything is on disk.")
