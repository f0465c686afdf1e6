"""What a tenant that is over its rate does to another's appends."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from multiprocessing.synchronize import Event
from pathlib import Path

import logd
from bench.brokers.logd import Logd
from bench.footprint import Row, disturbance
from bench.workloads import VALUE
from logd.protocol import operations as op
from logd.protocol.frames import VERSION, pack_request
from segments.batch import Builder

_TENANT = "flooder"
_RATE = 1000
_CONNECTIONS = 4
_LONGEST_FLOOD = 120

Flood = Callable[[int, Event], None]


def appends_during_a_flood(folder: Path, scale: float) -> Iterator[Row]:
    floods: dict[str, Flood] = {
        "a producer": _produce,
        f"{_CONNECTIONS} connections that ignore retry_after, 1 record a request": partial(_hammer, 1),
        f"{_CONNECTIONS} connections that ignore retry_after, 2,000 records a request": partial(_hammer, 2000),
    }
    with Logd(folder) as broker:
        with logd.connect(broker.url) as log:
            log.create_topic("flood", partitions=1)
            log.set_limit(_TENANT, records=_RATE)
        for name, flood in floods.items():
            what = f"p99 of one append while a tenant limited to {_RATE:,}/s floods with {name}"
            yield what, *disturbance(broker, scale, partial(flood, broker.port))


def _produce(port: int, running: Event) -> None:
    deadline = time.monotonic() + _LONGEST_FLOOD
    with logd.connect(f"logd://127.0.0.1:{port}", name=_TENANT) as log, log.producer("flood") as out:
        out.send(VALUE)
        running.set()
        while time.monotonic() < deadline:
            out.send(VALUE)


def _hammer(records: int, port: int, running: Event) -> None:
    builder = Builder()
    for _ in range(records):
        builder.add(None, VALUE, b"", 0)
    part = op.Part(0, 0, builder.finish(0))
    producers = count(time.time_ns())

    def send(connection: socket.socket) -> None:
        connection.sendall(pack_request(1, 0, op.Hello(VERSION, _TENANT)))
        for id in count(2):
            connection.sendall(pack_request(id, 0, op.Append("flood", 1, 2**20, next(producers), [part])))

    def discard(connection: socket.socket) -> None:
        with suppress(OSError):
            while replies := connection.recv(2**16):
                if b"Overloaded" in replies:
                    running.set()

    for _ in range(_CONNECTIONS):
        connection = socket.create_connection(("127.0.0.1", port))
        for task in send, discard:
            threading.Thread(target=task, args=[connection], daemon=True).start()
    time.sleep(_LONGEST_FLOOD)
