from datetime import UTC, datetime, timedelta

import pytest

import logd
from tests.numbered import Follower, consume, fill, offsets
from tests.processes import until

MARCH = {"start": "2027-03-01", "until": "2027-04-01"}


def received(log, topic, group, **options):
    """The numbers that are marked as replayed, and the others."""
    with log.consumer(topic, group=group, follow=False, **options) as records:
        marked = [(record.json(), record.replayed) for record in records]
    return [number for number, again in marked if again], [number for number, again in marked if not again]


def append_at(log, topic, times):
    log.create_topic(topic, partitions=1)
    for number, time in enumerate(times):
        log.append(topic, number, time=datetime.fromisoformat(f"2027-{time}+00:00"))


@pytest.fixture
def six_of_ten(log, topic, group):
    fill(log, topic, range(10))
    consume(log, topic, group, limit=6)


def test_a_replay_from_0_gives_everything_again_and_then_goes_on(log, topic, group, six_of_ten):
    [move] = log.replay(group, start=0).moves
    assert (move.was, move.to, move.again, move.skipped) == (6, 0, 6, 0)
    assert move.time == next(iter(log.read(topic))).time
    assert received(log, topic, group) == ([0, 1, 2, 3, 4, 5], [6, 7, 8, 9])
    assert (log.group(group).replay, consume(log, topic, group)) == (None, [])


@pytest.mark.parametrize(
    ("start", "until", "again"), [(2, 4, [2, 3]), (4, 9, [4, 5]), (-5, None, [5]), (8, None, []), ("end", None, [])]
)
def test_a_replay_repeats_only_what_was_processed_and_skips_nothing(log, topic, group, six_of_ten, start, until, again):
    assert log.replay(group, start, until).again == len(again)
    assert consume(log, topic, group) == [*again, 6, 7, 8, 9]


def test_a_dry_run_tells_the_same_and_replays_nothing(log, group, six_of_ten):
    plan = log.replay(group, start=2, dry_run=True)
    assert log.group(group).replay is None
    assert log.replay(group, start=2) == plan


def test_a_range_of_times_selects_exactly_its_records_also_the_late_ones(log, topic, group):
    times = ["02-28T23:59:59.999", "03-01T00:00", "04-01T00:00", "03-15T12:00", "02-10T00:00", "03-31T23:59:59.999"]
    append_at(log, topic, [*times, "04-02T00:00", "03-20T00:00"])
    consume(log, topic, group, limit=7)
    assert log.replay(group, **MARCH).again == 3
    assert received(log, topic, group) == ([1, 3, 5], [7])
    assert log.group(group).replay is None


