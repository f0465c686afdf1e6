"""Well-behaved requests on a real socket."""

import pytest

from tests.numbered import fill
from tests.wire import Refused, Wire, batch, request, values_in


def test_requests_are_served_when_they_arrive_one_byte_at_a_time(virtual):
    with Wire(virtual.port, greet=False) as wire:
        for byte in request(1, "Hello", version=1, client="slow") + request(2, "OpenTopic", topic="movements"):
            wire.socket.sendall(bytes([byte]))
            virtual.run_for(0)
        assert wire.result(1)
        assert wire.result(2)["partitions"] == 8


def test_pipelined_appends_are_stored_in_order(shared_broker, log, topic):
    log.create_topic(topic, partitions=1)
    with Wire(shared_broker.port) as wire:
        ids = [wire.send_append(topic, [0, number, batch(b"x")]) for number in range(200)]
        assert [wire.result(id) for id in ids] == [[[number, {}]] for number in range(200)]


def test_a_waiting_fetch_holds_up_no_other_request_and_ends_with_the_next_record(virtual, client):
    client.create_topic("movements", partitions=1)
    with Wire(virtual.port) as wire:
        fetch = wire.send("Fetch", wait_ms=10_000, cursors=wire.cursors("movements"), size=1000)
        assert wire.ask("DescribeGroups") == []
        client.append("movements", "news")
        assert values_in(wire.result(fetch)) == [b"news"]


def test_a_waiting_fetch_ends_empty_when_its_time_is_up(virtual, client):
    client.create_topic("movements")
    with Wire(virtual.port) as wire:
        fetch = wire.send("Fetch", wait_ms=3000, cursors=wire.cursors("movements"), size=1000)
        assert wire.ask("DescribeGroups") == []
        virtual.run_for(2.5)
        assert wire.silent_for(0)
        virtual.run_for(1)
        assert wire.result(fetch) == []


def test_a_record_larger_than_the_fetch_size_is_delivered(shared_broker, log, topic):
    log.append(topic, bytes(900_000))
    with Wire(shared_broker.port) as wire:
        assert values_in(wire.ask("Fetch", cursors=wire.cursors(topic), size=1)) == [bytes(900_000)]


def test_a_cursor_of_a_deleted_topic_never_reads_its_namesake(shared_broker, log, topic):
    fill(log, topic, [0])
    with Wire(shared_broker.port) as wire:
        cursors = wire.cursors(topic)
        log.delete_topic(topic)
        fill(log, topic, [1])
        with pytest.raises(Refused, match="NotFound"):
            wire.ask("Fetch", cursors=cursors, size=1000)


def test_a_field_from_a_later_release_is_ignored(shared_broker, topic):
    with Wire(shared_broker.port) as wire:
        assert wire.ask("OpenTopic", topic=topic, novelty={"a": [1]})["partitions"] == 8
