"""logd, an append-only log broker. This is its Python client: start with `connect` or `connect_async`."""

from logd.client.asynchronous import AsyncClient, AsyncConsumer, AsyncProducer, AsyncReader, connect_async
from logd.client.blocking import Client, Consumer, Reader, connect
from logd.client.formats import Format
from logd.client.options import Replay
from logd.client.producer import Producer
from logd.protocol.errors import Conflict, Error, Invalid, NotFound, Overloaded, RecordsGone, Unavailable
from logd.protocol.results import GroupInfo, Plan, Stored, TopicInfo
from segments.record import Record

__all__ = [
    "AsyncClient",
    "AsyncConsumer",
    "AsyncProducer",
    "AsyncReader",
    "Client",
    "Conflict",
    "Consumer",
    "Error",
    "Format",
    "GroupInfo",
    "Invalid",
    "NotFound",
    "Overloaded",
    "Plan",
    "Producer",
    "Reader",
    "Record",
    "RecordsGone",
    "Replay",
    "Stored",
    "TopicInfo",
    "Unavailable",
    "connect",
    "connect_async",
]
