"""Which commits the broker takes, seen on the wire, where a member can be as stale as the test likes."""

import pytest

from tests.numbered import fill, offsets, owners
from tests.wire import Refused, Wire


@pytest.fixture
def wire(virtual, client):
    fill(client, "movements", range(10))
    with Wire(virtual.port) as wire:
        yield wire


def join(wire, member):
    """The epochs of the member's leases."""
    return [epoch for _, epoch, *_ in wire.ask("Join", group="g", member=member, topics=["movements"])["leases"]]


def commit(wire, member, epoch, offset, partition=0, release=False):
    return wire.ask("Commit", group="g", member=member, offsets=[["movements", partition, epoch, offset, release]])


def test_a_commit_beyond_the_end_is_refused(client, wire):
    [epoch] = join(wire, "a")
    with pytest.raises(Refused, match="Invalid: Offset 11 is past"):
        commit(wire, "a", epoch, 11)
    assert offsets(client, "g") == [0]
    assert commit(wire, "a", epoch, 10) == [True]


def test_a_refused_commit_stores_none_of_its_offsets(client, wire):
    client.set_topic("movements", partitions=2)
    first, second = join(wire, "a")
    with pytest.raises(Refused):
        wire.ask("Commit", group="g", member="a", offsets=[["movements", 0, first, 5], ["movements", 1, second, 1]])
    assert offsets(client, "g") == [0, 0]


def test_a_late_commit_never_moves_a_group_backwards(client, wire):
    [epoch] = join(wire, "a")
    commit(wire, "a", epoch, 7)
    commit(wire, "a", epoch, 3)
    assert offsets(client, "g") == [7]


def test_a_commit_after_the_partition_moved_is_refused_even_once_it_has_moved_back(client, wire):
    [old] = join(wire, "a")
    join(wire, "b")
    wire.ask("Leave", group="g", member="a")
    assert commit(wire, "a", old, 5) == [False]
    join(wire, "a")
    wire.ask("Leave", group="g", member="b")
    assert owners(client, "g") == ["a"]
    assert commit(wire, "a", old, 5) == [False]
    assert offsets(client, "g") == [0]


def test_a_member_cannot_commit_for_another(client, wire):
    [epoch] = join(wire, "a")
    join(wire, "b")
    assert commit(wire, "b", epoch, 5) == commit(wire, "a", epoch, 5, partition=1) == [False]
    assert offsets(client, "g") == [0]


@pytest.mark.parametrize(("move", "offset"), [("replay", 4), ("seek", 0)])
def test_a_commit_from_before_a_replay_or_a_seek_is_refused(client, wire, move, offset):
    [epoch] = join(wire, "a")
    commit(wire, "a", epoch, 4)
    getattr(client, move)("g", 0)
    assert commit(wire, "a", epoch, 4, release=True) == [move == "replay"]  # a replay waits to hear how far it got
    moved = client.group("g")
    assert commit(wire, "a", epoch, 9) == [False]
    assert client.group("g") == moved
    assert offsets(client, "g") == [offset]


def test_a_commit_past_the_end_of_a_replay_is_refused(client, wire):
    commit(wire, "a", *join(wire, "a"), 4)
    client.replay("g", 0)
    commit(wire, "a", *join(wire, "a"), 4, release=True)
    with pytest.raises(Refused, match="Invalid"):
        commit(wire, "a", *join(wire, "a"), 5)
    assert client.group("g").replay.left == 4


def test_a_commit_to_a_deleted_group_neither_revives_it_nor_reaches_its_namesake(client, wire):
    [old] = join(wire, "a")
    wire.ask("Leave", group="g", member="a")
    client.delete_group("g")
    assert commit(wire, "a", old, 5) == [False]
    assert client.groups() == []
    join(wire, "a")
    assert commit(wire, "a", old, 5) == [False]


def test_a_partition_changes_hands_only_once_its_owner_releases_it(client, wire):
    client.set_topic("movements", partitions=2)
    _, epoch = join(wire, "a")
    assert join(wire, "b") == []
    leases = wire.ask("Heartbeat", group="g", member="a", version=-1)["leases"]
    assert [revoked for _, _, _, revoked, _ in leases] == [False, True]
    assert commit(wire, "a", epoch, 0, partition=1, release=True) == [True]
    assert owners(client, "g") == ["a", "b"]
