"""When the broker counts a member as gone."""

import logd
from tests.numbered import Follower, fill, numbers, offsets, owners
from tests.processes import until
from tests.relay import Relay
from tests.wire import Wire


def members(log):
    return [member.client for member in log.group("g").members]


def test_a_member_whose_connection_closes_is_replaced_at_once_and_what_it_fetched_comes_again(virtual, client):
    fill(client, "movements", range(5))
    with Wire(virtual.port) as wire:
        [[cursor, *_]] = wire.ask("Join", group="g", member="dying", topics=["movements"])["leases"]
        assert wire.ask("Fetch", cursors=[cursor], size=1000)
        heir = Follower(client.consumer("movements", group="g"))
        assert owners(client, "g") == ["dying"]
    with heir:
        assert heir.wait_for(5) == list(range(5))


def test_a_frozen_member_is_replaced_within_ten_seconds_and_joins_again_when_it_thaws(virtual, client):
    fill(client, "movements", range(5))
    with (
        Relay(virtual.port) as relay,
        logd.connect(relay.url, name="frozen") as frozen,
        frozen.consumer("movements", group="g") as records,
    ):
        until(lambda: relay.passed["Heartbeat"])
        relay.flowing.clear()
        virtual.run_for(5)
        assert members(client) == ["frozen"]
        with Wire(virtual.port) as heir:
            assert heir.ask("Join", group="g", member="heir", topics=["movements"])["leases"] == []
            virtual.run_for(5)
            [[_, epoch, *_]] = heir.ask("Heartbeat", group="g", member="heir", version=-1)["leases"]
            heir.ask("Commit", group="g", member="heir", offsets=[["movements", 0, epoch, 3]])
            relay.flowing.set()
            until(lambda: members(client) == ["wire", "frozen"])
        assert numbers(records, 2) == [3, 4]


def test_a_member_keeps_its_partitions_while_its_handler_takes_minutes(virtual, client):
    fill(client, "movements", range(3))
    seen = []
    with (
        Relay(virtual.port) as relay,
        logd.connect(relay.url) as slow,
        slow.consumer("movements", group="g", follow=False) as records,
    ):
        for record in records:
            seen.append(record.json())
            for _ in range(48 if seen == [0] else 0):  # two minutes, at a pace that a real heartbeat can follow
                beats = relay.passed["Heartbeat"]
                virtual.run_for(2.5)
                until(lambda beats=beats: relay.passed["Heartbeat"] > beats)
    assert (seen, relay.passed["Join"], offsets(client, "g")) == ([0, 1, 2], 1, [3])


def test_a_member_goes_on_through_a_restart_without_a_repeat(virtual, client):
    fill(client, "movements", range(5))
    with Follower(client.consumer("movements", group="g")) as member:
        member.wait_for(5)
        before = owners(client, "g")
        virtual.restart()
        fill(client, "movements", range(5, 10))
        assert member.wait_for(10) == list(range(10))
        assert owners(client, "g") == before


def test_a_member_that_does_not_come_back_after_a_restart_is_dropped(virtual, client):
    client.create_topic("movements")
    with Wire(virtual.port) as wire:
        wire.ask("Join", group="g", member="lost", topics=["movements"])
        virtual.restart()
    virtual.run_for(10)
    assert members(client) == []


def test_a_consumer_that_stops_at_the_end_waits_out_a_member_that_was_lost_in_a_restart(virtual, client):
    fill(client, "movements", range(3))
    with Wire(virtual.port) as wire:
        wire.ask("Join", group="g", member="lost", topics=["movements"])
        virtual.restart()
    with Follower(client.consumer("movements", group="g", follow=False)) as member:
        virtual.run_for(5)
        assert until(lambda: member.numbers == [0, 1, 2], seconds=5)


def test_a_jump_of_the_wall_clock_drops_no_member(virtual, client):
    client.create_topic("movements")
    with Wire(virtual.port) as wire:
        wire.ask("Join", group="g", member="a", topics=["movements"])
        virtual.age(days=30)
        assert members(client) == ["wire"]
