"""TLS, as a socket that behaves like a plain one which does not block. Only those who use it import it."""

import errno
import os
import socket
import ssl
from pathlib import Path
from typing import Any

from logd.protocol.errors import Denied, Invalid

_RECORD = 16 * 1024  # the most that one read or write moves


class SecureSocket(ssl.SSLSocket):
    """The handshake happens within the first calls. One that fails raises Denied."""

    awaits_peer = False  # whether writing cannot go on until something has been read

    def recv(self, size: int = _RECORD, flags: int = 0) -> bytes:
        """Whole records, so that none is left half read where polling the socket would not show it."""
        pieces = []
        try:
            while size > 0 and (piece := super().recv(_RECORD)):
                pieces.append(piece)
                size -= len(piece)
        except ssl.SSLError as error:
            if not pieces:
                raise self._plainly(error) from None
        return b"".join(pieces)

    def send(self, data: Any, flags: int = 0) -> int:
        sent, self.awaits_peer = 0, False
        with memoryview(data) as view:
            try:
                while sent < len(view):
                    sent += self.write(view[sent:])
                return sent
            except ssl.SSLError as error:
                self.awaits_peer = isinstance(error, ssl.SSLWantReadError)
                failure = self._plainly(error)
        if sent:
            return sent
        raise failure

    def _plainly(self, error: ssl.SSLError) -> Exception:
        if isinstance(error, ssl.SSLWantReadError | ssl.SSLWantWriteError):
            return BlockingIOError(errno.EAGAIN, "not yet")
        if isinstance(error, ssl.SSLCertVerificationError):
            return Denied(
                f"The broker's certificate cannot be trusted: {error.verify_message.rstrip('.')}. "
                "If it is from your own authority, set LOGD_CA to that authority's certificate."
            )
        if isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError):
            return ConnectionResetError(errno.ECONNRESET, "it closed the connection")
        cause = str(error.reason).lower().replace("_", " ")
        if "alert" in cause:
            return Denied(f"The other end gave up on TLS ({cause}). It may not trust the certificate.")
        return Denied(f"TLS failed ({cause}). Either both ends use it, with logds:// in the URL, or neither does.")


class SecureListener(socket.socket):
    context: ssl.SSLContext

    def accept(self) -> tuple[socket.socket, Any]:
        sock, address = super().accept()
        sock.setblocking(False)
        return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), address


def secured(listener: socket.socket, context: ssl.SSLContext) -> socket.socket:
    """A listener on a copy of the same descriptor."""
    secure = SecureListener(fileno=os.dup(listener.fileno()))
    secure.context = context
    return secure


def server_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.sslsocket_class = SecureSocket
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise Invalid(
            f"{certificate} and {key} are not a certificate and its unencrypted key, in PEM: {error.strerror}"
        ) from None
    return context


def client_context() -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=os.environ.get("LOGD_CA") or None)
    except OSError as error:
        raise Invalid(f"LOGD_CA does not name a file of certificates in PEM: {error.strerror}") from None
    context.sslsocket_class = SecureSocket
    return context
