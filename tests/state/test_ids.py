"""De-duplication: by a record's id, and by a producer's sequence numbers."""

import pytest

import logd
from tests.numbered import numbers
from tests.wire import Refused, Wire, batch


def test_the_same_id_again_stores_nothing_and_gives_the_first_position(shared_broker, log, topic):
    log.append(topic, 0, key="ana")
    first = log.append(topic, 1, key="ana", id="payment")
    with logd.connect(shared_broker.url) as other:
        again = [other.append(topic, 2, key=key, id="payment") for key in ("ana", "bo", "cy", None)]
    assert not first.duplicate
    assert again == [logd.Stored(topic, first.partition, 1, duplicate=True)] * 4
    assert numbers(log.read(topic)) == [0, 1]


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_repeated_ids_are_taken_out_of_a_batch_and_the_rest_is_stored(log, topic, compression):
    log.create_topic(topic, partitions=1)
    log.append(topic, 0, id="a")
    with log.producer(topic, compression=compression) as out:
        for number, id in enumerate([None, "a", "b", None, "b", "c"], 1):
            out.send(number, id=id, headers={"n": number})
    assert (out.stored, out.duplicates) == (6, 2)
    kept = [(record.offset, record.json(), record.headers) for record in log.read(topic, start=1)]
    assert kept == [(offset, n, {"n": b"%d" % n}) for offset, n in enumerate([1, 3, 4, 6], 1)]
    assert log.append(topic, 7, id="c").offset == 4


def test_each_topic_has_its_own_ids(log, topic):
    log.append(topic, 0, id="x")
    assert not log.append(f"{topic}-2", 0, id="x").duplicate


@pytest.mark.parametrize("how", ["stop", "crash"])
def test_an_id_is_remembered_across_a_restart(virtual, client, how):
    first = client.append("movements", 0, id="x")
    virtual.restart(how)
    assert client.append("movements", 1, id="x") == logd.Stored("movements", first.partition, 0, duplicate=True)


def test_an_id_is_remembered_after_retention_took_its_record(virtual, client):
    client.create_topic("movements", retention="1h")
    client.append("movements", 0, id="x")
    virtual.age(hours=2)
    assert client.append("movements", 1, id="x").duplicate
    assert client.topic("movements").records == 0


def test_an_id_is_remembered_after_partitions_are_added(log, topic):
    log.create_topic(topic, partitions=1)
    log.append(topic, 0, id="x")
    log.set_topic(topic, partitions=50)
    assert log.append(topic, 1, id="x") == logd.Stored(topic, 0, 0, duplicate=True)


def test_ids_are_remembered_for_a_week(virtual, client):
    client.append("movements", 0, id="x")
    virtual.age(days=6)
    assert client.append("movements", 1, id="x").duplicate
    virtual.age(days=2)
    assert not client.append("movements", 2, id="x").duplicate


def test_the_latest_ids_are_remembered_and_memory_for_older_ones_is_given_back(log, topic):
    log.create_topic(topic, partitions=1, id_window=100)
    with log.producer(topic) as out:
        for number in range(2000):
            out.send(number, id=number)
    assert log.append(topic, "the oldest in the window", id=1900).duplicate
    assert not log.append(topic, "far outside it", id=0).duplicate


def test_a_retry_gets_the_reply_that_the_first_try_got(shared_broker, log, topic):
    log.create_topic(topic, partitions=1)
    log.append(topic, 0, id="a")
    part = [0, 0, batch(b"1", b"2", b"3", b"4"), [b"b", b"a", b"b", b"c"]]
    with Wire(shared_broker.port) as wire:
        assert wire.append(topic, part) == wire.append(topic, part) == [[1, {1: [0, 0], 2: [0, 1]}]]
    assert numbers(log.read(topic)) == [0, 1, 4]


def test_a_retry_has_the_right_offsets_after_an_id_was_forgotten(shared_broker, log, topic):
    log.create_topic(topic, partitions=1)
    log.append(topic, 0, key="ana", id="a")
    part = [0, 0, batch(b"1", b"2"), [b"a", b"b"]]
    with Wire(shared_broker.port) as wire:
        assert wire.append(topic, part) == [[1, {0: [0, 0]}]]
        log.erase(topic, "ana")
        assert wire.append(topic, part) == [[1, {0: [0, -1]}]]


def test_a_retry_is_recognised_after_retention_took_its_batch_and_the_broker_crashed(virtual, client):
    client.create_topic("movements", partitions=1, retention="1h")
    with Wire(virtual.port) as wire:
        first = wire.append("movements", [0, 0, batch(b"0")])
    virtual.age(hours=2)
    virtual.restart()
    with Wire(virtual.port) as wire:
        assert wire.append("movements", [0, 0, batch(b"0")]) == first
    partition = client.topic("movements").partitions[0]
    assert (partition.start, partition.end) == (1, 1)


def test_a_gap_in_a_producers_sequence_is_refused(shared_broker, log, topic):
    log.create_topic(topic, partitions=1)
    with Wire(shared_broker.port) as wire:
        wire.append(topic, [0, 0, batch(b"0", b"1")])
        with pytest.raises(Refused, match="Conflict: Sequence 3"):
            wire.append(topic, [0, 3, batch(b"3")])
    assert numbers(log.read(topic)) == [0, 1]


def test_sequence_numbers_wrap(shared_broker, log, topic):
    log.create_topic(topic, partitions=1)
    with Wire(shared_broker.port) as wire:
        wire.append(topic, [0, 2**31 - 1, batch(b"0", b"1")])
        wire.append(topic, [0, 1, batch(b"2")])
    assert numbers(log.read(topic)) == [0, 1, 2]
