"""FindCoordinator, JoinGroup, SyncGroup, Heartbeat, LeaveGroup, DescribeGroups and ListGroups."""

from tests.kafka.judge.scenarios.group import Group, Member


def _probe(state, member):
    """Everything that can be asked in any state without changing it."""
    group, script = member.group, member.script
    group.describe(state)
    script.ask("ListGroups", state)
    member.heartbeat(state)
    member.commit(state)
    group.commit(f"no member, {state}", 0)
    impostors = {
        "old generation": member.but(generation=member.generation - 1),
        "future generation": member.but(generation=member.generation + 1),
        "unknown member": member.but(id="stranger"),
        "empty member id": member.but(id=""),
        "unknown instance": member.but(instance="stranger"),
    }
    for who, impostor in script.shuffled(impostors.items()):
        impostor.heartbeat(f"{who}, {state}")
        impostor.sync(f"{who}, {state}")()
        impostor.commit(f"{who}, {state}")
    member.but(id="stranger").join(f"unknown member, {state}")()
    member.but(id="stranger").leave(f"unknown member, {state}")


def coordinators(script):
    for case, key in {"a group": script.name("group"), "empty key": ""}.items():
        script.ask("FindCoordinator", case, before=4, key=key)
        script.ask("FindCoordinator", case, since=4, coordinator_keys=[key])
    script.ask("FindCoordinator", "several groups", since=4, coordinator_keys=[script.name("a"), script.name("b")])
    script.ask("FindCoordinator", "no groups", since=4, coordinator_keys=[])


def wrong_joins(script):
    topic = script.topic(2)
    cases = {
        "session timeout too short": {"session_timeout_ms": 999},
        "session timeout too long": {"session_timeout_ms": 1_800_001},
        "no protocols": {"protocols": []},
        "empty protocol type": {"protocol_type": ""},
        "unknown member": {"member_id": "stranger"},
    }
    for case, fields in script.shuffled(cases.items()):
        Member(Group(script, topic)).join(f"{case}, new group", **fields)()

    leader = Member(Group(script, topic)).lead()
    cases["another protocol type"] = {"protocol_type": "connect"}
    cases["no protocol in common"] = {"protocols": [{"name": "other", "metadata": b""}]}
    for case, fields in script.shuffled(cases.items()):
        Member(leader.group).join(f"{case}, stable group", **fields)()
    leader.sync("another protocol type", since=5, protocol_type="connect")()
    leader.sync("another protocol", since=5, protocol_name="other")()
    leader.sync("null protocol", since=5, protocol_type=None, protocol_name=None)()
    pending = Member(leader.group)
    pending.join("asking for an id", since=4)()
    pending.heartbeat("an id, but not joined")
    leader.heartbeat("after wrong joins")
    pending.leave("an id, but not joined")

    for case, name in {"empty group id": "", "unknown group": script.name("unknown")}.items():
        member = Member(Group(script, topic, name), id="stranger", generation=1)
        member.join(case)()
        member.sync(case)()
        member.heartbeat(case)
        member.leave(case, before=3)
        member.leave(case, since=3)
    Group(script, topic).describe("unknown group")
    Member(Group(script, topic, script.name("any text: é/"))).enter("a group id that is no topic name")()


def rebalances(script):
    group = Group(script, script.topic(3))
    first = Member(group, protocols=("sticky", "range"))
    first.enter("first member")()
    _probe("awaiting the assignment", first)
    first.join("again, awaiting the assignment")()
    first.sync("leader", first)()
    _probe("stable", first)
    first.sync("again, stable")()
    group.describe("authorized operations", since=3, include_authorized_operations=True)
    for states in ["Stable"], ["stable"], ["Empty"], ["Empty", "Stable"], ["nonsense"]:
        script.ask("ListGroups", f"states {' and '.join(states)}", since=4, states_filter=states)

    second = Member(group, protocols=("range",))
    joined = second.enter("second member")
    group.wait("PreparingRebalance", 2)
    _probe("rebalancing", first)
    first.sync("rebalancing")()
    first.join("leader, for a second member")()
    joined()
    synced = second.sync("follower, before the leader")
    first.sync("leader of two", first, second)()
    synced()
    second.join("follower again, unchanged")()
    _probe("stable with two", second)

    second.user_data = b"changed"
    joined = second.join("follower again, changed")
    group.wait("PreparingRebalance", 2)
    first.join("leader, for a changed follower")()
    joined()
    first.sync("leader, leaving one out", first)()
    second.sync("follower, left out")()

    joined = first.join("leader again, unchanged")
    group.wait("PreparingRebalance", 2)
    second.join("follower, for the leader")()
    joined()
    synced = second.sync("follower, whose leader leaves")
    first.leave("leader")
    synced()
    first.heartbeat("after leaving")
    first.leave("twice")
    second.heartbeat("after the leader left")
    second.join("the new leader")()
    second.sync("the new leader", second)()
    second.leave("last member")
    _probe("empty", second)
    Member(group).enter("into an empty group")()


def static_members(script):
    group = Group(script, script.topic(2))
    leader = Member(group, instance="a").lead()
    follower = Member(group, instance="b")
    joined = follower.enter("second static member")
    group.wait("PreparingRebalance", 2)
    leader.join("static leader")()
    joined()
    leader.sync("static leader", leader, follower)()
    _probe("static", follower)

    def restart(who, old, **versions):
        new = Member(group, instance=old.instance)
        new.enter(f"restarted {who}", **versions)()
        new.sync(f"restarted {who}")()
        new.heartbeat(f"restarted {who}")
        old.heartbeat(f"fenced {who}")
        old.commit(f"fenced {who}")
        old.sync(f"fenced {who}")()
        old.but().join(f"fenced {who}")()
        old.leave(f"fenced {who}")
        group.describe(f"after a restarted {who}", since=4)
        return new

    follower = restart("follower", follower)
    leader = restart("leader before version 9", leader, before=9)
    leader = restart("leader", leader, since=9)
    follower.but(instance=None).heartbeat("static member without its instance id")
    follower.but(instance="a").heartbeat("another member's instance id")
    follower.but(id="", instance="stranger").leave("unknown instance")
    follower.but(id="").leave("by instance id alone")
    follower.heartbeat("removed static member")
    leader.heartbeat("after a static member was removed")
    several = [{"member_id": leader.id, "group_instance_id": "a"}, {"member_id": "stranger"}]
    leader.leave("known and unknown members", members=several)
    group.describe("after the static members left")


def late_members(script):
    group = Group(script, script.topic(2))
    hurried = {"since": 1, "rebalance_timeout_ms": 1500}
    late = Member(group).lead(**hurried)
    punctual = Member(group)
    punctual.enter("while a member fails to rejoin", **hurried)()
    punctual.sync("without the late member", punctual)()
    late.heartbeat("too late to rejoin")
    late.commit("too late to rejoin")
    group.describe("without the late member")
