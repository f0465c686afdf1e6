"""Listening for HTTP. The libraries that speak it are large, so they are loaded when the first connection arrives."""

import logging
import socket
from importlib import import_module
from pathlib import Path

import trio

from logd.broker.broker import Broker

logger = logging.getLogger("logd.http")

_RETRY_SECONDS = 5


async def serve_http(broker: Broker, listener: socket.socket, tls: tuple[Path, Path] | None) -> None:
    """Serve until cancelled. `tls` is the certificate's file and the key's."""
    while True:
        await trio.lowlevel.wait_readable(listener)
        try:
            connections = await trio.to_thread.run_sync(
                import_module, "logd.dashboard.connections", abandon_on_cancel=True
            )
            await connections.serve(broker, listener, tls)
        except Exception:
            logger.exception("The HTTP listener failed, and will start again in %d seconds.", _RETRY_SECONDS)
            await trio.sleep(_RETRY_SECONDS)
