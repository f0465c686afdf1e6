import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka.partitioner import murmur2

import logd
from tests.numbered import numbers
from tests.processes import until
from tests.relay import Relay


def test_a_lone_record_goes_out_with_no_flush(shared_broker, log, topic):
    with logd.connect(shared_broker.url) as other, other.producer(topic) as out:
        for count in 1, 2:
            out.send("x")
            until(lambda count=count: log.topic(topic).records == count)
    assert out.stored == 2


def test_a_flush_returns_once_everything_is_stored(log, topic):
    with log.producer(topic) as out:
        for number in range(1000):
            out.send(number)
        out.flush()
        assert out.stored == log.topic(topic).records == 1000


def test_what_was_sent_is_stored_when_the_block_raises(log, topic):
    with pytest.raises(KeyboardInterrupt), log.producer(topic) as out:
        out.send(1)
        raise KeyboardInterrupt
    assert numbers(log.read(topic)) == [1]


def test_closing_a_client_stores_what_its_producers_hold_and_refuses_more(shared_broker, log, topic):
    with logd.connect(shared_broker.url) as other:
        out = other.producer(topic)
        out.send(1)
    for attempt in lambda: out.send(2), lambda: other.append(topic, 3), other.topics:
        with pytest.raises(logd.Error, match="is closed"):
            attempt()
    assert numbers(log.read(topic)) == [1]


def test_a_running_producer_follows_added_partitions_and_loses_nothing(log, topic):
    log.create_topic(topic, partitions=2)
    with log.producer(topic) as out:
        for number in range(20_000):
            if number == 10_000:
                log.set_topic(topic, partitions=5)
            out.send(number, key=number % 50, id=number if number % 3 else None, headers={"n": number})
    records = list(log.read(topic))
    assert sorted(numbers(records)) == list(range(20_000))
    assert all(record.headers == {"n": record.value} for record in records)
    later = [record for record in records if record.json() >= 10_000]
    assert all(record.partition == (murmur2(record.key) & 0x7FFFFFFF) % 5 for record in later)
    for key in b"0", b"1", b"2":
        assert numbers(each for each in later if each.key == key) == list(range(10_000 + int(key), 20_000, 50))


def test_an_append_reports_its_true_place_after_partitions_are_added(log, topic):
    log.create_topic(topic, partitions=1)
    log.append(topic, 0, key="ana")
    log.set_topic(topic, partitions=50)
    assert log.append(topic, 1, key="ana") == logd.Stored(topic, (murmur2(b"ana") & 0x7FFFFFFF) % 50, 0)


def test_an_append_makes_its_topic_again_after_a_deletion(log, topic):
    log.append(topic, 0)
    log.delete_topic(topic)
    assert log.append(topic, 1).offset == 0
    assert numbers(log.read(topic)) == [1]


def test_a_producer_stops_at_its_first_failure_so_that_what_is_stored_has_no_holes(log, topic):
    log.create_topic(topic, partitions=1)
    out = log.producer(topic)
    out.send(0)
    out.flush()
    log.set_topic(topic, max_record_size=10)
    out.send(bytes(11))
    for attempt in out.flush, lambda: out.send(2), out.close:
        with pytest.raises(logd.Invalid, match="stopped with 1 record stored and the next 1 unconfirmed"):
            attempt()
    assert numbers(log.read(topic)) == [0]


def test_a_producer_waits_for_a_stalled_broker_with_bounded_memory_and_then_reports_it(virtual, client):
    client.create_topic("movements")  # so that the short timeout never has to cover a sync
    sent = 0
    with Relay(virtual.port) as relay, logd.connect(relay.url, timeout=1) as log:
        out = log.producer("movements")
        relay.flowing.clear()
        with pytest.raises(logd.Unavailable, match="0 records stored"), out:
            while sent < 200_000_000:
                out.send(bytes(100_000))
                sent += 100_000
    assert sent < 40_000_000


def test_threads_that_share_a_client_each_get_their_own_records_place(log, topic):
    with ThreadPoolExecutor(16) as pool:
        places = list(pool.map(lambda number: log.append(topic, number, key=number % 5), range(1000)))
    stored = {(record.partition, record.offset): record.json() for record in log.read(topic)}
    assert stored == {(place.partition, place.offset): number for number, place in enumerate(places)}


def test_appends_from_several_threads_share_requests(shared_broker, topic):
    together = threading.Barrier(20)
    with Relay(shared_broker.port) as relay, logd.connect(relay.url) as log, ThreadPoolExecutor(20) as pool:

        def append(number):
            together.wait(30)
            return log.append(topic, number)

        assert len(set(pool.map(append, range(400)))) == 400
    assert relay.passed["Append"] < 300


def test_threads_that_share_a_producer_each_keep_their_order(log, topic):
    def send(key):
        for number in range(5000):
            out.send(f"{number:100}", key=key)

    with log.producer(topic) as out, ThreadPoolExecutor(4) as pool:
        list(pool.map(send, "abcd"))
    assert [numbers(log.read(topic, key=key)) for key in "abcd"] == [list(range(5000))] * 4
