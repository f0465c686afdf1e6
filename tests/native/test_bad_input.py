"""Bad input gets one clear sentence, stores nothing, and disturbs no other client."""

import random

import msgpack
import pytest

from tests.wire import Refused, Wire, batch, framed, request

GOOD = batch(b"good")
OPEN_FIELD = msgpack.packb([9, 0, {"op": "DescribeTopics", "extra": None}])[:-1]  # its last value is still to come


@pytest.fixture(autouse=True)
def bystander(shared_broker, log, topic):
    log.create_topic(topic, partitions=2)
    with Wire(shared_broker.port) as wire:
        yield
        assert wire.append(topic, [0, 0, GOOD], [1, 0, GOOD], partitions=2, producer=2) == [[0, {}], [0, {}]]
    assert "Traceback" not in shared_broker.log


def last_words(wire):
    id, failure, _ = wire.reply()
    assert (id, failure["code"], wire.reply()) == (0, "Invalid", None)
    assert failure["message"].isprintable()
    return failure["message"]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        pytest.param(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "not logd's protocol", id="HTTP"),
        pytest.param(b"\x16\x03\x01\x02\x00\x01\x00", "not logd's protocol", id="TLS"),
        pytest.param((5000).to_bytes(4), "the limit is 4,096", id="a long greeting"),
        pytest.param(request(1, "DescribeTopics"), "must begin with Hello", id="no greeting"),
        pytest.param(request(1, "Hello", version=99, client="x"), "version 99", id="another version"),
        pytest.param(request(1, "Hello", version="1"), "not valid", id="a malformed greeting"),
    ],
)
def test_a_connection_that_does_not_begin_with_hello_is_told_why_and_closed(shared_broker, data, complaint):
    with Wire(shared_broker.port, greet=False) as wire:
        wire.socket.sendall(data)
        assert complaint in last_words(wire)


def test_requests_in_the_body_of_an_http_request_do_not_run(shared_broker, log, topic):
    body = request(1, "Hello", version=1, client="browser") + request(2, "DeleteTopic", topic=topic)
    with Wire(shared_broker.port, greet=False) as wire:
        wire.socket.sendall(b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        last_words(wire)
    assert log.topic(topic).name == topic


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\xff\xff\xff\xff", id="4 GiB claimed"),
        pytest.param((2**24 + 1).to_bytes(4), id="a byte too long"),
        pytest.param(framed(b""), id="empty"),
        pytest.param(framed(b"\xc1"), id="not msgpack"),
        pytest.param(framed(msgpack.packb({"op": "Hello"})), id="not an array"),
        pytest.param(request(-1, "DescribeTopics"), id="a negative id"),
        pytest.param(framed(OPEN_FIELD), id="cut short"),
        pytest.param(framed(OPEN_FIELD + b"\xc0\xc0"), id="bytes left over"),
        pytest.param(framed(OPEN_FIELD + b"\x91" * 200_000 + b"\xc0"), id="deep nesting"),
        pytest.param(framed(OPEN_FIELD + b"\xdd\xff\xff\xff\xff"), id="a huge array"),
        pytest.param(framed(OPEN_FIELD + b"\xdb\xff\xff\xff\xff"), id="a huge string"),
    ],
)
def test_an_unreadable_frame_ends_the_connection_and_what_follows_it_does_not_run(shared_broker, topic, data):
    with Wire(shared_broker.port) as wire:
        wire.socket.sendall(data + request(10, "DeleteTopic", topic=topic))
        assert last_words(wire).startswith("A frame")


@pytest.mark.parametrize(
    "fields",
    [
        {"op": "Launch"},
        {"op": "Launch\x1b[2J"},
        {"op": "OpenTopic"},
        {"op": "OpenTopic", "topic": 7},
        {"op": "OpenTopic", "topic": "../escape"},
        {"op": "OpenTopic", "topic": "n" * 5000},
        {"op": "DeleteGroup", "group": "\x1b[2J"},
        {"op": "Join", "group": "g", "member": "a\nb", "topics": ["t"]},
        {"op": "Join", "group": "g", "member": "a", "topics": []},
        {"op": "Fetch", "cursors": [["t", "id", -1, 0]], "size": 1},
        {"op": "Locate", "topic": "t", "start": ["sideways", 0]},
    ],
    ids=lambda fields: f"{fields!s:.60}",
)
def test_an_invalid_request_is_refused_and_the_connection_goes_on(shared_broker, topic, fields):
    with Wire(shared_broker.port) as wire:
        with pytest.raises(Refused, match="Invalid") as refusal:
            wire.ask(**fields)
        assert str(refusal.value).isprintable()
        assert wire.ask("OpenTopic", topic=topic)["partitions"] == 2


