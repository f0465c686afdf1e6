"""What the network needs from a protocol."""

from typing import Protocol

from logd.protocol.errors import Error


class Conversation(Protocol):
    """A protocol's side of one connection."""

    @property
    def appetite(self) -> int:
        """How many bytes to read next."""

    def received(self, data: bytes) -> None:
        """Take in bytes, if any, and serve requests for as long as `ready`."""

    @property
    def ready(self) -> bool:
        """Whether there is room for another request."""

    @property
    def held(self) -> int:
        """About the memory that its requests take, whether partial, queued or waiting."""

    @property
    def greeted(self) -> bool:
        """Whether a first request has come."""

    @property
    def missing(self) -> int:
        """The bytes that the request which has begun still lacks."""

    @property
    def in_mid_frame(self) -> bool: ...

    def check_token(self, late: bool) -> None:
        """Hang up unless the client is allowed in or, if it is not `late`, has yet to say who it is."""

    def take_leave(self) -> None:
        """Serve nothing more, and tell the client so."""

    def give_up(self, error: Error) -> bytes:
        """Serve nothing more. Returns what tells the client why, if the protocol has a way."""

    def ended(self) -> None: ...
