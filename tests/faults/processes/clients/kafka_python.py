"""Through kafka-python."""

import random
import time
from collections import deque
from contextlib import suppress
from itertools import chain

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import CommitFailedError, KafkaConnectionError, KafkaTimeoutError, RebalanceInProgressError

from tests.faults.processes.clients import kafka_settings
from tests.faults.processes.history import Acked
from tests.faults.processes.workload import KAFKA, PARTITIONS, RECORDS, Member, Writer, value_of


def _connect(client, address, settings):
    keywords = {name.replace(".", "_"): value for name, value in settings.items()}
    while True:
        with suppress(KafkaConnectionError, KafkaTimeoutError):
            return client(bootstrap_servers=address, **keywords)


def produce(address):
    producer = _connect(KafkaProducer, address, kafka_settings.PRODUCER)
    writers, waiting = [Writer("kafka-python") for _ in range(PARTITIONS)], deque()
    while True:
        for partition in random.choices(range(PARTITIONS), k=3 if len(waiting) < 200 else 0):
            name = writers[partition].next()
            waiting.append((name, producer.send(RECORDS, value_of(name), partition=partition)))
        time.sleep(0.05)
        while waiting and waiting[0][1].is_done:
            name, future = waiting.popleft()
            stored = future.get()
            Acked(name, (RECORDS, stored.partition, stored.offset)).write()


def consume(address):
    member = Member("kafka-python", KAFKA)
    consumer = _connect(KafkaConsumer, address, kafka_settings.CONSUMER | {"auto.offset.reset": "none"})
    consumer.subscribe([RECORDS])
    owed = False  # stays true if a commit fails
    while True:
        with suppress(KafkaConnectionError, CommitFailedError, RebalanceInProgressError):
            for got in chain(*consumer.poll(1000).values()):
                member.processed(got.partition, got.offset, got.value)
                owed = True
            if owed:
                consumer.commit()
                owed = False
        time.sleep(0.05)
