"""deliver_twice."""

import sqlite3
from collections import Counter

import pytest

import logd
from logd.testing import deliver_twice
from tests.event_loops import under_each_loop
from tests.numbered import consume, fill, numbers, offsets


class Adds:
    def __init__(self):
        self.total = 0

    def __call__(self, record):
        self.total += record.json()


class RemembersTheLast(Adds):
    """Enough for a record that comes twice in a row, and not for a crash."""

    last = None

    def __call__(self, record):
        if record.offset != self.last:
            super().__call__(record)
        self.last = record.offset


class RemembersAll(Adds):
    seen = frozenset()

    def __call__(self, record):
        if record.offset not in self.seen:
            super().__call__(record)
        self.seen |= {record.offset}


@pytest.mark.parametrize(("kind", "right"), [(Adds, False), (RemembersTheLast, False), (RemembersAll, True)])
def test_only_an_idempotent_handler_gives_the_same_result(log, topic, group, kind, right):
    def total(group):
        handle = kind()
        with log.consumer(topic, group=group, follow=False) as records:
            for record in records:
                handle(record)
        return handle.total

    fill(log, topic, range(10))
    with deliver_twice():
        assert (total(group) == 45) == right
    assert total(f"{group}-after") == 45


def test_each_record_comes_twice_and_is_then_acknowledged(log, topic, group):
    fill(log, topic, range(3000), partitions=3)
    with deliver_twice():
        assert Counter(consume(log, topic, group)) == dict.fromkeys(range(3000), 2)
    assert log.group(group).lag == 0


def test_a_batch_comes_again_whatever_the_loop_did_to_its_list(log, topic, group):
    fill(log, topic, range(3))
    seen = []
    with deliver_twice(), log.consumer(topic, group=group, follow=False) as records:
        for batch in records.batches():
            seen += numbers(batch)
            batch.clear()
    assert sorted(seen) == [0, 0, 1, 1, 2, 2]


def test_a_record_is_not_acknowledged_before_its_second_delivery_is_processed(log, topic, group):
    fill(log, topic, [7])
    with deliver_twice(), log.consumer(topic, group=group) as records:
        assert numbers(records, 2) == [7, 7]
    assert offsets(log, group) == [0]


def test_a_limit_and_a_stop_end_the_loop_at_the_same_record_as_they_would(log, topic, group):
    fill(log, topic, range(9))
    seen = []
    with deliver_twice():
        assert sorted(consume(log, topic, group, limit=2)) == [0, 0, 1, 1]
        with log.consumer(topic, group=group) as records:
            for record in records:
                seen.append(record.json())
                if record.json() == 3:
                    records.stop()
    assert (sorted(seen), offsets(log, group)) == ([2, 2, 3, 3], [4])


@under_each_loop
async def test_async_records_and_batches_come_twice(loop, log, shared_broker, topic, group):
    fill(log, topic, range(3))
    with deliver_twice():
        async with logd.connect_async(shared_broker.url) as client:
            async with client.consumer(topic, group=group, follow=False) as records:
                assert sorted([record.json() async for record in records]) == [0, 0, 1, 1, 2, 2]
            async with client.consumer(topic, group=f"{group}-batches", follow=False) as records:
                assert sorted([each async for batch in records.batches() for each in numbers(batch)]) == [
                    0,
                    0,
                    1,
                    1,
                    2,
                    2,
                ]
    assert offsets(log, group) == offsets(log, f"{group}-batches") == [3]


def test_what_a_crash_would_not_repeat_comes_once(log, topic, group):
    fill(log, topic, range(3))
    with deliver_twice():
        assert consume(log, topic, group, delivery="at-most-once") == numbers(log.read(topic)) == [0, 1, 2]


def test_a_block_in_which_nothing_came_twice_fails(log, topic, group):
    fill(log, topic, range(3))
    early = log.consumer(topic, group=group, follow=False)
    with pytest.raises(AssertionError, match="No record was delivered twice"), early, deliver_twice():
        numbers(early)


def test_a_consumer_with_a_database_writes_each_row_once(log, topic, group):
    fill(log, topic, range(3))
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE rows (number)")
    with deliver_twice(), log.consumer(topic, group=group, database=db, follow=False) as records:
        for record in records:
            db.execute("INSERT INTO rows VALUES (?)", [record.json()])
    assert db.execute("SELECT * FROM rows").fetchall() == [(0,), (1,), (2,)]