def test_two_unanswered_requests_cannot_share_an_id(shared_broker, topic):
    with Wire(shared_broker.port) as wire:
        wire.socket.sendall(request(7, "Fetch", wait_ms=10_000, cursors=wire.cursors(topic), size=1) * 2)
        assert "have the id 7" in last_words(wire)


@pytest.mark.parametrize(
    ("part", "complaint"),
    [
        pytest.param([1, 0, GOOD.replace(b"good", b"gooe")], "checksum", id="a bad checksum"),
        pytest.param([1, 0, GOOD + GOOD[:-1]], "length", id="a batch cut short"),
        pytest.param([1, 0, b"junk"], "cut short", id="not a batch"),
        pytest.param([1, 0, b""], "must have records", id="no records"),
        pytest.param([1, 0, GOOD, [b"a", b"b"]], "one for each record", id="too many ids"),
        pytest.param([2, 0, GOOD], "no partition 2", id="no such partition"),
        pytest.param([0, 1, GOOD], "two parts", id="a partition twice"),
        pytest.param([1, 0, batch(bytes(2**20 + 1), codec=1)], "at most 1 MiB", id="a record too large"),
    ],
)
def test_an_append_with_one_bad_part_stores_none(shared_broker, log, topic, part, complaint):
    with Wire(shared_broker.port) as wire, pytest.raises(Refused, match=f"Invalid: .*{complaint}"):
        wire.append(topic, [0, 0, GOOD], part, partitions=2)
    assert log.topic(topic).records == 0


@pytest.mark.parametrize("batches", [1, 3], ids=["in one batch", "between several"])
def test_a_small_append_that_inflates_past_the_limit_is_refused(shared_broker, log, topic, batches):
    bomb = batch(*[bytes(2**20)] * (18 // batches), codec=1) * batches
    assert len(bomb) < 100_000
    with Wire(shared_broker.port) as wire, pytest.raises(Refused, match="inflate past the limit"):
        wire.append(topic, [0, 0, bomb], partitions=2)
    assert log.topic(topic).records == 0


def test_half_an_append_stores_nothing_and_holds_up_nobody(shared_broker, log, topic):
    whole = request(2, "Append", topic=topic, partitions=2, max_record_size=2**20, producer=1, parts=[[0, 0, GOOD]])
    with Wire(shared_broker.port) as wire:
        wire.socket.sendall(whole[:-1])
        assert log.topic(topic).records == 0


def test_a_clients_name_reaches_the_log_as_plain_text(shared_broker, group):
    with Wire(shared_broker.port, greet=False) as wire:
        wire.ask("Hello", version=1, client="a\x1b[2J\nb")
        wire.ask("CreateGroup", group=group)
    assert f'"{group}" for a__2J_b' in shared_broker.log


def test_no_extreme_value_in_a_request_is_a_fault_of_the_broker(virtual, client, caplog):
    chance = random.Random(1)
    names = ["a", "b"]

    def number():
        return chance.choice([0, 0, 1, 1, 2, 3, -1, 2**31, 2**62, -62_135_596_800_000, 253_402_300_799_999, 2**64 - 1])

    def position():
        return [chance.choice(["start", "end", "offset", "last", "time", "available"]), number()]

    def any_fields():
        """Those of every operation at once, since a request ignores the ones that it does not have."""
        topic = chance.choice(names)
        fields = {"topic": topic, "topics": [topic], "group": chance.choice(names), "member": chance.choice(names)}
        fields |= {"start": position(), "to": position(), "version": number(), "size": number(), "producer": number()}
        fields |= {"parts": [[number(), number(), GOOD]], "partitions": chance.choice([1, 2]), "max_record_size": 2**20}
        fields |= {"offsets": [[topic, number(), chance.randrange(20), number(), chance.random() < 0.5]]}
        optional = {"until": position(), "partition": number(), "known": number(), "retention_ms": number()}
        return fields | {name: value for name, value in optional.items() if chance.random() < 0.3}

    operations = ["OpenTopic", "SetTopic", "DeleteTopic", "CreateGroup", "SetGroup", "DeleteGroup", "DescribeGroups"]
    operations += ["Append", "Locate", "Seek", "Replay", "CancelReplay", "Join", "Heartbeat", "Commit", "Leave"] * 3
    codes = set()
    with Wire(virtual.port) as wire:
        for _ in range(1500):
            wire.send(chance.choice(operations), **any_fields())
            codes.add((wire.reply()[1] or {}).get("code"))
        before = client.topics(), client.groups()
        virtual.restart()
    assert codes == {None, "Invalid", "NotFound", "Conflict", "LayoutChanged", "NotMember"}, caplog.text
    assert (client.topics(), client.groups()) == before
