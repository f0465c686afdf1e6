"""Kafka's records under logd's rules: restarts, jobs, damage, compaction and deletion."""

import pytest

import logd
from logd.kafka.codes import Code
from segments.record import to_datetime
from tests.kafka.judge.batches import YESTERDAY, batch, record
from tests.processes import until


@pytest.fixture(autouse=True)
def one_partition(client):
    client.create_topic("t", partitions=1)


def timed(*times):
    return batch(*(record(timestamp=YESTERDAY + each) for each in times))


def test_a_retry_and_an_old_epoch_are_known_after_a_crash(virtual, client, kafka):
    old, new = (batch(producer_id=7, epoch=epoch, sequence=0) for epoch in (0, 1))
    assert [kafka.produce(each)["base_offset"] for each in (old, new)] == [0, 3]
    virtual.restart()
    kafka.close()
    assert kafka.produce(new)["base_offset"] == 3
    assert kafka.produce(old)["error_code"] == Code.INVALID_PRODUCER_EPOCH
    assert client.topic("t").records == 6


def test_another_batch_with_a_stored_ones_sequence_is_not_taken_for_its_retry(kafka):
    kafka.produce(batch(producer_id=7, epoch=0, sequence=0))
    longer = batch(*[record()] * 4, producer_id=7, epoch=0, sequence=0)
    assert kafka.produce(longer)["error_code"] == Code.OUT_OF_ORDER_SEQUENCE_NUMBER


def test_a_batch_that_came_before_its_topic_is_not_overtaken_by_the_next(client, kafka):
    first, second, third = (batch(producer_id=7, epoch=0, sequence=each) for each in (0, 3, 6))
    client.delete_topic("t")
    assert {kafka.produce(each)["error_code"] for each in (first, second)} == {Code.UNKNOWN_TOPIC_OR_PARTITION}
    client.create_topic("t", partitions=1)
    assert kafka.produce(third)["error_code"] == Code.NOT_ENOUGH_REPLICAS
    assert [kafka.produce(each)["base_offset"] for each in (first, second, third)] == [0, 3, 6]


def test_what_is_sent_without_acknowledgements_is_stored_though_the_client_hangs_up(client, kafka):
    for _ in range(2000):
        kafka.begin_produce(batch(), acks=0)
    kafka.close()
    until(lambda: client.topic("t").records == 6000)


def test_its_records_can_be_jobs(client, kafka):
    kafka.produce(batch(record(b"ana", b"1", headers=[("trace", b"x")]), record(b"ana", b"2"), codec="zstd"))
    jobs = []
    client.work("t", group="senders", handler=jobs.append, follow=False)
    assert [(job.key, job.value, job.headers) for job in jobs] == [(b"ana", b"1", {"trace": b"x"}), (b"ana", b"2", {})]


def test_a_waiting_fetch_ends_with_enough_bytes_or_with_its_time(virtual, client, kafka):
    kafka.begin_fetch(0, min_bytes=1000, max_wait_ms=5000)
    client.append("t", b"small")
    client.append("t", bytes(1000))
    assert kafka.fetched() == [0, 1]
    kafka.begin_fetch(1, min_bytes=10_000, max_wait_ms=5000)
    client.topics()
    virtual.run_for(6)
    assert kafka.fetched() == [1]


def test_a_waiting_fetch_hears_at_once_that_its_topic_is_deleted(client, kafka):
    kafka.begin_fetch(0, min_bytes=1, max_wait_ms=50_000)
    client.delete_topic("t")
    assert kafka.fetched() == Code.UNKNOWN_TOPIC_OR_PARTITION


def test_damage_is_an_error_and_what_follows_can_be_read(virtual, client, kafka):
    for number in 1111, 2222, 3333:
        client.append("t", number)
    virtual.stop()
    [segment] = virtual.data.rglob("*.log")
    segment.write_bytes(segment.read_bytes().replace(b"2222", b"2223"))
    virtual.start()
    assert [kafka.fetch(offset) for offset in range(3)] == [[0], Code.CORRUPT_MESSAGE, [2]]


def test_records_are_deleted_up_to_the_middle_of_a_batch_for_every_reader(virtual, client, kafka):
    kafka.produce(timed(1, 2))
    kafka.produce(timed(9, 4, 5, 3))
    assert (kafka.offset_at(-3), kafka.delete_before(3)) == (2, 0)
    for _ in range(2):
        assert [each.offset for each in client.read("t")] == [3, 4, 5]
        assert client.topic("t").records == 3
        assert (kafka.fetch(2), kafka.offset_at(-2), kafka.offset_at(-3)) == (Code.OFFSET_OUT_OF_RANGE, 3, 4)
        virtual.restart()
        kafka.close()
    client.create_group("g", topic="t", start="end")
    with pytest.raises(logd.RecordsGone):
        client.replay("g", to_datetime(YESTERDAY + 9))


def test_retention_goes_on_from_deleted_records(virtual, client, kafka):
    kafka.produce(timed(1, 2, 3))
    client.set_topic("t", retention="1d")
    kafka.delete_before(1)
    virtual.age(hours=1)
    assert kafka.offset_at(-2) == 1
    virtual.age(days=1)
    assert (kafka.offset_at(-2), client.topic("t").size) == (3, 0)


def test_records_that_are_unfinished_jobs_cannot_be_deleted(client, kafka):
    kafka.produce(batch())
    client.create_group("senders", topic="t", work=True)
    assert kafka.delete_before(1) == Code.POLICY_VIOLATION
    client.work("t", group="senders", handler=lambda job: None, follow=False)
    assert kafka.delete_before(1) == 0
