"""One story for every client: a group of two, a rebalance, a kill -9 of the broker, and a newcomer."""

from itertools import groupby

import pytest

from tests.kafka.clients.brokers import started
from tests.kafka.clients.catalogue import every_client, together
from tests.kafka.clients.records import HEADERS, PARTITIONS, numbered
from tests.kafka.clients.running import PATIENCE, Member, Producer, wait, wait_for_shares
from tests.processes import until

TOPIC, GROUP = "movements", "reporting"


@pytest.mark.slow
@every_client
def test_a_group_gets_every_record_through_a_rebalance_and_a_crash(clients, tmp_path):
    def story(client):
        with started(tmp_path / client.name) as broker, Producer(client, broker, TOPIC) as producer:
            producer.send()
            wait(lambda: broker.read(TOPIC), producer)
            with Member(client, broker, TOPIC, GROUP) as first:
                wait(lambda: first.values == producer.values, first, producer)
                with Member(client, broker, TOPIC, GROUP) as second:
                    share_and_leave(producer, first, second)
                crash(broker, producer, first)
                wait(lambda: first.values | second.values == producer.values, first, producer)
                producer.finish()
                stored = broker.read(TOPIC)
                broker.wait_for_commit(GROUP, TOPIC, len(stored), first)
                first.finish()
            check_log(client, producer, stored)
            check_deliveries(stored, first, second)
            check_newcomer(client, broker, stored)

    together(story, clients)


def share_and_leave(producer, first, second):
    wait_for_shares(first, second)
    producer.send()
    wait(lambda: first.values | second.values == producer.values, first, second, producer)
    assert {record.partition for record in second.records} == second.partitions
    second.finish()
    wait_for_shares(first)


def crash(broker, producer, member):
    """With records on their way at the kill, records sent while the broker is down, and records sent after."""
    answered = len(producer.lines) + len(member.lines)
    producer.send(numbered(len(producer.sent), 300))
    until(lambda: len(producer.lines) + len(member.lines) > answered, PATIENCE)
    broker.process.kill()
    producer.send()
    broker.process.start()
    producer.send()


def check_log(client, producer, stored):
    values = {(record.partition, record.offset): record.value for record in stored}
    assert set(producer.acked) == set(values.values()) == producer.values
    assert all(values[place] == value for value, place in producer.acked.items() if place[1] >= 0)
    assert {record.headers for record in stored} == {HEADERS}
    if client.sets_times:
        assert {record.entry for record in stored} == set(producer.sent)
    if client.idempotent:
        assert len(stored) == len(producer.sent)
        for _, records in groupby(stored, lambda record: record.partition):
            numbers = [int(record.value) for record in records]
            assert numbers == sorted(numbers)


def check_deliveries(stored, *members):
    """A record may come again, but its first delivery to a member is in the log's order."""
    assert {record for member in members for record in member.records} == set(stored)
    for member in members:
        firsts = dict.fromkeys(member.records)
        assert sorted(firsts, key=lambda record: record.partition) == sorted(firsts)


def check_newcomer(client, broker, committed):
    broker.append(TOPIC, numbered(first=10_000))
    new = set(broker.read(TOPIC)) - set(committed)
    assert {record.partition for record in new} == PARTITIONS
    with Member(client, broker, TOPIC, GROUP) as newcomer:
        wait(lambda: new <= set(newcomer.records), newcomer)
        assert sorted(newcomer.records) == sorted(new)
