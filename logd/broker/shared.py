"""The socket in a data folder, through which the other processes on the machine reach whoever holds its lock."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from logd.broker import forks
from segments.disk import Disk

SOCKET = "socket"

_LONGEST_PATH = 103  # of a socket, in bytes, on macOS. Linux allows 107
_BUFFER = 1024 * 1024  # unlike TCP's, a Unix socket's buffer does not grow, and on macOS it starts at 8 KiB


class SharedDisk(Disk):
    """Only the holder of the lock makes or removes the socket."""

    _listener: socket.socket | None = None

    def lock(self) -> None:
        with forks.postponed:
            forks.close_in_children(self)
            super().lock()

    def listen(self) -> socket.socket:
        """Clients may connect from now on, and wait in the socket's queue while the folder is recovered."""
        self.lock()
        self.remove(SOCKET)
        with forks.postponed:
            listener = self._listener = socket.socket(socket.AF_UNIX)
        with _short_path(self.root) as path:
            listener.bind(path)
        os.chmod(self.path(SOCKET), 0o600)
        listener.listen(socket.SOMAXCONN)
        return listener

    def close(self) -> None:
        """The listener closes last, so that those in its queue find the lock free."""
        if self._listener and self._held():
            with suppress(OSError):
                self.remove(SOCKET)
        super().close()
        if self._listener:
            self._listener.close()


def connect(folder: Path) -> socket.socket:
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.setblocking(False)
        widen(sock)
        with _short_path(str(folder)) as path:
            sock.connect(path)
    except BaseException:
        sock.close()
        raise
    return sock


def widen(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER)


@contextmanager
def _short_path(folder: str) -> Iterator[str]:
    """The socket's path, by way of a passing link if it is too long. The folder's permissions apply either way."""
    if _fits(path := f"{folder}/{SOCKET}"):
        yield path
        return
    link = f"logd-{os.urandom(8).hex()}"
    link = f"{tempfile.gettempdir() if _fits(f'{tempfile.gettempdir()}/{link}/{SOCKET}') else '/tmp'}/{link}"
    os.symlink(folder, link)
    try:
        yield f"{link}/{SOCKET}"
    finally:
        os.unlink(link)


def _fits(path: str) -> bool:
    return len(os.fsencode(path)) <= _LONGEST_PATH
