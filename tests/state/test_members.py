"""Members sharing a group's partitions."""

from collections import Counter
from contextlib import ExitStack

import logd
from tests.numbered import Follower, consume, fill, numbers, offsets, owners
from tests.processes import until


def shares(log, group):
    return sorted(Counter(owners(log, group)).values())


def test_members_share_the_partitions_and_each_record_goes_to_one(log, topic, group):
    log.create_topic(topic, partitions=8)
    with ExitStack() as stack:
        members = [stack.enter_context(Follower(log.consumer(topic, group=group))) for _ in range(3)]
        until(lambda: shares(log, group) == [2, 3, 3])
        fill(log, topic, range(300), partitions=8)
        until(lambda: log.group(group).lag == 0)
    assert sorted(number for each in members for number in each.numbers) == list(range(300))
    assert sorted(len({record.partition for record in each.records}) for each in members) == [2, 3, 3]


def test_a_joining_member_moves_no_more_partitions_than_it_takes(log, topic, group):
    log.create_topic(topic, partitions=6)
    with log.consumer(topic, group=group), log.consumer(topic, group=group):
        until(lambda: shares(log, group) == [3, 3])
        before = owners(log, group)
        with log.consumer(topic, group=group):
            until(lambda: shares(log, group) == [2, 2, 2])
            assert sum(old != new for old, new in zip(before, owners(log, group), strict=True)) == 2


def test_members_coming_and_going_under_load_neither_repeat_nor_skip_a_record(shared_broker, log, topic, group):
    log.create_topic(topic, partitions=6)
    with Follower(log.consumer(topic, group=group)) as steady:
        members = [steady]
        for first in range(0, 20_000, 2000):
            fill(log, topic, range(first, first + 1000), partitions=6)
            with logd.connect(shared_broker.url) as other, Follower(other.consumer(topic, group=group)) as passing:
                fill(log, topic, range(first + 1000, first + 2000), partitions=6)
            members.append(passing)
        until(lambda: log.group(group).lag == 0)
    assert [each.error for each in members] == [None] * 11
    assert sorted(number for each in members for number in each.numbers) == list(range(20_000))


def test_a_member_takes_over_where_one_that_closed_had_got_to(client):
    fill(client, "movements", range(10))
    first = client.consumer("movements", group="g")
    assert numbers(first, 4) == [0, 1, 2, 3]
    with Follower(client.consumer("movements", group="g")) as second:
        first.close()
        assert second.wait_for(7) == list(range(3, 10))


def test_a_member_gets_only_the_topics_that_it_asked_for(log, topic, group):
    fill(log, topic, range(10), partitions=2)
    fill(log, f"{topic}-2", range(10, 20), partitions=2)
    with log.consumer(topic, group=group):
        assert sorted(consume(log, f"{topic}-2", group)) == list(range(10, 20))


def test_a_slow_member_holds_up_only_the_partition_that_it_is_working_on(log, topic, group):
    fill(log, topic, range(100), partitions=4)
    with log.consumer(topic, group=group) as slow:
        working_on = next(iter(slow)).partition
        holder = owners(log, group)[0]
        with ExitStack() as stack:
            for _ in range(3):
                stack.enter_context(log.consumer(topic, group=group))
            until(lambda: owners(log, group).count(holder) <= 2)
            assert owners(log, group)[working_on] == holder
            assert offsets(log, group) == [0] * 4


def test_a_running_member_picks_up_added_partitions(log, topic, group):
    fill(log, topic, [0])
    with Follower(log.consumer(topic, group=group)) as member:
        log.set_topic(topic, partitions=4)
        fill(log, topic, range(1, 40), partitions=4)
        assert sorted(member.wait_for(40)) == list(range(40))


def test_a_member_says_that_it_waits_for_its_topic_and_then_reads_all_of_it(log, topic, group, caplog):
    with Follower(log.consumer(topic, group=group, start="end")) as member:
        assert f'Waiting for topic "{topic}"' in caplog.text
        fill(log, topic, range(3))
        assert member.wait_for(3) == [0, 1, 2]
