"""The sweeper, and what readers and replays see of it."""

import errno
import shutil
from datetime import UTC, datetime

import pytest

import logd
from segments.disk import Disk
from tests.numbered import Follower, consume, fill, numbers
from tests.virtual import virtual_broker
from tests.wire import Wire

TOPIC = "movements"


def kept(log, topic=TOPIC):
    return numbers(log.read(topic))


def append_kilobytes(log, numbers, key="ana"):
    for number in numbers:
        log.append(TOPIC, f"{number:1000}", key=key)


def bytes_on_disk(broker):
    return sum(file.stat().st_size for file in broker.data.rglob("*.log"))


@pytest.fixture
def two_days(virtual, client):
    """Records 0 to 4 arrived two days ago and 5 to 9 now, in a topic that keeps them for three."""
    client.create_topic(TOPIC, partitions=1, retention="3d")
    fill(client, TOPIC, range(5))
    virtual.age(days=2)
    fill(client, TOPIC, range(5, 10))


def test_records_are_kept_forever_unless_a_limit_is_set(virtual, client):
    fill(client, TOPIC, range(3))
    virtual.age(days=36_500)
    assert kept(client) == [0, 1, 2]


def test_records_go_within_seconds_of_their_age_and_not_before(virtual, client, two_days):
    virtual.now -= 1
    virtual.age(days=1)
    assert kept(client) == list(range(10))
    virtual.now += 2
    virtual.run_for(2)
    assert kept(client) == list(range(5, 10))


def test_age_counts_from_arrival_and_not_from_a_records_own_time(virtual, client):
    client.create_topic(TOPIC, partitions=1, retention="3d")
    for year in 1999, 2999:
        client.append(TOPIC, year, time=datetime(year, 1, 1, tzinfo=UTC))
    virtual.age(days=2)
    assert kept(client) == [1999, 2999]
    virtual.age(days=2)
    assert kept(client) == []


def test_an_idle_topic_empties_on_time_and_its_offsets_are_never_given_out_again(virtual, client, two_days):
    virtual.age(days=4)
    assert (kept(client), bytes_on_disk(virtual)) == ([], 0)
    virtual.restart("stop")
    assert client.append(TOPIC, 10).offset == 10
    virtual.run_for(3)
    assert kept(client) == [10]


def test_each_topic_has_its_own_retention(virtual, client, two_days):
    fill(client, "other", [0])
    virtual.age(days=4)
    assert (kept(client), kept(client, "other")) == ([], [0])


def test_a_size_limit_is_the_whole_topics_and_takes_the_oldest_first(virtual, client):
    client.create_topic(TOPIC, partitions=2, retention_size="200KB")
    for first in range(0, 600, 10):
        virtual.now += 1000
        with client.producer(TOPIC) as out:
            for number in range(first, first + 10):
                out.send(f"{number:1000}", key=number)
    virtual.run_for(3)
    assert 150_000 < client.topic(TOPIC).size <= 200_000
    assert set(range(500, 600)) <= set(kept(client)) <= set(range(300, 600))
    assert bytes_on_disk(virtual) < 400_000


def test_a_shorter_age_applies_to_what_is_already_stored(virtual, client, two_days):
    client.set_topic(TOPIC, retention="1d")
    virtual.run_for(2)
    assert kept(client) == list(range(5, 10))


def test_a_longer_age_applies_to_what_is_already_stored(virtual, client, two_days):
    client.set_topic(TOPIC, retention="30d")
    virtual.age(days=27)
    assert kept(client) == list(range(10))


def test_a_new_size_limit_applies_inside_a_segment_that_is_already_stored(virtual, client):
    client.create_topic(TOPIC, partitions=1)
    append_kilobytes(client, range(50))
    client.set_topic(TOPIC, retention_size="12KB")
    virtual.run_for(2)
    assert kept(client) == list(range(40, 50))


@pytest.mark.parametrize("how", ["stop", "crash"])
def test_a_restart_changes_no_age_and_brings_nothing_back(virtual, client, two_days, how):
    virtual.restart(how)
    virtual.age(days=2)
    assert kept(client) == list(range(5, 10))
    virtual.restart(how)
    assert kept(client) == list(range(5, 10))


def test_a_copy_of_the_data_folder_has_the_same_ages(virtual, client, two_days):
    virtual.stop()
    virtual.data = shutil.copytree(virtual.data, virtual.data.with_name("copy"), copy_function=shutil.copyfile)
    virtual.start()
    virtual.age(days=2)
    assert kept(client) == list(range(5, 10))


def test_a_group_that_was_overtaken_is_told_until_it_is_moved_on(virtual, client, two_days):
    consume(client, TOPIC, "g", limit=2)
    virtual.age(days=2)
    for _ in range(2):
        with pytest.raises(logd.RecordsGone, match="logd group seek g --to available") as gone:
            consume(client, TOPIC, "g")
    assert (gone.value.topic, gone.value.partition, gone.value.first, gone.value.end) == (TOPIC, 0, 2, 5)
    assert client.group("g").partitions[0].gone == 3
    assert client.seek("g", "available").gone == 3
    assert consume(client, TOPIC, "g") == list(range(5, 10))


def test_the_same_consumer_goes_on_after_it_is_moved_past_what_is_gone(virtual, client, two_days):
    client.create_group("g", topic=TOPIC)
    virtual.age(days=2)
    with client.consumer(TOPIC, group="g", follow=False) as records:
        with pytest.raises(logd.RecordsGone):
            numbers(records)
        client.seek("g", "available")
        assert numbers(records) == list(range(5, 10))


def test_moving_past_what_is_gone_repeats_nothing_for_a_group_that_lost_nothing(virtual, client, two_days):
    consume(client, TOPIC, "g", limit=7)
    virtual.age(days=2)
    client.seek("g", "available")
    assert consume(client, TOPIC, "g") == [7, 8, 9]


