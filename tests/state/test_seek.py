from datetime import UTC, datetime

import pytest

import logd
from tests.numbered import Follower, consume, fill, numbers, offsets
from tests.processes import until


@pytest.fixture(autouse=True)
def half_way(log, topic, group):
    fill(log, topic, range(10))
    consume(log, topic, group, limit=5)


@pytest.mark.parametrize(("to", "first"), [("start", 0), (2, 2), (8, 8), (-1, 9), ("end", 10), ("2000-01-01", 0)])
def test_a_seek_moves_a_group_either_way_and_says_how_far(log, topic, group, to, first):
    plan = log.seek(group, to)
    assert (plan.again, plan.skipped) == (max(5 - first, 0), max(first - 5, 0))
    assert consume(log, topic, group) == list(range(first, 10))


def test_a_seek_to_a_time_goes_to_the_first_record_that_is_as_late(log, topic, group):
    for number, year in enumerate([2200, 2300, 2100], 10):
        log.append(topic, number, time=datetime(year, 1, 1, tzinfo=UTC))
    assert log.seek(group, "2250-01-01").moves[0].time == datetime(2300, 1, 1, tzinfo=UTC)
    assert consume(log, topic, group) == [11, 12]


def test_a_dry_run_tells_the_same_and_moves_nothing(log, group):
    plan = log.seek(group, "end", dry_run=True)
    assert offsets(log, group) == [5]
    assert log.seek(group, "end") == plan


def test_a_seek_past_the_end_is_refused(log, group):
    with pytest.raises(logd.Invalid, match="past the end"):
        log.seek(group, 11)
    assert offsets(log, group) == [5]


def test_an_offset_needs_a_partition_where_there_are_several(log, topic, group):
    log.set_topic(topic, partitions=2)
    with pytest.raises(logd.Invalid, match="--partition"):
        log.seek(group, 2)
    log.seek(group, 2, partition=0)
    assert offsets(log, group) == [2, 0]


def test_a_waiting_member_follows_a_seek(log, topic, group):
    with Follower(log.consumer(topic, group=group)) as member:
        until(lambda: offsets(log, group) == [10])
        log.seek(group, 7)
        assert member.wait_for(8) == [5, 6, 7, 8, 9, 7, 8, 9]
    assert not any(record.replayed for record in member.records)


def test_a_member_that_closes_just_after_a_seek_does_not_undo_it(log, topic, group):
    with log.consumer(topic, group=group) as records:
        assert numbers(records, 3) == [5, 6, 7]
        log.seek(group, 1)
    assert offsets(log, group) == [1]


def test_a_busy_member_drops_what_it_had_fetched_when_it_is_moved_forwards(log, topic, group):
    seen = []
    with log.consumer(topic, group=group, follow=False) as records:
        for record in records:
            seen.append(record.json())
            if seen == [5]:
                log.seek(group, 9)
                until(lambda: records.remaining == 1)
    assert seen == [5, 9]


def test_a_seek_ends_a_replay(log, topic, group):
    log.replay(group, start=0)
    log.seek(group, 8)
    assert log.group(group).replay is None
    assert consume(log, topic, group) == [8, 9]
