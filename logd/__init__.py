"""logd, an append-only log broker. This is its Python client: start with `connect` or `connect_async`."""

from logd.client.asynchronous import AsyncClient, AsyncConsumer, AsyncProducer, AsyncReader, connect_async
from logd.client.blocking import Client, Consumer, Reader, connect
from logd.client.formats import Format
from logd.client.jobs.outcomes import Reject, Retry
from logd.client.jobs.tasks import AsyncWorker
from logd.client.jobs.threads import Worker
from logd.client.options import Replay
from logd.client.producer import Producer
from logd.protocol.errors import Conflict, Denied, Error, Invalid, NotFound, Overloaded, RecordsGone, Unavailable
from logd.protocol.results import DeadLetter, GroupInfo, Plan, Pressure, RateLimit, Stored, TopicInfo
from segments.record import Record

Job = Record  # with `attempt` from 1

__all__ = [
    "AsyncClient",
    "AsyncConsumer",
    "AsyncProducer",
    "AsyncReader",
    "AsyncWorker",
    "Client",
    "Conflict",
    "Consumer",
    "DeadLetter",
    "Denied",
    "Error",
    "Format",
    "GroupInfo",
    "Invalid",
    "Job",
    "NotFound",
    "Overloaded",
    "Plan",
    "Pressure",
    "Producer",
    "RateLimit",
    "Reader",
    "Record",
    "RecordsGone",
    "Reject",
    "Replay",
    "Retry",
    "Stored",
    "TopicInfo",
    "Unavailable",
    "Worker",
    "connect",
    "connect_async",
]

for _error in Error, Invalid, NotFound, Conflict, Denied, Overloaded, Unavailable, RecordsGone, Retry, Reject:
    _error.__module__ = __name__  # so that a traceback has the name by which to catch it
