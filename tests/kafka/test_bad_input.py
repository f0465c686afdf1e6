"""A malformed request closes its own connection, and costs little."""

import random
import socket
import struct
from contextlib import suppress

import pytest

from logd.kafka.apis import APIS
from logd.kafka.codec import write
from logd.kafka.layouts import Layout, layout
from tests.kafka.judge.batches import batch
from tests.kafka.judge.wire import Connection


def frame(key, version, body, flexible=False):
    request = struct.pack(">hhih", key, version, 1, -1) + b"\0" * flexible + body
    return struct.pack(">i", len(request)) + request


def connected(broker):
    host, port = broker.kafka.split(":")
    return socket.create_connection((host, int(port)), 20)


def invented(shape, dice):
    """A message that fits its layout, with values that are likely to meet what exists, or an edge."""

    def value(field):
        if isinstance(field.kind, Layout):
            return invented(field.kind, dice)
        if field.kind == "string":
            return dice.choice(["t", "t", "g", "", "consumer", "retention.ms", "1", "\x1b[2J", "n" * 300])
        if isinstance(field.kind, str):
            return dice.choice([batch(), batch(producer_id=1, epoch=0, sequence=0), b"", dice.randbytes(70)])
        if field.kind.size == 16:
            return dice.choice([bytes(16), dice.randbytes(16)])
        most = 2 ** (8 * field.kind.size - 1)
        waits = field.name in ("max_wait_ms", "rebalance_timeout_ms")
        return 0 if waits else dice.choice([0, 0, 0, 1, 1, 2, -1, -1, -2, -3, min(10_000, most - 1), most - 1, -most])

    def filled(field):
        if field.nullable and dice.random() < 0.3:
            return None
        return [value(field) for _ in range(dice.randrange(3))] if field.array else value(field)

    return {field.name: filled(field) for field in shape.fields}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "claims more than 16,777,216 bytes"),
        (b"\xff\xff\xff\xff", "claims more than"),
        (b"\0\0\0\0", "ends in the middle"),
        (frame(24, 0, b""), "Version 0 of request 24 is not supported"),
        (frame(0, 2, b""), "Version 2 of Produce is not supported"),
        (frame(3, 1, b"\x7f\xff\xff\xff"), "lists more than 50,000"),
        (frame(3, 9, b"\xff" * 9, flexible=True), "too many bytes"),
        (frame(3, 0, b"\xff\xff\xff\xff"), "is null"),
        (frame(3, 1, b"\0\0\0\1\0\x09t"), "ends in the middle"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_malformed_request_closes_its_connection_and_no_other(virtual, kafka, caplog, data, cause):
    assert kafka.ask("Metadata")["brokers"]
    with connected(virtual) as other:
        other.sendall(data)
        assert other.recv(1) == b""
    assert cause in caplog.text
    assert kafka.ask("Metadata")["brokers"]


def test_no_request_of_any_version_meets_a_fault_in_the_broker(broker):
    dice, answered = random.Random(1), 0
    versions = [(key, api, version) for key, api in APIS.items() for version in range(api.oldest, api.newest + 1)]
    for key, api, version in dice.choices(versions, k=1000):
        shape, out = layout(api.name + "Request", version), []
        write(out, shape, invented(shape, dice))
        body = bytearray(b"".join(out))
        if body and dice.random() < 0.2:
            body[dice.randrange(len(body))] = dice.randrange(256)
        with connected(broker) as each, suppress(ConnectionError, TimeoutError):
            each.sendall(frame(key, version, body, shape.flexible))
            each.settimeout(0.1)  # some rightly wait, or get no reply
            answered += bool(each.recv(4))
    assert answered > 500
    broker.crash_and_restart()  # which checks its log
    assert Connection(broker.kafka).ask("Metadata", topics=None)["topics"]


def test_a_client_that_never_reads_is_no_longer_served_and_later_gets_every_reply(client, kafka):
    client.create_topic("t", partitions=1)
    client.append("t", bytes(1_000_000))
    for _ in range(60):
        kafka.begin_fetch(0)
    kafka.begin("CreateTopics", topics=[{"name": "last", "num_partitions": 1, "replication_factor": 1}])
    for _ in range(50):
        assert len(client.topics()) == 1
    for kafka.sent in range(1, 61):
        assert len(kafka.receive("Fetch", 12)["responses"][0]["partitions"][0]["records"]) > 1_000_000
    kafka.sent += 1
    assert kafka.finish()["topics"][0]["error_code"] == 0
