"""A group's stored offsets."""

import pytest

import logd
from tests.numbered import consume, fill, offsets


def test_a_group_gets_everything_once_and_then_only_what_is_new(log, topic, group):
    fill(log, topic, range(100), partitions=4)
    assert sorted(consume(log, topic, group)) == list(range(100))
    assert consume(log, topic, group) == []
    fill(log, topic, [100], partitions=4)
    assert log.group(group).lag == 1
    assert consume(log, topic, group) == [100]


def test_what_one_group_does_never_changes_what_another_receives(log, topic, group):
    fill(log, topic, range(10))
    consume(log, topic, group, limit=4)
    assert consume(log, topic, f"{group}-2") == list(range(10))
    log.replay(f"{group}-2", start=0)
    log.delete_group(f"{group}-2")
    assert consume(log, topic, group) == list(range(4, 10))


def test_a_group_keeps_its_place_in_each_of_its_topics(log, topic, group):
    other = f"{topic}-2"
    fill(log, topic, range(5))
    fill(log, other, range(5, 10))
    assert consume(log, topic, group, limit=2) == [0, 1]
    assert sorted(consume(log, [topic, other], group)) == list(range(2, 10))
    assert (log.group(group).topics, offsets(log, group)) == ([topic, other], [5, 5])


def test_start_places_a_new_group_and_does_nothing_to_one_that_exists(log, topic, group):
    fill(log, topic, range(10))
    assert consume(log, topic, group, start=-3, limit=1) == [7]
    assert consume(log, topic, group, start="start") == [8, 9]


def test_a_group_that_starts_at_the_end_misses_nothing_from_then_on(log, topic, group):
    fill(log, topic, range(10))
    assert consume(log, topic, group, start="end") == []
    fill(log, topic, [10])
    assert consume(log, topic, group, start="end") == [10]


def test_a_group_reads_added_partitions_from_their_beginning(log, topic, group):
    log.create_topic(topic, partitions=1)
    log.create_group(group, topic=topic, start="end")
    log.set_topic(topic, partitions=4)
    fill(log, topic, range(40), partitions=4)
    assert sorted(consume(log, topic, group)) == list(range(40))


@pytest.mark.parametrize("how", ["stop", "crash"])
def test_a_group_that_was_idle_for_months_resumes_where_it_was(virtual, client, how):
    fill(client, "movements", range(10))
    consume(client, "movements", "monthly", limit=4)
    virtual.age(days=400)
    virtual.restart(how)
    virtual.age(days=400)
    assert consume(client, "movements", "monthly") == list(range(4, 10))


@pytest.mark.parametrize("how", ["stop", "crash"])
def test_a_deleted_group_stays_deleted_and_its_name_starts_afresh(virtual, client, how):
    fill(client, "movements", range(3))
    consume(client, "movements", "reporting")
    virtual.restart("stop")  # so that the snapshot has the group
    client.delete_group("reporting")
    virtual.restart(how)
    assert client.groups() == []
    assert consume(client, "movements", "reporting") == [0, 1, 2]


def test_creating_a_group_again_does_nothing_unless_its_topics_differ(log, topic, group):
    fill(log, topic, range(3))
    log.create_topic(f"{topic}-2")
    consume(log, topic, group)
    assert log.create_group(group, topic=topic).lag == 0
    with pytest.raises(logd.Conflict, match="exists on other topics"):
        log.create_group(group, topic=f"{topic}-2")


def test_setting_a_groups_topics_keeps_its_place_in_those_that_stay(log, topic, group):
    names = [f"{topic}-{letter}" for letter in "abc"]
    for name in names:
        fill(log, name, range(3))
    consume(log, names[:2], group)
    assert log.set_group(group, topic=names[1:]).topics == names[1:]
    assert offsets(log, group) == [3, 0]


def test_a_group_cannot_be_deleted_or_lose_a_topic_under_its_members(log, topic, group):
    log.create_topic(topic)
    with log.consumer(topic, group=group):
        for attempt in lambda: log.delete_group(group), lambda: log.set_group(group, topic=[]):
            with pytest.raises(logd.Conflict, match="Stop them first"):
                attempt()


def test_a_group_that_cannot_be_placed_is_not_created(log, topic, group):
    fill(log, topic, range(3))
    with pytest.raises(logd.Invalid, match="past the end"):
        consume(log, topic, group, start=4)
    with pytest.raises(logd.NotFound):
        log.group(group)
