import socket
from pathlib import Path

import trio

from logd.broker.broker import Broker


async def serve_http(broker: Broker, listener: socket.socket, tls: tuple[Path, Path] | None) -> None:
    """Serve until cancelled. `tls` is the certificate's file and the key's."""
    await trio.sleep_forever()