def test_a_range_of_times_is_exact_across_batches_segments_and_partitions(log, topic, group):
    log.create_topic(topic, partitions=3, segment_size="100KB")
    days = [number // 100 - (40 if number % 97 == 0 else 0) for number in range(12_000)]  # some come 40 days late
    with log.producer(topic) as out:
        for number, day in enumerate(days):
            out.send(f"{number:100}", key=number, time=datetime(2027, 1, 1, tzinfo=UTC) + timedelta(day))
    consume(log, topic, group)
    march = [number for number, day in enumerate(days) if 59 <= day < 90]
    assert log.replay(group, **MARCH).again == len(march)
    assert sorted(consume(log, topic, group)) == march


def test_a_range_is_taken_in_the_given_zone(log, topic, group):
    append_at(log, topic, ["02-28T22:59", "02-28T23:00", "03-31T21:59", "03-31T22:00"])
    consume(log, topic, group)
    plan = log.replay(group, **MARCH, tz="Europe/Madrid")
    assert (plan.since, plan.until) == (datetime(2027, 2, 28, 23, tzinfo=UTC), datetime(2027, 3, 31, 22, tzinfo=UTC))
    assert consume(log, topic, group) == [1, 2]


def test_a_range_that_ends_before_it_begins_is_refused(log, group, six_of_ten):
    for start, end in ("2027-04-01", "2027-03-01"), (4, 2):
        with pytest.raises(logd.Invalid, match="The range is empty"):
            log.replay(group, start, end)


def test_a_replay_can_be_kept_to_one_topic_or_partition(log, topic, group):
    other = f"{topic}-2"
    fill(log, topic, range(20), partitions=2)
    fill(log, other, [20])
    consume(log, [topic, other], group)
    log.replay(group, start=0, topic=other)
    assert consume(log, [topic, other], group) == [20]
    log.replay(group, start=0, topic=topic, partition=1)
    assert consume(log, [topic, other], group) == [record.json() for record in log.read(topic, partition=1)]


def test_running_members_follow_a_replay_and_then_take_new_records(log, topic, group):
    fill(log, topic, range(100), partitions=4)
    with Follower(log.consumer(topic, group=group)) as one, Follower(log.consumer(topic, group=group)) as two:
        until(lambda: log.group(group).lag == 0)
        assert log.replay(group, start=0).members == 2
        fill(log, topic, range(100, 120), partitions=4)
        until(lambda: (info := log.group(group)).replay is None and info.lag == 0)
    records = one.records + two.records
    assert sorted(record.json() for record in records if record.replayed) == list(range(100))
    assert sorted(record.json() for record in records if not record.replayed) == list(range(120))


def test_a_replay_goes_on_where_it_was_when_its_partitions_change_hands(log, topic, group):
    fill(log, topic, range(100), partitions=4)
    consume(log, topic, group)
    log.replay(group, start=0)
    with log.consumer(topic, group=group, limit=30) as first:
        seen = [record.json() for record in first]
        with Follower(log.consumer(topic, group=group)) as second:
            until(lambda: second.records)
            first.close()
            until(lambda: log.group(group).replay is None)
    assert sorted(seen + second.numbers) == list(range(100))


@pytest.mark.parametrize("how", ["stop", "crash"])
def test_a_replay_goes_on_where_it_was_after_a_restart(virtual, client, how):
    append_at(client, "movements", ["03-01T00:00", "03-02T00:00", "04-02T00:00", "03-03T00:00", "04-03T00:00"])
    consume(client, "movements", "g", limit=4)
    client.replay("g", **MARCH)
    assert consume(client, "movements", "g", limit=1) == [0]
    virtual.restart(how)
    assert received(client, "movements", "g") == ([1, 3], [4])


def test_a_replay_shows_its_progress_and_leaves_the_groups_own_offset(log, topic, group, six_of_ten):
    log.replay(group, start=0)
    consume(log, topic, group, limit=2)
    replay = log.group(group).replay
    assert (replay.total, replay.left, offsets(log, group)) == (6, 4, [6])


def test_a_cancelled_replay_leaves_the_group_where_it_was(log, topic, group, six_of_ten):
    log.replay(group, start=0)
    consume(log, topic, group, limit=2)
    assert log.cancel_replay(group).replay is None
    assert received(log, topic, group) == ([], [6, 7, 8, 9])
    with pytest.raises(logd.Conflict, match="no replay to cancel"):
        log.cancel_replay(group)


def test_a_running_member_follows_a_cancellation(log, topic, group, six_of_ten):
    log.replay(group, start=0)
    seen = []
    with log.consumer(topic, group=group, follow=False) as records:
        for record in records:
            seen.append(record.json())
            if seen == [0]:
                log.cancel_replay(group)
                until(lambda: records.remaining == 4)
    assert seen == [0, 6, 7, 8, 9]


def test_one_replay_runs_at_a_time_but_from_0_always_works(log, topic, group, six_of_ten):
    log.replay(group, start=4)
    with pytest.raises(logd.Conflict, match="--cancel"):
        log.replay(group, start=2)
    log.replay(group, start=0)
    assert consume(log, topic, group) == list(range(10))


def test_an_unknown_group_is_a_newcomer_on_the_only_topic(client):
    fill(client, "movements", range(5))
    assert client.replay("antifraud", start=2, dry_run=True).created
    assert client.groups() == []
    assert client.replay("antifraud", start=2).created
    assert received(client, "movements", "antifraud") == ([], [2, 3, 4])


def test_a_newcomer_must_name_its_topic_where_there_are_several(client):
    fill(client, "movements", [0])
    fill(client, "sms", [1])
    with pytest.raises(logd.NotFound, match="--topic"):
        client.replay("antifraud", start=0)
    client.replay("antifraud", start=0, topic="sms")
    assert client.group("antifraud").topics == ["sms"]


def test_a_slip_in_a_groups_name_is_not_a_newcomer(client):
    fill(client, "movements", [0])
    client.create_group("reporting", topic="movements")
    with pytest.raises(logd.NotFound, match='Did you mean "reporting"'):
        client.replay("reportng", start=0)
    assert [each.name for each in client.groups()] == ["reporting"]


def test_a_cancelled_replay_can_be_told_from_a_finished_one(log, topic, group, six_of_ten):
    log.replay(group, 0)
    assert log.cancel_replay(group).replay_cancelled
    log.replay(group, 0)
    consume(log, topic, group)
    assert not log.group(group).replay_cancelled


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_busy_member_gets_nothing_twice_but_the_range(log, topic, group, cancelled):
    """Its offset has not been stored when the replay is asked for."""
    fill(log, topic, range(10))
    seen = []
    with log.consumer(topic, group=group, follow=False) as records:
        for record in records:
            seen.append((record.json(), record.replayed))
            if len(seen) == 6:
                log.replay(group, 3, 5)
                if cancelled:
                    log.cancel_replay(group)
                log.groups()  # by its reply, the member has heard
    again = [] if cancelled else [(3, True), (4, True)]
    assert seen == [*((number, False) for number in range(6)), *again, *((number, False) for number in range(6, 10))]
