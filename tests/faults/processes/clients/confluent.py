"""Through confluent-kafka, which is librdkafka."""

import random
import time
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from tests.faults.processes.clients import kafka_settings
from tests.faults.processes.history import Acked
from tests.faults.processes.workload import KAFKA, PARTITIONS, RECORDS, Member, Writer, name_of, value_of

_GAVE_UP = KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._TIMED_OUT_QUEUE, KafkaError._WAIT_COORD


def produce(address):
    def report(error, message):
        if error:
            raise KafkaException(error)
        Acked(name_of(message.value()), (RECORDS, message.partition(), message.offset())).write()

    producer = Producer({"bootstrap.servers": address, "retry.backoff.max.ms": 100, **kafka_settings.PRODUCER})
    writers = [Writer("confluent") for _ in range(PARTITIONS)]
    while True:
        for partition in random.choices(range(PARTITIONS), k=3 if len(producer) < 200 else 0):
            producer.produce(RECORDS, value_of(writers[partition].next()), partition=partition, on_delivery=report)
        time.sleep(0.03)
        producer.poll(0)


def consume(address):
    own = {"auto.offset.reset": "error", "fetch.error.backoff.ms": 20}
    while True:
        member = Member("confluent", KAFKA)
        with closing(Consumer({"bootstrap.servers": address, **kafka_settings.CONSUMER, **own})) as consumer:
            _follow(consumer, member)


def _follow(consumer, member):
    """Until librdkafka gives up loading the group's offsets, as it does after a few cuts in a row."""
    consumer.subscribe([RECORDS], on_assign=lambda *_: None)  # so that partitions never move during a commit
    while True:
        got, left = consumer.poll(1), 200
        while got is not None:
            if got.error() and got.error().code() in _GAVE_UP:
                return
            if got.error():
                raise KafkaException(got.error())
            member.processed(got.partition(), got.offset(), got.value())
            got = consumer.poll(0) if (left := left - 1) else None
        with suppress(KafkaException):
            consumer.commit(asynchronous=False)
        time.sleep(0.05)