def test_a_group_that_kept_up_and_a_newcomer_notice_nothing(virtual, client, two_days):
    with Follower(client.consumer(TOPIC, group="g")) as member:
        member.wait_for(10)
        virtual.age(days=4)
        client.append(TOPIC, 10)
        assert member.wait_for(11) == list(range(11))
    assert consume(client, TOPIC, "newcomer") == [10]


def test_a_read_from_a_deleted_offset_says_where_to_read_on(virtual, client, two_days):
    virtual.age(days=2)
    with pytest.raises(logd.RecordsGone, match="--from 5"):
        numbers(client.read(TOPIC, start=2))


def test_a_reader_whose_segments_are_deleted_under_it_is_told_exactly_what_it_missed(virtual, client):
    client.create_topic(TOPIC, partitions=1, retention="1d", segment_size="1MB")
    with client.producer(TOPIC) as out:
        for _ in range(200):  # more than a reader fetches ahead
            out.send(bytes(100_000))
    seen = []
    with pytest.raises(logd.RecordsGone) as gone:
        for record in client.read(TOPIC):
            seen.append(record.offset)
            if seen == [0]:
                virtual.age(days=2)
    assert seen + list(range(gone.value.first, gone.value.end)) == list(range(200))


@pytest.mark.parametrize("start", [2, "2000-01-01"])
def test_a_replay_that_would_be_incomplete_is_refused_with_a_position_that_works(virtual, client, start):
    client.create_topic(TOPIC, partitions=1, retention="3d")
    for number in range(6):
        client.append(TOPIC, number, time=datetime(2027, 3, 1 + number, tzinfo=UTC))
        consume(client, TOPIC, "g")
        virtual.age(days=1 if number < 5 else 0)
    with pytest.raises(logd.RecordsGone, match="would be incomplete") as refusal:
        client.replay("g", start=start)
    assert client.group("g").replay is None
    client.replay("g", start=str(refusal.value).split("--from ")[1].split(";")[0])
    assert consume(client, TOPIC, "g") == [3, 4, 5]


@pytest.mark.parametrize("processed", [2, 10])
def test_a_replay_from_0_always_works_and_says_how_much_is_gone(virtual, client, two_days, processed):
    consume(client, TOPIC, "g", limit=processed)
    virtual.age(days=2)
    assert client.replay("g", start=0).gone == 5
    assert consume(client, TOPIC, "g") == list(range(5, 10))


def test_retention_keeps_what_a_replay_needs_for_as_long_as_it_makes_progress(virtual, client, two_days):
    consume(client, TOPIC, "g")
    client.replay("g", start=0)
    for number in range(5):
        virtual.age(hours=23)
        assert consume(client, TOPIC, "g", limit=1) == [number]
    virtual.restart()
    virtual.age(hours=23)
    assert kept(client) == consume(client, TOPIC, "g") == list(range(5, 10))
    virtual.run_for(2)
    assert kept(client) == []


def test_a_replay_that_stalls_for_a_day_holds_nothing_and_is_told_so(virtual, client, two_days):
    consume(client, TOPIC, "g")
    client.replay("g", start=0)
    virtual.age(hours=25)
    with pytest.raises(logd.RecordsGone):
        consume(client, TOPIC, "g")
    client.seek("g", "available")
    assert consume(client, TOPIC, "g") == list(range(5, 10))


def test_what_a_replay_holds_does_not_push_newer_records_out_of_other_partitions(virtual, client):
    client.create_topic(TOPIC, partitions=1)
    append_kilobytes(client, range(30))
    consume(client, TOPIC, "g")
    client.replay("g", start=0)
    client.set_topic(TOPIC, partitions=2, retention_size="20KB")
    virtual.age(hours=1)
    fill(client, TOPIC, range(100, 120), partitions=2)
    virtual.run_for(3)
    assert sorted(kept(client)) == [*range(30), *range(100, 120)]


class UnreadableDisk(Disk):
    unreadable = None  # part of a file's name

    def read(self, name, *args, **kwargs):
        if self.unreadable and self.unreadable in name:
            raise OSError(errno.EIO, "Input/output error")
        return super().read(name, *args, **kwargs)


@pytest.mark.parametrize("limit", [{"retention": "3d"}, {"retention_size": "12KB"}], ids=["age", "size"])
def test_the_sweeper_goes_on_with_the_other_partitions_when_it_cannot_read_one(tmp_path, caplog, limit):
    with virtual_broker(tmp_path, UnreadableDisk) as broker, logd.connect(broker.url) as log, Wire(broker.port) as wire:
        log.create_topic(TOPIC, partitions=2)
        for _ in range(2):
            for key in range(20):
                append_kilobytes(log, [key], key)
            broker.age(days=2)
        broker.disk.unreadable = f"{wire.cursors(TOPIC)[0][1]}-0-"
        log.set_topic(TOPIC, **limit)
        broker.run_for(3)
        assert [each.start > 0 for each in log.topic(TOPIC).partitions] == [False, True]
    assert "Input/output error" in caplog.text


def test_reading_a_range_of_times_says_when_retention_has_cut_into_it(virtual, client, two_days, caplog):
    virtual.age(days=2)
    assert numbers(client.read(TOPIC, start="2000-01-01")) == [5, 6, 7, 8, 9]
    assert "this range is incomplete" in caplog.text


def test_a_size_limit_below_one_batch_keeps_the_newest(virtual, client):
    client.create_topic(TOPIC, partitions=1, retention_size="1KB")
    for start in 0, 500:
        fill(client, TOPIC, range(start, start + 500))
    virtual.run_for(2)
    assert kept(client)[-1] == 999 and kept(client)[0] >= 500
