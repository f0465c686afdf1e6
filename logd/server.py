"""`logd serve`: open the data folder, listen, and run until told to stop."""

import logging
import resource
import signal
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import trio

from logd.broker.broker import Broker, wall_clock
from logd.broker.network import Network, listen
from logd.broker.shared import SharedDisk
from logd.native.conversation import NativeConversation
from logd.protocol.addresses import Address
from logd.protocol.units import count_of
from logd.state.shard import Shard
from segments.errors import as_error

logger = logging.getLogger("logd.server")


def serve(data: Path, address: Address, **options: Any) -> None:
    """Run a broker until SIGTERM or SIGINT. Whatever else stops it is raised as one `Error`."""
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        with closing(SharedDisk(data)) as disk:
            trio.run(_serve, disk, address, options)
    except Exception as error:
        if known := as_error(error, data):
            raise known from None
        raise


@asynccontextmanager
async def open_server(
    shard: Shard,
    listeners: Sequence[socket.socket],
    clock: Callable[[], int] = wall_clock,
    guest: Callable[[], None] | None = None,
) -> AsyncIterator[Broker]:
    """A broker that serves on listening sockets for as long as the block lasts. `guest` is as for `Network`.

    Leaving normally ends with a checkpoint; an error or a cancellation is like a crash.
    """
    with closing(shard.store):
        async with trio.open_nursery() as behind:
            broker = Broker(shard, behind, clock)
            async with trio.open_nursery() as serving:
                network = Network(broker, guest)
                for listener in listeners:
                    network.serve(listener, partial(NativeConversation, broker))
                serving.start_soon(network.run)
                yield broker
                await network.take_leave()
                serving.cancel_scope.cancel()
            await broker.keeper.catch_up(checkpoint=True)
            behind.cancel_scope.cancel()


async def _serve(disk: SharedDisk, address: Address, options: dict[str, Any]) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals, listen(address) as listener:
        listeners = [listener, *_share(disk)]
        shard = Shard(disk, **options)
        if shard.store.recovered_frames:
            logger.info("Recovered %s from the journal.", count_of(shard.store.recovered_frames, "commit"))
        async with open_server(shard, listeners):
            topics, groups = count_of(len(shard.state.topics), "topic"), count_of(len(shard.state.groups), "group")
            bound = Address(*listener.getsockname()[:2])
            logger.info("Listening on logd://%s with %s and %s in %s.", bound, topics, groups, disk.root)
            logger.info("Stopping on %s.", signal.Signals(await anext(signals)).name)
    logger.info("Stopped. Everything is on disk.")


def _share(disk: SharedDisk) -> list[socket.socket]:
    """Some file systems have no sockets, and TCP does without."""
    disk.lock()
    try:
        return [disk.listen()]
    except OSError as error:
        logger.warning("file: URLs cannot reach this broker, since %s takes no socket: %s", disk.root, error)
        return []
