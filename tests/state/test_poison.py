"""The broker learns which record a stream group's loop raised on, and a seek past it skips only that one."""

import sqlite3

import pytest

import logd
from logd.cli.pressure import verdict
from tests.event_loops import under_each_loop
from tests.numbered import consume, fill


def fail_on(log, topic, group, bad, **options):
    with pytest.raises(ValueError), log.consumer(topic, group=group, follow=False, **options) as records:
        for record in records:
            if record.json() == bad:
                raise ValueError(f"cannot read {bad}")
    return log.group(group).partitions[0].poison


def test_it_is_named_until_the_group_gets_past_it(virtual, client):
    fill(client, "movements", range(5))
    fail_on(client, "movements", "g", 2)
    virtual.restart()
    poison = fail_on(client, "movements", "g", 2)
    assert (poison.offset, poison.error, poison.times, poison.next) == (2, "ValueError: cannot read 2", 2, True)
    assert verdict(client.group("g")).startswith("g is stuck at 0:2")
    assert client.seek("g", 3).skipped == 1
    assert (client.group("g").partitions[0].poison, consume(client, "movements", "g")) == (None, [3, 4])


def test_skipping_it_in_a_replay_does_not_end_the_replay(log, topic, group):
    fill(log, topic, range(9))
    consume(log, topic, group, limit=8)
    log.replay(group, 1, 5)
    assert fail_on(log, topic, group, 2).next
    log.seek(group, 3)
    assert consume(log, topic, group) == [3, 4, 8]


def test_with_a_database_it_is_next_only_once_the_records_before_it_are_committed(log, topic, group):
    fill(log, topic, range(9))
    db = sqlite3.connect(":memory:")
    for _ in range(5):
        poison = fail_on(log, topic, group, 6, database=db)
        assert (poison.offset, poison.next) == (6, log.group(group).partitions[0].offset == 6)
    assert (poison.next, log.seek(group, 7).skipped) == (True, 1)
    assert consume(log, topic, group, database=db) == [7, 8]


@under_each_loop
async def test_a_batch_is_named_whole(loop, log, shared_broker, topic, group):
    fill(log, topic, range(5))
    async with logd.connect_async(shared_broker.url) as client:
        with pytest.raises(KeyError):
            async with client.consumer(topic, group=group) as records:
                async for _ in records.batches():
                    raise KeyError("account")
    poison = log.group(group).partitions[0].poison
    assert (poison.offset, poison.count, poison.error) == (0, 5, "KeyError: 'account'")


def test_a_stream_group_with_conditions_passes_over_the_other_records(log, topic, group):
    fill(log, topic, range(25))
    log.create_group(group, topic=topic, where="key=*1")
    assert (consume(log, topic, group), log.group(group).lag) == ([1, 11, 21], 0)
