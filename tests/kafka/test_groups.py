"""What a group of Kafka's clients shares with logd's own: restarts, timers, replays and offsets."""

from datetime import UTC, datetime

import pytest

import logd
from logd.kafka.codes import Code
from tests.numbered import consume
from tests.processes import until


def day(number):
    return datetime(2027, 3, number, tzinfo=UTC)


@pytest.fixture(autouse=True)
def five_records(client):
    client.create_topic("t", partitions=1)
    for number in range(5):
        client.append("t", number, time=day(number + 1))


@pytest.fixture
def member(kafka):
    assert kafka.join_alone() == 0
    return kafka


@pytest.mark.parametrize("how", ["crash", "stop"])
def test_a_restart_keeps_the_generation_and_the_offsets(virtual, client, member, how):
    assert member.commit(3, committed_metadata="note") == 0
    virtual.restart(how)
    member.close()
    virtual.run_for(5)
    assert (member.heartbeat(), member.committed(), member.committed("metadata")) == (0, 3, "note")
    [progress] = client.group("g").partitions
    assert (progress.member, progress.lag) == (member.id, 2)


def test_a_member_outlives_its_connection_but_not_its_session(virtual, client, member):
    member.close()
    virtual.run_for(9)
    assert len(client.group("g").members) == 1
    virtual.run_for(2)
    assert client.group("g").members == []
    assert member.heartbeat() == Code.UNKNOWN_MEMBER_ID


def test_a_rebalance_keeps_those_who_wait_and_drops_one_who_only_heartbeats(virtual, member, connect):
    second = connect()
    second.begin_join()
    until(lambda: member.heartbeat() == Code.REBALANCE_IN_PROGRESS)
    for _ in range(3):
        virtual.run_for(5)
        assert member.heartbeat() == Code.REBALANCE_IN_PROGRESS
    virtual.now += 60_000
    assert member.heartbeat() == Code.UNKNOWN_MEMBER_ID
    assert [each["member_id"] for each in second.joined()["members"]] == [second.id]


def test_a_leader_that_never_assigns_is_dropped(virtual, kafka):
    kafka.begin_join()
    kafka.joined()
    virtual.now += 60_000
    assert kafka.heartbeat() == Code.UNKNOWN_MEMBER_ID


def test_a_new_group_has_no_offset_unless_logd_made_it(client, member):
    assert member.committed() == -1
    member.leave()
    client.delete_group("g")
    client.create_group("g", topic="t")
    assert (member.join_alone(), member.committed()) == (0, 0)


def test_a_group_keeps_its_offsets_from_one_protocol_to_the_other(client, member):
    member.commit(2)
    with pytest.raises(logd.Conflict, match="Kafka's clients"):
        consume(client, "t", "g")
    member.leave()
    with client.consumer("t", group="g", follow=False) as records:
        assert member.join_alone() == member.commit(0) == Code.INCONSISTENT_GROUP_PROTOCOL
        assert [record.json() for record in records] == [2, 3, 4]
    assert (member.join_alone(), member.committed()) == (0, 5)


@pytest.mark.parametrize("settings", [{"work": True}, {"where": "key=a*"}])
def test_a_group_whose_rules_they_cannot_follow_is_refused(client, kafka, settings):
    client.create_group("g", topic="t", **settings)
    assert kafka.join_alone() == kafka.commit(1) == Code.INCONSISTENT_GROUP_PROTOCOL


def test_a_filter_cannot_be_put_on_running_members(client, member):
    with pytest.raises(logd.Conflict, match="--where"):
        client.set_group("g", where="key=a*")


def test_a_commit_past_the_end_is_refused(member):
    assert (member.commit(5), member.commit(6), member.committed()) == (0, Code.OFFSET_OUT_OF_RANGE, 5)


def test_a_leader_epoch_from_another_broker_is_not_handed_back(member):
    member.commit(1, committed_leader_epoch=7)
    assert member.committed("committed_leader_epoch") == 0


def test_a_replay_rewinds_running_members_and_no_late_commit_undoes_it(virtual, client, member, connect):
    member.commit(4)
    plan = client.replay("g", day(2))
    assert (plan.members, plan.again) == (1, 3)
    virtual.restart()
    member.close()
    assert member.heartbeat() == member.commit(5) == connect().commit(5) == Code.UNKNOWN_MEMBER_ID
    assert (member.join_alone(), member.committed()) == (0, 1)
    member.commit(3)
    assert (client.group("g").replay.left, member.committed()) == (1, 3)
    member.commit(5)
    assert (client.group("g").replay, member.committed()) == (None, 5)


