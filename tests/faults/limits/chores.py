"""What the mixed load does. Each chore is run again and again, uses new names, and checks what it gets back."""

import json
import socket
from contextlib import closing, contextmanager, suppress
from functools import cache
from urllib.request import Request, urlopen

from confluent_kafka import Consumer, Producer

import logd
from tests.kafka.judge.wire import Connection
from tests.wire import Wire

VALUE = bytes(500)
KEYS = 2000


def prepare(log):
    log.create_topic("events", retention="20s", id_window=5000)
    log.create_topic("sized", partitions=2, retention_size="2MB")
    log.create_topic("balances", partitions=2, compact=True, tombstone_retention="5s")
    log.create_topic("jobs", partitions=2, retention="20s")
    log.create_group("workers", topic="jobs", work=True, attempts=2, backoff="10ms")


@contextmanager
def sending(log, topic):
    """A topic remembers each producer for a day, so only the topics that come and go get new ones."""
    yield (out := _producer(log, topic))
    out.flush()


@cache
def _producer(log, topic):
    return log.producer(topic)


def stream(broker, log, turn):
    with sending(log, "events") as out:
        for number in range(100):
            out.send(VALUE, key=number, id=f"{turn}-{number}")
    with log.consumer("events", group="readers", follow=False) as records:
        assert sum(1 for _ in records) == 100


def retention_and_compaction(broker, log, turn):
    for _ in range(5):
        log.append("sized", VALUE * 40)
    with sending(log, "balances") as out:
        for number in range(turn * 100, turn * 100 + 100):
            out.send(None if number % 7 == 0 else VALUE, key=number % KEYS)


def jobs(broker, log, turn):
    def handle(job):
        if job.value == b"bad":
            raise logd.Retry

    with sending(log, "jobs") as out:
        for number in range(50):
            out.send(b"bad" if number < 2 else VALUE, key=f"{turn}-{number}", delay=0.05 if number % 5 else None)
    log.work("jobs", group="workers", handler=handle, concurrency=2, follow=False)
    log.drop_dead("workers", all=True)


def topics_and_groups(broker, log, turn):
    name = f"brief-{turn}"
    with logd.connect(broker.url, name=name) as own:
        own.create_topic(name, partitions=4, retention_size=100_000 + turn)
        own.set_limit(name, records=1000)
        own.create_group(f"{name}-work", topic=name, work=True, max_backlog=1000)
        for number in range(5):
            own.append(name, VALUE, id=number)
        for _ in range(2):
            with own.consumer(name, group=name, follow=False) as records:
                assert sum(1 for _ in records) == 5
            own.replay(name, "start")
        own.work(name, group=f"{name}-work", handler=id, follow=False)
        for group in name, f"{name}-work":
            own.delete_group(group)
        own.delete_limit(name)
        own.delete_topic(name)


def kafka(broker, log, turn):
    name, settings = f"kafka-{turn}", {"bootstrap.servers": broker.kafka, "client.id": f"client-{turn}"}
    log.create_topic(name, partitions=2)
    producer = Producer(settings | {"enable.idempotence": True})
    for _ in range(100):
        producer.produce(name, VALUE)
    assert producer.flush(60) == 0
    with closing(Consumer(settings | {"group.id": name, "auto.offset.reset": "earliest"})) as consumer:
        consumer.subscribe([name])
        assert [each.value() for each in consumer.consume(100, 60)] == [VALUE] * 100
    log.delete_topic(name)
    with suppress(logd.Conflict):  # its member has yet to leave, and it goes by itself later
        log.delete_group(name)


def http(broker, log, turn):
    def ask(path, body=None):
        with urlopen(Request(f"http://{broker.http}{path}", body), timeout=60) as reply:
            return reply.read()

    name = f"http-{turn}"
    ask(f"/topics/{name}/records", VALUE)
    assert len(json.loads(ask(f"/topics/{name}/records"))["records"]) == 1
    ask("/metrics")
    log.delete_topic(name)


def rude_connections(broker, log, turn):
    """They go with a member in its group, a fetch waiting, replies unread or half a request sent."""
    with Wire(broker.port) as wire:
        wire.ask("Join", group="rude", member=f"member-{turn}", topics=["sized"])
        wire.send("Fetch", cursors=wire.cursors("sized"), size=2**20)
        wire.send("Locate", 60_000, topic=f"never-{turn}", known=0)
        wire.socket.sendall((2**20).to_bytes(4) + bytes(100_000))
    for address in broker.kafka, broker.http:
        with socket.create_connection(Connection(address).address, 60) as half:
            half.sendall(b"\0\0\1\0half" if address == broker.kafka else b"GET /metr")


SECONDS_BETWEEN = {
    stream: 0.5,
    retention_and_compaction: 0.5,
    jobs: 0.5,
    topics_and_groups: 0.5,
    kafka: 2,
    http: 0.5,
    rude_connections: 0.2,
}
