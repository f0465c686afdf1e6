"""A session's socket. Nothing here blocks; a driver waits for the socket or the deadline, and calls `exchange`."""

import errno
import math
import os
import random
import socket
import threading
from collections import deque
from collections.abc import Callable
from itertools import cycle
from typing import Any, Final

from logd.client.session import Session
from logd.protocol.addresses import Address
from logd.protocol.errors import Invalid

_FIRST_PAUSE: Final = 0.01
_LONGEST_PAUSE: Final = 0.5
_NOT_YET: Final = (errno.EAGAIN, errno.ENOTCONN)


class Link:
    """Connects whenever the session has something to ask, trying each address in turn, with a growing pause."""

    def __init__(self, session: Session, addresses: list[Address], closing: Callable[[], object]) -> None:
        self.session = session
        self.socket: socket.socket | None = None
        self._closing = closing  # called before a socket is closed
        self._addresses = cycle(addresses)
        self._candidates: deque[Any] = deque()  # resolved addresses, or the error of resolving
        self._resolver: threading.Thread | None = None
        self._pause = _FIRST_PAUSE
        self._retry_at = 0.0

    @property
    def deadline(self) -> float:
        session = self.session
        return min(session.alarm, self._retry_at if self.socket is None and session.calls else math.inf)

    def exchange(self) -> None:
        """Take in what has arrived, do what is due, and send."""
        session = self.session
        if self.socket:
            self._receive(self.socket)
        if session.clock() >= session.alarm:
            if self.socket and session.silent():
                self._drop("it does not answer")
            session.tick()
        self.send()

    def send(self) -> None:
        session = self.session
        if self.socket is None and session.calls and session.clock() >= self._retry_at:
            self._connect()
        if self.socket and session.outgoing:
            try:
                data = b"".join(session.outgoing)
                session.outgoing = [data]
                sent = self.socket.send(data)
                session.outgoing = [data[sent:]] if sent < len(data) else []
            except OSError as error:
                self._failed(error)

    def close(self) -> None:
        if self.socket:
            self._closing()
            self.socket.close()
            self.socket = None

    def _receive(self, sock: socket.socket) -> None:
        try:
            while data := sock.recv(appetite := self.session.frames.appetite):
                self.session.receive(data)
                self._pause = _FIRST_PAUSE
                if len(data) < appetite or not self.session.frames.missing:
                    return
            self._drop("it closed the connection")
        except OSError as error:
            self._failed(error)
        except Invalid as error:
            self._drop(str(error).rstrip("."))

    def _connect(self) -> None:
        if not self._candidates:
            self._resolve()
        if not self._candidates:
            self._retry_at = self.session.clock() + 0.002
            return
        candidate = self._candidates.popleft()
        try:
            if isinstance(candidate, OSError):
                raise candidate
            self.socket = socket.socket(*candidate[:3])
            self.socket.setblocking(False)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.session.begin()
            if (code := self.socket.connect_ex(candidate[4])) not in (0, errno.EINPROGRESS):
                raise OSError(code, os.strerror(code))
        except OSError as error:
            self._drop(str(error.strerror).lower())

    def _resolve(self) -> None:
        """Looking up a name can block, so a thread does it."""

        def look_up(address: Address, flags: int = 0) -> None:
            try:
                self._candidates.extend(socket.getaddrinfo(*address, type=socket.SOCK_STREAM, flags=flags))
            except OSError as error:
                if not flags:
                    self._candidates.append(error)

        if self._resolver is None or not self._resolver.is_alive():
            look_up(address := next(self._addresses), socket.AI_NUMERICHOST)
            if not self._candidates:
                self._resolver = threading.Thread(target=look_up, args=[address], daemon=True)
                self._resolver.start()

    def _failed(self, error: OSError) -> None:
        if error.errno not in _NOT_YET:
            self._drop(str(error.strerror).lower())

    def _drop(self, trouble: str) -> None:
        self.close()
        self._retry_at = self.session.clock() + self._pause * random.uniform(0.5, 1)
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        self.session.end(trouble)
