from datetime import UTC, datetime

import pytest

import logd
from tests.numbered import Follower, fill, numbers
from tests.processes import until


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, range(10)),
        ({"start": 3, "until": 6}, [3, 4, 5]),
        ({"start": -2}, [8, 9]),
        ({"start": -99}, range(10)),
        ({"until": -8}, [0, 1]),
        ({"until": 99}, range(10)),
        ({"start": 10}, []),
        ({"start": "end"}, []),
        ({"start": "-1h"}, range(10)),
        ({"until": "-1h"}, []),
        ({"key": 4}, [4]),
        ({"start": 5, "limit": 2}, [5, 6]),
        ({"limit": 0}, []),
        ({"until": 3, "follow": True}, [0, 1, 2]),
    ],
    ids=str,
)
def test_a_read_gives_exactly_what_its_options_select(log, topic, options, expected):
    fill(log, topic, range(10))
    assert numbers(log.read(topic, **options)) == list(expected)
    assert log.topic(topic).groups == []


def test_a_range_of_times_has_the_late_records_too_in_log_order(log, topic):
    for number, month in enumerate([3, 4, 2, 3]):
        log.append(topic, number, key="ana", time=datetime(2027, month, 1, tzinfo=UTC))
    assert numbers(log.read(topic, start="2027-03-01", until=datetime(2027, 4, 1, tzinfo=UTC))) == [0, 3]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"start": 1}, "--partition"),
        ({"partition": 2}, "no partition 2"),
        ({"partition": 0, "start": 99}, "past the end"),
        ({"start": datetime(2027, 3, 1)}, "has no zone"),
        ({"limit": -1}, "0 or more"),
    ],
    ids=str,
)
def test_a_read_that_makes_no_sense_is_refused_at_the_call(log, topic, options, complaint):
    fill(log, topic, range(10), partitions=2)
    with pytest.raises(logd.Invalid, match=complaint):
        log.read(topic, **options)


def test_a_misspelt_option_is_refused_with_a_suggestion(log, topic):
    with pytest.raises(TypeError, match='Did you mean "follow"'):
        log.read(topic, folow=True)


def test_a_read_stops_at_the_end_as_it_was_when_it_began(log, topic):
    fill(log, topic, range(3))
    records = log.read(topic)
    fill(log, topic, [3])
    assert records.remaining == 3
    assert (numbers(records), records.remaining) == ([0, 1, 2], 0)


def test_every_partition_of_a_wide_topic_is_read_to_its_end(log, topic):
    fill(log, topic, range(50_000), partitions=100)
    assert sorted(numbers(log.read(topic))) == list(range(50_000))


def test_a_batch_is_consecutive_records_of_one_partition(log, topic):
    fill(log, topic, range(100), partitions=4)
    batches = [[(record.partition, record.offset) for record in batch] for batch in log.read(topic).batches()]
    assert sum(map(len, batches)) == 100
    for batch in batches:
        partition, first = batch[0]
        assert batch == [(partition, first + step) for step in range(len(batch))]


def test_a_follower_waits_for_its_topic_and_for_partitions_that_are_added(log, topic, caplog):
    with Follower(log.read(topic, start="end", follow=True)) as follower:
        assert f'Waiting for topic "{topic}"' in caplog.text
        fill(log, topic, range(3))
        assert follower.wait_for(3) == [0, 1, 2]
        log.set_topic(topic, partitions=4)
        fill(log, topic, range(3, 40), partitions=4)
        assert sorted(follower.wait_for(40)) == list(range(40))


def test_a_follower_outlasts_an_absence_longer_than_its_timeout(virtual, client, caplog):
    fill(client, "movements", [0])
    with logd.connect(virtual.url, timeout=1) as log, Follower(log.read("movements", follow=True)) as follower:
        follower.wait_for(1)
        virtual.crash()
        until(lambda: "Still trying" in caplog.text)
        virtual.start()
        client.append("movements", 1)
        assert follower.wait_for(2) == [0, 1]
