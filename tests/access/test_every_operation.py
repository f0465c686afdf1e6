"""Each operation of each broker protocol is refused without the right. HTTP's are walked with its own tests."""

import socket
import struct
from typing import get_args

import msgspec
import pytest

import logd
from logd.kafka.apis import APIS, BEFORE_LOGGING_IN
from logd.kafka.codec import Reader, write
from logd.kafka.layouts import REFUSED, Layout, layout
from logd.protocol import catalogue
from logd.protocol import operations as op
from tests.kafka.judge.batches import batch

OPERATIONS = [each for each in get_args(catalogue.Operation) if each is not op.Hello]
APPENDING = {"OpenTopic", "Append"}
READING = {
    *("Locate", "Fetch", "DescribeGroups", "Join", "Heartbeat", "Commit", "Blame", "Leave", "Clear"),
    *("Enlist", "Take", "Report", "ListDead", "Status", "History"),
}


def example(kind, name=""):
    """The least value of a type, with every name of a topic or group filled in."""
    match kind:
        case msgspec.inspect.StructType():
            wanted = [each for each in kind.fields if each.required or each.name in ("topic", "topics", "group")]
            return kind.cls(**{each.name: example(each.type, each.name) for each in wanted})
        case msgspec.inspect.UnionType():
            return example(kind.types[0], name)
        case msgspec.inspect.ListType() | msgspec.inspect.VarTupleType():
            return [example(kind.item_type, name)]
        case msgspec.inspect.LiteralType():
            return kind.values[0]
        case msgspec.inspect.StrType():
            return "g" if name == "group" else "t"
        case msgspec.inspect.BytesType():
            return b"x"
    return 0


def denied(virtual, secret):
    """The names of the operations that are."""
    names = set()
    with logd.connect(virtual.url, token=secret) as log:
        for operation in OPERATIONS:
            try:
                log._driver.run(log._core.session.ask(example(msgspec.inspect.type_info(operation))))
            except logd.Denied:
                names.add(operation.__name__)
            except logd.Error:
                pass
    return names


@pytest.mark.parametrize(
    ("rights", "scope", "allowed"),
    [
        ("append", {}, APPENDING | {"DescribeTopics"}),
        ("read", {}, READING | {"DescribeTopics"}),
        ("admin", {"topic": "mine"}, {"Status"}),  # which tells only of what the token covers
        ("admin", {"topic": "mine", "group": "mine"}, {"Status"}),
    ],
)
def test_a_native_operation_needs_its_right_on_its_topic(virtual, owner, rights, scope, allowed):
    everything = {each.__name__ for each in OPERATIONS}
    assert everything - denied(virtual, owner.create_token("limited", rights, **scope).secret) == allowed


def test_a_native_operation_needs_its_right_on_its_group(virtual, owner):
    of_groups = {
        each.__name__
        for each in OPERATIONS
        if "topic" not in each.__struct_fields__ or "group" in each.__struct_fields__
    }
    assert denied(virtual, owner.create_token("limited", "admin", group="mine").secret) == of_groups - {
        "Fetch",
        "Status",
    }


def filled(shape):
    def value(field):
        if isinstance(field.kind, Layout):
            return filled(field.kind)
        if field.kind == "string":
            return "g" if "group" in field.name else "t"
        if field.kind == "records":
            return batch()
        return {"acks": 1, "session_timeout_ms": 10_000, "resource_type": 2}.get(
            field.name, field.default or 0 if field.array else field.default
        )

    unnamed = ("transactional_id", "group_instance_id", "cursor", "member_id")
    listed = [each for each in shape.fields if each.name not in unnamed and "_filter" not in each.name]
    return {each.name: [value(each)] if each.array else value(each) for each in listed}


def ask(connection, key, version, **fields):
    """The reply as text, or None if the broker hangs up."""
    shape = layout(APIS[key].name + "Request", version)
    out = [struct.pack(">hhih", key, version, 1, -1), b"\0" * shape.flexible]
    write(out, shape, filled(shape) | fields)
    connection.sendall(struct.pack(">i", len(body := b"".join(out))) + body)
    if size := int.from_bytes(connection.recv(4, socket.MSG_WAITALL)):
        reply = connection.recv(size, socket.MSG_WAITALL)[4 + shape.flexible :]
        return repr(Reader(reply).message(layout(APIS[key].name + "Response", version)))
    return None


def kafka_replies(virtual, secret):
    host, port = virtual.kafka.split(":")
    replies = {}
    for key, api in APIS.items():
        if key not in BEFORE_LOGGING_IN:
            with socket.create_connection((host, int(port)), 20) as connection:
                if secret:
                    assert "error_code=0" in ask(connection, 36, 1, auth_bytes=b"\0user\0" + secret.encode())
                replies[api.name] = ask(connection, key, api.newest)
    return replies


def kafka_allowed(replies):
    return {name for name, reply in replies.items() if not any(f"error_code={code}" in reply for code in (29, 30, 31))}


ABOUT_THE_BROKER = {"FindCoordinator", "DescribeCluster", "ListPartitionReassignments", REFUSED}
LISTING = {"ListGroups", "ListConfigResources"}
DESCRIBING = {"Metadata", "DescribeTopicPartitions", "DescribeConfigs"}


def test_no_kafka_request_is_answered_without_a_token(virtual, owner):
    assert set(kafka_replies(virtual, None).values()) == {None}


def test_a_kafka_request_needs_its_right_on_its_topic(virtual, owner):
    before = owner.topics(), owner.group("g").partitions
    replies = kafka_replies(virtual, owner.create_token("limited", "admin", topic="mine").secret)
    assert kafka_allowed(replies) == ABOUT_THE_BROKER | LISTING | {"InitProducerId"}
    assert not any("'t'" in replies[name] or "'g'" in replies[name] for name in LISTING)
    assert "secret value" not in str(replies)
    assert (owner.topics(), owner.group("g").partitions) == before


@pytest.mark.parametrize(
    ("right", "allowed"),
    [
        ("append", {"Produce", "InitProducerId"}),
        (
            "read",
            {
                *("Fetch", "ListOffsets", "OffsetForLeaderEpoch", "OffsetCommit", "OffsetFetch", "DescribeGroups"),
                *("JoinGroup", "SyncGroup", "Heartbeat", "LeaveGroup"),
            },
        ),
    ],
)
def test_a_kafka_request_needs_its_right(virtual, owner, right, allowed):
    replies = kafka_replies(virtual, owner.create_token("limited", right).secret)
    assert kafka_allowed(replies) == ABOUT_THE_BROKER | LISTING | DESCRIBING | allowed
