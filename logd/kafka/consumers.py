"""What consumers put in the bytes that they pass each other. logd reads it to know who has which partition."""

from collections.abc import Iterable
from itertools import groupby

from logd.kafka.codec import INT16, Message, Reader, write
from logd.kafka.layouts import layout
from logd.protocol.errors import Invalid
from logd.protocol.names import is_name

CONSUMER = "consumer"


def subscribed(data: bytes) -> list[str]:
    message = _read("ConsumerProtocolSubscription", data)
    return list(dict.fromkeys(filter(is_name, message.topics))) if message else []


def assigned(data: bytes) -> list[tuple[str, int]]:
    message = _read("ConsumerProtocolAssignment", data)
    topics = message.assigned_partitions if message else ()
    return [(each.topic, number) for each in topics if is_name(each.topic) for number in each.partitions]


def assignment(places: Iterable[tuple[str, int]]) -> bytes:
    by_topic = groupby(places, lambda place: place[0])
    topics = [{"topic": topic, "partitions": [number for _, number in some]} for topic, some in by_topic]
    out = [INT16.pack(0)]
    write(out, layout("ConsumerProtocolAssignment", 0), {"assigned_partitions": topics})
    return b"".join(out)


def _read(name: str, data: bytes) -> Message | None:
    """Every version begins as the first does. Members may also pass each other something else entirely."""
    try:
        return Reader(data[INT16.size :]).message(layout(name, 0))
    except Invalid:
        return None