def as_kafka_python(member, restarting=None):
    if restarting:
        restarting.restart()
        member.close()
    member.ask("ApiVersions", client_software_name="kafka-python", client_software_version="3")


@pytest.mark.parametrize("restarts", [False, True])
def test_kafka_python_is_made_to_forget_its_positions_after_a_replay_in_a_rebalance(virtual, client, member, restarts):
    as_kafka_python(member)
    member.begin_join()
    member.joined()
    client.replay("g", 0)
    assert member.sync() == Code.UNKNOWN_MEMBER_ID
    as_kafka_python(member, restarts and virtual)
    assert (member.join_alone(), member.has_partition) == (0, False)
    as_kafka_python(member, restarts and virtual)
    assert member.heartbeat() == Code.REBALANCE_IN_PROGRESS
    member.begin_join()
    member.joined()
    assert (member.sync(), member.has_partition, member.heartbeat()) == (0, True, 0)


def test_kafka_python_is_made_to_forget_its_positions_after_its_session_and_its_connection_end(virtual, member):
    member.close()
    virtual.run_for(11)
    as_kafka_python(member)
    assert (member.join_alone(), member.has_partition) == (0, False)


def test_kafka_python_needs_only_one_rebalance_after_any_other_replay(client, member):
    as_kafka_python(member)
    client.replay("g", 0)
    assert member.heartbeat() == Code.UNKNOWN_MEMBER_ID
    assert (member.join_alone(), member.has_partition, member.heartbeat()) == (0, True, 0)


def test_a_replay_from_0_reaches_a_group_that_has_committed_nothing(client, member):
    client.replay("g", 0)
    assert (member.heartbeat(), member.committed()) == (Code.UNKNOWN_MEMBER_ID, 0)


@pytest.mark.parametrize("began", [0, 5])
def test_members_that_have_committed_nothing_go_back_to_where_they_began(virtual, client, member, began):
    member.fetch(began)
    member.heartbeat()
    assert (member.committed(), client.group("g").lag) == (-1, 5 - began)
    virtual.restart()
    member.close()
    client.append("t", 5)
    member.heartbeat()
    member.fetch(6)
    client.replay("g", "end")
    assert member.committed() == began


def test_a_member_that_began_at_the_end_can_be_rewound(client, member):
    member.fetch(5)
    assert (client.replay("g", 3).again, member.committed()) == (2, 3)


def test_members_do_not_take_their_positions_to_a_new_topic_of_the_same_name(client, member):
    member.commit(3)
    client.delete_topic("t")
    client.create_topic("t", partitions=1)
    assert (member.heartbeat(), member.join_alone(), member.committed()) == (Code.UNKNOWN_MEMBER_ID, 0, -1)


def test_a_replay_never_skips_and_takes_no_end(client, member):
    member.commit(1)
    with pytest.raises(logd.Conflict, match="Leave out --until"):
        client.replay("g", day(1), day(3))
    assert client.replay("g", 0, dry_run=True).again == 1
    assert member.heartbeat() == 0
    client.replay("g", day(4))
    assert member.committed() == 1


def test_cancelling_and_seeking_move_running_members_too(client, member):
    member.commit(4)
    client.replay("g", 0)
    member.join_alone()
    client.cancel_replay("g")
    assert (member.heartbeat(), member.join_alone(), member.committed()) == (Code.UNKNOWN_MEMBER_ID, 0, 4)
    client.seek("g", "end")
    assert (member.heartbeat(), member.committed()) == (Code.UNKNOWN_MEMBER_ID, 5)


@pytest.mark.parametrize(("commits", "left"), [(False, []), (True, ["g"])])
def test_an_idle_group_goes_only_if_it_has_no_offsets(virtual, client, member, commits, left):
    if commits:
        member.commit(1)
    member.leave()
    virtual.age(days=400)
    assert [each.name for each in client.groups()] == left


def test_logds_own_groups_are_described_with_their_partitions(client, kafka):
    with client.consumer("t", group="g"):
        [group] = kafka.ask("DescribeGroups", groups=["g"])["groups"]
    assert group["group_state"] == "Stable"
    assert b"\0\1t\0\0\0\1\0\0\0\0" in group["members"][0]["member_assignment"]
