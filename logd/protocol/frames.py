"""Frames: four bytes of length, then one msgpack array."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from logd.protocol.errors import Error, Failure, Invalid
from logd.protocol.operations import REPLIES, Count, Operation, Request

VERSION = 1
MAX_FRAME = 16 * 1024 * 1024
MAX_HELLO = 4096


class RequestFrame(Struct, array_like=True, gc=False):
    id: Count
    wait_ms: Count  # how long the broker may hold the request while there is nothing to tell
    request: Operation


class _Unread(Struct, array_like=True):
    id: Count
    wait_ms: Count
    request: Raw


class ReplyFrame(Struct, array_like=True, gc=False):
    id: int  # 0 for a failure that ends the connection
    failure: Failure | None
    result: Raw


class BadRequest(Invalid):
    """A well-formed frame whose request is not. The connection can go on."""

    def __init__(self, id: int, cause: Exception) -> None:
        super().__init__(f"The request is not valid: {cause!s:.200}.")
        self.id = id


_encode = msgspec.msgpack.Encoder().encode
_decode_request = msgspec.msgpack.Decoder(RequestFrame).decode
_decode_reply = msgspec.msgpack.Decoder(ReplyFrame).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def pack_request(id: int, wait_ms: int, request: Request[Any]) -> bytes:
    try:
        body = _encode((id, wait_ms, request))
    except (TypeError, OverflowError, UnicodeEncodeError) as error:
        raise Invalid(f"An argument cannot be sent to the broker: {error}.") from None
    return len(body).to_bytes(4) + body


def pack_reply(id: int, result: object) -> bytes:
    body = _encode((id, Failure.of(result), None) if isinstance(result, Error) else (id, None, result))
    return len(body).to_bytes(4) + body


def unpack_request(body: bytearray) -> RequestFrame:
    try:
        return _decode_request(body)
    except _UNREADABLE as error:
        try:
            frame = msgspec.msgpack.decode(body, type=_Unread)
        except _UNREADABLE:
            raise Invalid("A frame is not a request of logd's protocol.") from None
        raise BadRequest(frame.id, error) from None


def unpack_reply(body: bytearray) -> ReplyFrame:
    try:
        return _decode_reply(body)
    except _UNREADABLE:
        raise Invalid("A frame is not a reply of logd's protocol.") from None


@cache
def result_decoder(operation: type) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(REPLIES[operation])


class FrameReader:
    """Bytes in, frames out. Memory follows the bytes that have arrived, not the length that they claim."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.buffer = bytearray()

    def next(self) -> bytearray | None:
        buffer = self.buffer
        if len(buffer) < 4:
            return None
        end = 4 + int.from_bytes(buffer[:4])
        if end - 4 > self.limit:
            raise Invalid(
                f"A frame claims {end - 4:,} bytes and the limit is {self.limit:,}: "
                "it is too large, or not logd's protocol."
            )
        if len(buffer) < end:
            return None
        body = buffer[4:end]
        del buffer[:end]
        return body
