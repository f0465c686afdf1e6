"""logd and Kafka behind one interface, so that Kafka can show a test to be right."""

import os
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import confluent_kafka

import logd
from bench.brokers.kafka import Kafka
from tests.kafka.clients.records import PARTITIONS, Record
from tests.kafka.clients.running import PATIENCE, wait
from tests.processes import BrokerProcess

ON_KAFKA = os.environ.get("TEST_BROKER") == "kafka"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _record(partition, offset, key, value, time, headers):
    headers = ",".join(f"{name}={data.decode()}" for name, data in headers)
    return Record(partition, offset, (key or b"").decode(), value.decode(), time, headers)


class Broker:
    """`process` can be killed and started. `append`, `read` and `size` do not use the client under test."""

    def __init__(self, process, bootstrap):
        self.process = process
        self.bootstrap = bootstrap

    @contextmanager
    def observer(self, group="observer"):
        """A consumer that joins no group and commits nothing."""
        settings = {"bootstrap.servers": self.bootstrap, "group.id": group, "enable.auto.commit": False}
        with confluent_kafka.Consumer({**settings, "enable.partition.eof": True, "fetch.wait.max.ms": 10}) as consumer:
            yield consumer

    def wait_for_commit(self, group, topic, count, *members):
        """Until the group's offsets are past `count` records."""
        partitions = [confluent_kafka.TopicPartition(topic, each) for each in PARTITIONS]
        with self.observer(group) as consumer:
            wait(lambda: sum(max(p.offset, 0) for p in consumer.committed(partitions, PATIENCE)) == count, *members)


class LogdBroker(Broker):
    def append(self, topic, entries, compression=None):
        with logd.connect(self.process.url) as log, log.producer(topic, compression=compression) as out:
            for key, value, time in entries:
                out.send(value, key=key, time=EPOCH + timedelta(milliseconds=time), headers={"source": "bank"})

    def read(self, topic):
        with logd.connect(self.process.url) as log:
            try:
                records = list(log.read(topic))
            except logd.NotFound:
                return []
        return sorted(_record(r.partition, r.offset, r.key, r.value, r.timestamp, r.headers.items()) for r in records)

    def size(self, topic):
        with logd.connect(self.process.url) as log:
            return log.topic(topic).size


class KafkaBroker(Broker):
    def append(self, topic, entries, compression=None):
        settings = {"bootstrap.servers": self.bootstrap, "enable.idempotence": True, "partitioner": "murmur2"}
        producer = confluent_kafka.Producer({**settings, "compression.type": compression or "none"})
        for key, value, time in entries:
            producer.produce(topic, value, key, timestamp=time, headers={"source": "bank"})
        assert producer.flush(PATIENCE) == 0

    def read(self, topic):
        records = []
        with self.observer() as consumer:
            unread = set(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
            consumer.assign(
                [confluent_kafka.TopicPartition(topic, p, confluent_kafka.OFFSET_BEGINNING) for p in unread]
            )
            while unread:
                got = consumer.poll(PATIENCE)
                if got.error():
                    unread.discard(got.partition())
                else:
                    fields = got.key(), got.value(), got.timestamp()[1], got.headers() or []
                    records.append(_record(got.partition(), got.offset(), *fields))
        return sorted(records)

    def size(self, topic):
        return sum(each.stat().st_size for each in self.process.folder.glob(f"data/{topic}-?/*.log"))


@contextmanager
def started(folder):
    """logd, or Kafka if the environment has TEST_BROKER=kafka."""
    folder.mkdir(exist_ok=True)
    if ON_KAFKA:
        with Kafka(folder, num_partitions=len(PARTITIONS)) as process:
            yield KafkaBroker(process, process.bootstrap)
    else:
        process = BrokerProcess(folder).start()
        try:
            yield LogdBroker(process, process.kafka)
        finally:
            process.kill()
