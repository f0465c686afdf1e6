"""However many connections there are and whatever they leave unfinished, the broker stays within its bounds."""

import socket
from contextlib import suppress
from select import select
from urllib.request import urlopen

import msgpack
import pytest

import logd
from bench.pipeline import Pipeline, append
from logd.protocol import operations as op
from logd.protocol.frames import pack_request
from logd.protocol.limits import MAX_FRAME, MAX_HELD, MAX_KAFKA_ITEMS, MAX_RECORD_SIZE
from segments.segment import FOLDER
from tests.faults.limits.capped import CappedBroker, with_descriptors
from tests.kafka.judge.wire import Connection
from tests.processes import until
from tests.wire import Refused, Wire, framed, request

pytestmark = pytest.mark.slow

TOO_MUCH = MAX_HELD * 5 // 4
EVICTED = "slowest to move its own"


def to_kafka(broker, stack):
    connection = Connection(broker.kafka)
    stack.callback(connection.close)
    return connection


@pytest.mark.parametrize("protocol", ["native", "Kafka"])
def test_half_sent_requests_past_the_limit_lose_the_stalest_their_connections(capped, stack, protocol):
    half, sockets = MAX_FRAME.to_bytes(4) + bytes(MAX_FRAME - 1), []
    for _ in range(TOO_MUCH // MAX_FRAME):
        if protocol == "native":
            sockets.append(stack.enter_context(Wire(capped.port)).socket)
        else:
            sockets.append(stack.enter_context(socket.create_connection(Connection(capped.kafka).address, 30)))
        sockets[-1].sendall(half)
    assert (EVICTED.encode() in sockets[0].makefile("rb").read()) == (protocol == "native")
    assert EVICTED in capped.log
    sockets[-1].setblocking(False)
    with pytest.raises(BlockingIOError):
        sockets[-1].recv(1)


def test_more_large_requests_than_fit_at_once_are_all_served(capped, line, stack):
    """All are sent at the same pace, so none would be whole before the limit."""
    line.ask(op.CreateTopic("t", 1, max_record_size=MAX_RECORD_SIZE, retention_size=10**7))
    large = append("t", bytes(9_000_000))
    large.max_record_size = MAX_RECORD_SIZE
    frame = memoryview(pack_request(2, 0, large))
    wires = [stack.enter_context(Wire(capped.port)) for _ in range(TOO_MUCH // len(frame))]
    unsent = {wire.socket: frame for wire in wires}
    while unsent:
        ready = select([], list(unsent), [], 60)[1]
        assert ready
        for each in ready:
            unsent[each] = unsent[each][each.send(unsent[each][:65536]) :]
            if not unsent[each]:
                del unsent[each]
    until(lambda: line.ask(op.Locate("t")).ends == [len(wires)])
    assert EVICTED not in capped.log


def test_half_sent_bodies_over_http_are_refused_past_their_own_bound(capped, stack):
    head = b"POST /topics/t/records HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-ndjson\r\n"
    half, sockets = head + b"Content-Length: 8000000\r\n\r\n" + bytes(7_999_999), []
    for _ in range(12):
        sockets.append(stack.enter_context(socket.create_connection(Connection(capped.http).address, 30)))
        with suppress(ConnectionError):
            sockets[-1].sendall(half)
    assert select(sockets, [], [], 30)[0][0].recv(12) == b"HTTP/1.1 429"
    assert urlopen(f"http://{capped.http}/healthz").status == 200


def test_one_record_for_readers_that_never_take_it_is_not_held_for_each(capped, line, stack):
    line.ask(op.CreateTopic("t", 1, max_record_size=MAX_RECORD_SIZE))
    fetch, readers = op.Fetch(line.ask(op.Locate("t")).cursors, 1), []
    for _ in range(2 * MAX_HELD // MAX_RECORD_SIZE):
        readers.append(stack.enter_context(Pipeline(capped.port)))
        readers[-1].send(fetch, wait_ms=60_000)
    with logd.connect(capped.url) as log:
        log.append("t", bytes(10_000_000))
        for reader in readers:
            with suppress(ConnectionError):
                reader.send(fetch, fetch)
        until(lambda: EVICTED in capped.log)
        assert [len(record.value) for record in log.read("t")] == [10_000_000]


def test_readers_that_keep_up_all_get_a_record_that_wakes_them_at_once(capped, line, stack):
    line.ask(op.CreateTopic("t", 1))
    fetch = op.Fetch(line.ask(op.Locate("t")).cursors, 1)
    readers = [stack.enter_context(Pipeline(capped.port)) for _ in range(TOO_MUCH // 10**6)]
    for reader in readers:
        reader.send(fetch, wait_ms=60_000)
    line.ask(append("t", bytes(10**6)))
    for reader in readers:
        [found] = reader.results()[0] or reader.ask(fetch)
        assert found.next == 1
    assert EVICTED not in capped.log
    assert capped.memory("VmHWM") < TOO_MUCH


def test_fetches_that_wait_count_with_what_they_take_in_memory(capped, line, stack):
    line.ask(op.CreateTopic("t", 1))
    fetch = op.Fetch(line.ask(op.Locate("t")).cursors * 30_000, 1)
    for _ in range(40):
        stack.enter_context(Pipeline(capped.port)).send(fetch, wait_ms=60_000)
    until(lambda: EVICTED in capped.log)


def test_kafka_fetches_that_wait_for_more_count_with_what_they_have(capped, line, stack):
    line.ask_all([op.CreateTopic("t", 4), append("t", bytes(10**6), range(4), 4)])
    partitions = [{"partition": number, "partition_max_bytes": 2**30} for number in range(4)]
    fields = {"max_wait_ms": 2**30, "min_bytes": 2**30, "topics": [{"topic": "t", "partitions": partitions}]}
    for _ in range(TOO_MUCH // 4_000_000):
        to_kafka(capped, stack).send("Fetch", 12, fields)
    until(lambda: EVICTED in capped.log)


def test_a_kafka_request_that_lists_too_much_ends_its_connection(capped, stack):
    reply = to_kafka(capped, stack).ask("DescribeGroups", groups=["g"] * (MAX_KAFKA_ITEMS + 1))
    assert reply == {"connection": "closed"}
    assert f"more than {MAX_KAFKA_ITEMS:,} things" in capped.log


_APPEND = {"op": "Append", "topic": "t", "partitions": 1, "max_record_size": 1, "producer": None}
_REPORT = {"op": "Report", "group": "g", "member": "m", "work_id": "w", "capacity": 1}
LISTS = [
    (_APPEND, "parts", [0, 0, b""]),
    (_APPEND, "parts", [0, 0, b"", [], [[0]] * 1000]),
    ({"op": "Fetch", "size": 1}, "cursors", ["", "", 0, 0]),
    ({"op": "Join", "group": "g", "member": "m"}, "topics", "ab"),
    ({"op": "CreateGroup", "group": "g"}, "where", "ab"),
    ({"op": "Commit", "group": "g", "member": "m"}, "offsets", ["", 0, 0, 0]),
    ({"op": "EndDead", "group": "g"}, "places", [0, 0]),
    (_REPORT, "failed", [0, 0, ""]),
    (_REPORT, "done", 300),
]


def test_a_request_that_is_one_long_list_is_refused_before_it_is_decoded(capped, stack):
    wire = stack.enter_context(Wire(capped.port))
    for fields, name, item in LISTS:
        packed, head = msgpack.packb(item), msgpack.packb([2, 0, fields | {name: []}])[:-1]
        count = (MAX_FRAME - 200) // len(packed)
        wire.socket.sendall(framed(head + msgpack.Packer().pack_array_header(count) + packed * count))
        with pytest.raises(Refused, match=rf"(length <= \d+|one for each batch).*{name}"):
            wire.result(2)
    assert capped.memory("VmHWM") < 200_000_000


def test_a_client_with_many_dear_requests_lets_the_others_go_between_them(capped, line):
    line.ask_all(op.CreateTopic(f"{number}-{'payments' * 20}", 1) for number in range(100))
    slips = [request(id, "DeleteTopic", topic="payments" * 20) for id in range(2, 300)]
    with Wire(capped.port) as wire:
        wire.socket.sendall(b"".join([*slips, request(300, "CreateTopic", topic="last")]))
        assert "Did you mean" in wire.reply()[1]["message"]
        with pytest.raises(logd.NotFound):
            line.ask(op.DescribeTopics("last"))


def test_connections_leave_descriptors_for_the_data_folder_and_for_http(tmp_path, stack):
    broker = CappedBroker(tmp_path).start(preexec_fn=with_descriptors(200, 200))
    stack.callback(broker.kill)
    log = stack.enter_context(logd.connect(broker.url))
    others = [stack.enter_context(Wire(broker.port)) for _ in range(99)]
    for _ in range(150):
        with Wire(broker.port, greet=False) as late:
            id, failure, _ = late.reply()
        assert (id, failure["code"]) == (0, "Overloaded")
        assert "100 connections, its limit" in failure["message"]
    with pytest.raises(logd.Unavailable, match=r"turned this client away.*100 connections|hung up"):
        logd.connect(broker.url, timeout=1)
    assert to_kafka(broker, stack).ask("Metadata", topics=[]) == {"connection": "closed"}
    assert urlopen(f"http://{broker.http}/healthz").status == 200
    log.append("t", "written out and read back")
    until(lambda: any((broker.data / FOLDER).iterdir()))
    assert [record.text() for record in log.read("t")] == ["written out and read back"]
    others[0].socket.close()
    with logd.connect(broker.url) as next_in_line:
        assert next_in_line.topic("t").records == 1


def test_an_idle_connection_keeps_nothing_of_its_last_request(capped, stack):
    before = capped.memory()
    for _ in range(500):
        stack.enter_context(Wire(capped.port)).ask("DescribeLimits", padding=bytes(60_000))
    assert capped.memory() - before < 10_000_000
