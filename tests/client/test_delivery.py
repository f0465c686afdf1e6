"""When a record counts as processed."""

import gc
from contextlib import suppress

import pytest

import logd
from tests.numbered import Follower, consume, fill, numbers, offsets
from tests.processes import until


@pytest.fixture(autouse=True)
def five_records(log, topic):
    fill(log, topic, range(5))


@pytest.mark.parametrize(("delivery", "rest"), [("at-least-once", [2, 3, 4]), ("at-most-once", [3, 4])])
@pytest.mark.parametrize("how", ["break", "raise"])
def test_the_record_that_a_loop_ended_on_comes_again_unless_at_most_once(log, topic, group, how, delivery, rest):
    with suppress(ZeroDivisionError), log.consumer(topic, group=group, delivery=delivery) as records:
        for record in records:
            if record.json() == 2:
                if how == "raise":
                    raise ZeroDivisionError
                break
    assert consume(log, topic, group) == rest


@pytest.mark.parametrize(("delivery", "rest"), [("at-least-once", [2, 3, 4]), ("at-most-once", [3, 4])])
def test_a_second_loop_over_one_consumer_keeps_the_same_promise(log, topic, group, delivery, rest):
    with log.consumer(topic, group=group, delivery=delivery, follow=False) as records:
        assert numbers(records, 3) == [0, 1, 2]
        assert numbers(records) == rest


@pytest.mark.parametrize("delivery", ["at-least-once", "at-most-once"])
def test_stop_ends_the_loop_after_the_current_record_which_counts(log, topic, group, delivery):
    seen = []
    with log.consumer(topic, group=group, delivery=delivery) as records:
        for record in records:
            seen.append(record.json())
            if len(seen) == 3:
                records.stop()
    assert (seen, consume(log, topic, group)) == ([0, 1, 2], [3, 4])


def test_at_most_once_stores_each_offset_before_its_record_is_handed_out(log, topic, group):
    with log.consumer(topic, group=group, delivery="at-most-once", follow=False) as records:
        assert [offsets(log, group) for _ in records] == [[1], [2], [3], [4], [5]]


def test_at_most_once_gets_the_whole_of_a_replay(log, topic, group):
    consume(log, topic, group, limit=3)
    for _ in range(10):
        log.replay(group, start=0)
        assert consume(log, topic, group, delivery="at-most-once", limit=3) == [0, 1, 2]


def test_offsets_are_stored_while_the_loop_is_busy_but_never_for_its_current_record(log, topic, group):
    with log.consumer(topic, group=group) as records:
        assert numbers(records, 3) == [0, 1, 2]
        assert until(lambda: offsets(log, group) == [2])


def test_offsets_are_stored_while_the_loop_waits(log, topic, group):
    with Follower(log.consumer(topic, group=group)) as member:
        until(lambda: offsets(log, group) == [5])
    assert member.numbers == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("delivery", "again"), [("at-least-once", True), ("at-most-once", False)])
def test_a_batch_is_processed_whole_or_not_at_all(log, topic, group, delivery, again):
    with log.consumer(topic, group=group, delivery=delivery) as records:
        taken = len(next(records.batches()))
    assert consume(log, topic, group) == list(range(0 if again else taken, 5))


def test_a_limit_cuts_a_batch_and_the_rest_is_left_for_the_group(log, topic, group):
    with log.consumer(topic, group=group, limit=3) as records:
        assert [number for batch in records.batches() for number in numbers(batch)] == [0, 1, 2]
    assert consume(log, topic, group) == [3, 4]


def test_a_consumer_that_does_not_follow_stops_at_the_end_as_it_was(log, topic, group):
    with log.consumer(topic, group=group, follow=False) as records:
        fill(log, topic, [5])
        assert numbers(records) == [0, 1, 2, 3, 4]
    assert consume(log, topic, group) == [5]


def test_closing_the_client_stores_its_consumers_offsets_and_leaves_the_group(shared_broker, log, topic, group):
    with logd.connect(shared_broker.url) as other:
        records = other.consumer(topic, group=group)
        numbers(records, 3)
    assert (offsets(log, group), log.group(group).members) == ([2], [])


def test_a_consumer_that_is_dropped_unclosed_does_not_keep_its_partitions(log, topic, group):
    assert numbers(log.consumer(topic, group=group, follow=False)) == [0, 1, 2, 3, 4]
    gc.collect()
    fill(log, topic, [5])
    assert until(lambda: consume(log, topic, group), seconds=5) == [5]


def test_an_unknown_delivery_is_refused(log, topic, group):
    with pytest.raises(logd.Invalid, match="at-least-once"):
        log.consumer(topic, group=group, delivery="exactly-once")
