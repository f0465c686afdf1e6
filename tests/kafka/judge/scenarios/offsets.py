"""OffsetCommit, OffsetFetch, OffsetDelete and DeleteGroups."""

from tests.kafka.judge.batches import batch
from tests.kafka.judge.scenarios.group import Group, Member
from tests.kafka.judge.scenarios.partition import Partition


def _filled_topic(script):
    topic = script.topic(2)
    for index in 0, 1:
        Partition(script, topic, index).produce("filling", batch())
    return topic


def commits(script):
    topic, other = _filled_topic(script), _filled_topic(script)
    group = Group(script, topic)
    group.offsets("unknown group")
    group.offsets("all, unknown group", since=2, topics=None)
    for _ in range(15):
        where = {"topic": script.random.choice([topic, other]), "index": script.random.randrange(2)}
        group.commit("any offset", script.random.randrange(4), **where)
        group.offsets("any offset", require_stable=script.random.random() < 0.5)
        group.offsets("all", since=2, topics=None)
    group.describe("offsets alone")
    script.ask("ListGroups", "offsets alone")
    group.offsets("no topics", topics=[])
    group.offsets("unknown topic", topic=script.name("unknown"))
    group.offsets("unknown partition", indexes=[99, -1])

    cases = {
        "past the end": {"offset": 1000},
        "offset -1": {"offset": -1},
        "offset -5": {"offset": -5},
        "metadata": {"metadata": "é note"},
        "null metadata": {"metadata": None},
        "metadata of 4096": {"metadata": "m" * 4096},
        "metadata of 4097": {"metadata": "m" * 4097},
        "a leader epoch": {"epoch": 0, "since": 6},
        "unknown topic": {"topic": script.name("unknown")},
        "unknown partition": {"index": 99},
        "a generation in an unknown group": {"generation_id_or_member_epoch": 1, "member_id": "stranger"},
        "a member id without a generation": {"member_id": "stranger"},
    }
    for case, fields in script.shuffled(cases.items()):
        group = Group(script, topic)
        group.commit(case, **fields)
        group.offsets(f"after {case}", since=5)
    nameless = Group(script, topic, "")
    nameless.commit("empty group id")
    nameless.offsets("empty group id")

    group = Group(script, other)
    group.commit("before its topic is deleted")
    script.change("DeleteTopics", "with offsets", before=6, topic_names=[other], timeout_ms=10_000)
    group.offsets("deleted topic")
    group.offsets("all, deleted topic", since=2, topics=None)


def deleting_offsets(script):
    topic, other = _filled_topic(script), _filled_topic(script)
    group = Group(script, topic)
    group.delete_offset("unknown group")
    Group(script, topic, "").delete_offset("empty group id")
    for name in topic, other:
        for index in 0, 1:
            group.commit("before deleting", topic=name, index=index)
    group.delete_offset("no members")
    group.delete_offset("already deleted")
    group.delete_offset("unknown topic", topic=script.name("unknown"))
    group.delete_offset("unknown partition", index=99)
    Member(group).lead()
    group.delete_offset("a subscribed topic", index=1)
    group.delete_offset("a topic that no member reads", topic=other)
    group.offsets("after deleting offsets", since=2, topics=None)
    connectors = Group(script, topic, protocol_type="connect")
    Member(connectors).lead()
    connectors.delete_offset("members that are not consumers")


def deleting_groups(script):
    topic = _filled_topic(script)
    group = Group(script, topic)
    group.delete("unknown group")
    member = Member(group).lead()
    member.commit("before deleting")
    group.delete("with a member")
    member.leave("before deleting")
    group.delete("empty group")
    group.delete("already deleted")
    group.describe("deleted group")
    group.offsets("deleted group")
    script.ask("ListGroups", "deleted group")
    Member(group).lead()

    plain = Group(script, topic)
    plain.commit("before deleting")
    names = [plain.name, group.name, script.name("unknown")]
    script.ask("DescribeGroups", "several groups", groups=names)
    script.ask("DeleteGroups", "several groups", groups_names=names)
