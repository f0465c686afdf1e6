"""The ways of rebalancing that are not a client's default."""

from contextlib import ExitStack

from tests.kafka.clients.catalogue import CONFLUENT, confluent_and_java
from tests.kafka.clients.records import KEYS, numbered
from tests.kafka.clients.running import Member, wait, wait_for_shares

BRISK = {"heartbeat.interval.ms": 200}  # a member learns of a rebalance from its next heartbeat


@confluent_and_java
def test_a_cooperative_member_gives_up_only_the_partitions_that_move(client, lasting, topic, group):
    sticky = (
        "cooperative-sticky" if client is CONFLUENT else "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"
    )
    settings = {"partition.assignment.strategy": sticky, **BRISK}
    lasting.append(topic, numbered())
    with Member(client, lasting, topic, group, settings) as first:
        wait(lambda: len(first.records) == KEYS, first)
        with Member(client, lasting, topic, group, settings) as second:
            wait_for_shares(first, second)
            moved = second.partitions
            lasting.append(topic, numbered(KEYS))
            wait(lambda: len(first.values | second.values) == 2 * KEYS, first, second)
            second.finish()
        wait_for_shares(first)
        assert {int(each) for revoked in first.said("revoked") for each in revoked} == moved
    assert {record.partition for record in second.records} == moved
    assert sorted({*first.records, *second.records}) == lasting.read(topic)


@confluent_and_java
def test_a_static_member_that_restarts_gets_its_partitions_back_without_a_rebalance(client, lasting, topic, group):
    def start(name):
        return running.enter_context(Member(client, lasting, topic, group, {"group.instance.id": name, **BRISK}))

    def restart(name, member, other):
        undisturbed = other.holdings
        member.kill()
        successor = start(name)
        wait_for_shares(successor, other)
        assert successor.partitions == member.partitions
        assert other.holdings == undisturbed
        return successor

    lasting.append(topic, numbered())
    with ExitStack() as running:
        leader = start("leader")
        wait_for_shares(leader)
        follower = start("follower")
        wait_for_shares(leader, follower)

        follower = restart("follower", follower, leader)
        leader = restart("leader", leader, follower)

        lasting.append(topic, numbered(KEYS))
        wait(lambda: {entry.value for entry in numbered(KEYS)} <= leader.values | follower.values, leader, follower)
