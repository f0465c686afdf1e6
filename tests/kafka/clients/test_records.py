"""What one side writes the other reads, with its key, headers and time."""

from contextlib import closing
from itertools import cycle

import confluent_kafka
import kafka

from tests.kafka.clients.catalogue import every_client, together
from tests.kafka.clients.records import HEADERS, KEYS, PARTITIONS, START, numbered
from tests.kafka.clients.running import PATIENCE, Member, Producer, wait

ACKS = "all", "all", "1", "0"  # one for each compression. Kafka drops what comes with acks=0 to a topic just created
WIDTH = 2000  # mostly zeros, so that even a batch of one record shrinks


@every_client
def test_what_a_client_produces_is_stored_intact_with_every_acks_and_compression(clients, lasting, topic):
    def produce(client, name, compression, acks, entries):
        with Producer(client, lasting, name, {"compression.type": compression, "acks": acks}) as producer:
            producer.send(entries)
            # With acks=0, a client may drop what it has not yet written when it closes.
            wait(lambda: producer.values <= {record.value for record in lasting.read(name)}, producer)
            producer.finish()
            assert set(producer.acked) == producer.values

    def cases(client):
        name, sent, size = f"{topic}-{client.name}", [], 0
        for compression, acks in zip(cycle(client.compressions), ACKS):
            entries = numbered(len(sent), width=WIDTH)
            produce(client, name, compression, acks, entries)
            sent += entries
            before, size = size, lasting.size(name)
            assert size - before < KEYS * WIDTH / 2, f"{compression} did not compress"
        stored = lasting.read(name)
        fields = slice(3 if client.sets_times else 2)
        assert sorted(record.entry[fields] for record in stored) == sorted(entry[fields] for entry in sent)
        assert {record.headers for record in stored} == {HEADERS}

    together(cases, clients)


@every_client
def test_a_client_consumes_intact_what_was_appended_with_every_compression(clients, lasting, topic, group):
    def consume(client):
        name, sent = f"{topic}-{client.name}", []
        for compression in None, *client.compressions:
            entries = numbered(len(sent), width=WIDTH)
            lasting.append(name, entries, compression)
            sent += entries
        with Member(client, lasting, name, f"{group}-{client.name}") as member:
            wait(lambda: len(member.records) >= len(sent), member)
        assert sorted(member.records) == lasting.read(name)
        assert sorted(record.entry for record in member.records) == sorted(sent)
        assert {record.headers for record in member.records} == {HEADERS}

    together(consume, clients)


def test_a_time_gives_the_first_offset_at_or_after_it(lasting, topic):
    entries = numbered(count=4 * KEYS)
    lasting.append(topic, entries[KEYS : 2 * KEYS] + entries[:KEYS], "lz4")  # the earliest arrive late
    lasting.append(topic, entries[2 * KEYS :])
    stored = lasting.read(topic)

    with lasting.observer() as confluent, closing(kafka.KafkaConsumer(bootstrap_servers=lasting.bootstrap)) as python:
        for time in START - 1, START + 10, START + KEYS + 30, START + 3 * KEYS, START + 4 * KEYS:
            firsts = {record.partition: record for record in reversed(stored) if record.time >= time}

            found = python.offsets_for_times({kafka.TopicPartition(topic, each): time for each in PARTITIONS})
            assert {place.partition: (at.offset, at.timestamp) for place, at in found.items() if at} == {
                partition: (record.offset, record.time) for partition, record in firsts.items()
            }

            asked = [confluent_kafka.TopicPartition(topic, each, time) for each in PARTITIONS]
            found = confluent.offsets_for_times(asked, PATIENCE)
            assert {at.partition: at.offset for at in found if at.offset != confluent_kafka.OFFSET_END} == {
                partition: record.offset for partition, record in firsts.items()
            }
