"""`logd serve`: open the data folder, listen, and run until told to stop."""

import logging
import resource
import signal
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import trio

from logd.broker.broker import Broker, wall_clock
from logd.broker.network import Network, listen
from logd.broker.shared import SharedDisk
from logd.kafka.conversation import KafkaConversation
from logd.native.conversation import NativeConversation
from logd.protocol.addresses import Address
from logd.protocol.units import count_of
from logd.state.shard import Shard
from segments.errors import as_error

logger = logging.getLogger("logd.server")

_LARGE_BLOCK = 12 * 1024 * 1024


@dataclass(frozen=True)
class Addresses:
    native: Address
    kafka: Address | None = None
    advertised: Address | None = None  # what Kafka's clients are told, where port 0 is the one that is listened on


def serve(data: Path, addresses: Addresses, **options: Any) -> None:
    """Run a broker until SIGTERM or SIGINT. Whatever else stops it is raised as one `Error`."""
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # Freeing one large block makes glibc keep blocks of up to that size, rather than map fresh pages for each reply.
    bytes(_LARGE_BLOCK)
    try:
        with closing(SharedDisk(data)) as disk:
            trio.run(_serve, disk, addresses, options)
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
    kafka: tuple[socket.socket, Address] | None = None,
) -> AsyncIterator[Broker]:
    """A broker that serves on listening sockets for as long as the block lasts. `guest` is as for `Network`.

    `kafka` is the socket for Kafka's clients, and the address that they are told.

    Leaving normally ends with a checkpoint; an error or a cancellation is like a crash.
    """
    with closing(shard.store):
        async with trio.open_nursery() as behind:
            broker = Broker(shard, behind, clock)
            async with trio.open_nursery() as serving:
                network = Network(broker, guest)
                for listener in listeners:
                    network.serve(listener, partial(NativeConversation, broker))
                if kafka:
                    network.serve(kafka[0], partial(KafkaConversation, broker, kafka[1]))
                serving.start_soon(network.run)
                yield broker
                await network.take_leave()
                serving.cancel_scope.cancel()
            await broker.keeper.catch_up(checkpoint=True)
            behind.cancel_scope.cancel()


async def _serve(disk: SharedDisk, addresses: Addresses, options: dict[str, Any]) -> None:
    with (
        trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals,
        listen(addresses.native) as listener,
        listen(addresses.kafka, "--kafka, or none with --kafka off") if addresses.kafka else nullcontext() as second,
    ):
        listeners = [listener, *_share(disk)]
        kafka = (second, _advertised(_bound(second), addresses.advertised)) if second else None
        shard = Shard(disk, **options)
        if shard.store.recovered_frames:
            logger.info("Recovered %s from the journal.", count_of(shard.store.recovered_frames, "commit"))
        async with open_server(shard, listeners, kafka=kafka):
            topics, groups = count_of(len(shard.state.topics), "topic"), count_of(len(shard.state.groups), "group")
            if kafka:
                bound, told = _bound(kafka[0]), kafka[1]
                logger.info("Kafka's clients can connect to %s%s.", bound, "" if told == bound else f", as {told}")
            logger.info("Listening on logd://%s with %s and %s in %s.", _bound(listener), topics, groups, disk.root)
            logger.info("Stopping on %s.", signal.Signals(await anext(signals)).name)
    logger.info("Stopped. Everything is on disk.")


def _bound(listener: socket.socket) -> Address:
    return Address(*listener.getsockname()[:2])


def _advertised(bound: Address, given: Address | None) -> Address:
    return Address(given.host, given.port or bound.port) if given else bound


def _share(disk: SharedDisk) -> list[socket.socket]:
    """Some file systems have no sockets, and TCP does without."""
    disk.lock()
    try:
        return [disk.listen()]
    except OSError as error:
        logger.warning("file: URLs cannot reach this broker, since %s takes no socket: %s", disk.root, error)
        return []
