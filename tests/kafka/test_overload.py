import pytest

from logd.kafka.codes import Code
from tests.kafka.judge.batches import batch
from tests.numbered import consume


@pytest.fixture(autouse=True)
def one_partition(client):
    client.create_topic("t", partitions=1)


def numbered(sequence):
    return batch(producer_id=7, epoch=0, sequence=sequence)


def after(virtual, client, kafka, seconds):
    """The reply that has come by then."""
    client.topics()
    virtual.run_for(seconds)
    return kafka.produced()


def test_a_full_group_refuses_with_an_error_to_retry_and_the_cause(virtual, client, kafka):
    client.create_group("g", topic="t", max_backlog=4)
    kafka.produce(batch())
    kafka.begin_produce(batch())
    reply = after(virtual, client, kafka, 0.1)
    assert (reply["error_code"], reply["base_offset"], reply["throttle"]) == (Code.NOT_ENOUGH_REPLICAS, -1, 1000)
    assert 'Group "g" has a backlog of 3 records' in reply["error_message"]
    assert client.topic("t").records == 3


def test_a_refused_first_batch_is_not_overtaken_by_the_next(virtual, client, kafka):
    client.create_group("g", topic="t", max_backlog=3)
    client.append("t", 0)
    kafka.begin_produce(numbered(0))
    assert after(virtual, client, kafka, 0.1)["error_code"] == Code.NOT_ENOUGH_REPLICAS
    client.set_group("g", max_backlog=100)
    assert kafka.produce(numbered(3))["error_code"] == Code.NOT_ENOUGH_REPLICAS
    assert [kafka.produce(numbered(each))["base_offset"] for each in (0, 3)] == [1, 4]


def test_a_group_that_waits_holds_the_request_until_there_is_room(virtual, client, kafka):
    client.create_group("g", topic="t", max_backlog=3, when_full="wait")
    client.append("t", 0)
    kafka.begin_produce(batch())
    assert consume(client, "t", "g") == [0]
    assert after(virtual, client, kafka, 0.2)["base_offset"] == 1
    kafka.begin_produce(batch())
    assert after(virtual, client, kafka, 2.5)["error_code"] == Code.NOT_ENOUGH_REPLICAS


def test_a_batch_that_is_larger_than_a_backlog_limit_passes_when_the_group_is_up_to_date(client, kafka):
    client.create_group("g", topic="t", max_backlog=2)
    assert kafka.produce(batch())["error_code"] == 0


def test_a_batch_that_is_larger_than_a_rate_passes_and_is_paid_off(virtual, client, kafka):
    client.set_limit("judge", records=2)
    assert kafka.produce(batch())["error_code"] == 0
    virtual.now += 1400
    kafka.begin_produce(batch())
    assert "over its limit of 2 records" in after(virtual, client, kafka, 2.5)["error_message"]
    virtual.now += 101
    assert kafka.produce(batch())["base_offset"] == 3
