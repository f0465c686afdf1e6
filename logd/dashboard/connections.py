"""Accepting connections for hypercorn. Its own loop sets no bound on their number, and ends if one of them fails."""

import socket
import ssl
from contextlib import closing
from pathlib import Path
from typing import Any

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext

from logd.broker import descriptors
from logd.broker.broker import Broker
from logd.dashboard.app import create_app
from logd.dashboard.listener import logger
from logd.protocol.tls import server_context

MAX_CONNECTIONS = 512
MAX_HEAD = 64 * 1024  # the request line and the headers
IDLE_SECONDS = 30


class _Settings(Config):
    errorlog = logger
    include_server_header = False
    h11_max_incomplete_size = MAX_HEAD
    h2_max_concurrent_streams = 4
    keep_alive_max_requests = 100_000
    keep_alive_timeout = ssl_handshake_timeout = IDLE_SECONDS
    max_app_queue_size = 2


class _Server(TCPServer):
    async def _read_data(self) -> None:
        """Hypercorn would sit out the idle time after a client has hung up, and keep its place from others."""
        await super()._read_data()
        await self.context.terminated.set()


async def serve(broker: Broker, listener: socket.socket, tls: tuple[Path, Path] | None) -> None:
    """Serve until cancelled, and then drop every connection at once."""
    app: Any = create_app(broker)
    context = server_context(*tls) if tls else None
    places = trio.Semaphore(min(MAX_CONNECTIONS, descriptors.spare() // 2))
    door = trio.SocketListener(trio.socket.from_stdlib_socket(listener.dup()))
    async with door, trio.open_nursery() as tasks:
        while True:
            await places.acquire()
            try:
                tasks.start_soon(_converse, ASGIWrapper(app), await door.accept(), context, places)
            except OSError as error:
                places.release()
                logger.error("Cannot accept an HTTP connection: %s", error.strerror)
                await trio.sleep(1)


async def _converse(
    app: ASGIWrapper, plain: trio.SocketStream, context: ssl.SSLContext | None, places: trio.Semaphore
) -> None:
    """The boundary that keeps one connection's failure from ending the others."""
    try:
        stream: Any = trio.SSLStream(plain, context, server_side=True, https_compatible=True) if context else plain
        async with trio.open_nursery() as connection:
            connection.cancel_scope.relative_deadline = IDLE_SECONDS  # each request moves it
            connection.start_soon(_close_when_cancelled, plain)
            state: Any = {"connection": connection.cancel_scope}
            await _Server(app, _Settings(), WorkerContext(None), state, stream).run()
            connection.cancel_scope.cancel()
    except Exception as error:  # its text could quote the request, and so a token
        logger.debug("An HTTP connection ended with %s.", type(error).__name__)
    finally:
        places.release()


async def _close_when_cancelled(stream: trio.SocketStream) -> None:
    """Hypercorn shields its writes, so only this ends one to a client that has stopped reading."""
    with closing(stream.socket):
        await trio.sleep_forever()
