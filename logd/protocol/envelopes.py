"""What a frame holds: a request or a reply, with the id that pairs them."""

from msgspec import Raw, Struct

from logd.protocol.catalogue import Operation
from logd.protocol.errors import Failure
from logd.protocol.operations import Count


class RequestFrame(Struct, array_like=True, gc=False):
    id: Count
    wait_ms: Count  # how long the broker may hold the request while there is nothing to tell
    request: Operation
    deadline: int | None = None  # by the clock of the broker's greeting


class UnreadFrame(Struct, array_like=True):
    id: Count
    wait_ms: Count
    request: Raw


class ReplyFrame(Struct, array_like=True, gc=False):
    id: int  # 0 for a failure that ends the connection
    failure: Failure | None
    result: Raw
