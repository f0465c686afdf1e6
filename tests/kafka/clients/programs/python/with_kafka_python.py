from contextlib import suppress
from functools import partial

import lines
from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaConnectionError


class Listener(ConsumerRebalanceListener):
    def on_partitions_assigned(self, assigned):
        lines.say_partitions("assigned", assigned)

    def on_partitions_revoked(self, revoked):
        lines.say_partitions("revoked", revoked)


def report(value, stored):
    lines.say("acked", value, stored.partition, stored.offset)


def produce():
    producer = KafkaProducer(**lines.keywords())
    for key, value, time in lines.entries():
        sent = producer.send(lines.topic, value, key, lines.HEADERS, timestamp_ms=time)
        sent.add_callback(partial(report, value))
        sent.add_errback(lines.fail)
    producer.flush()
    producer.close()


def consume():
    consumer = KafkaConsumer(**lines.keywords())
    consumer.subscribe([lines.topic], listener=Listener())
    ended = lines.end_of_input()
    while not ended.is_set():
        with suppress(KafkaConnectionError):  # poll raises it if the broker dies during a handshake
            for records in consumer.poll(200).values():
                for got in records:
                    lines.say_record(got.partition, got.offset, got.key, got.value, got.timestamp, got.headers)
    consumer.close()


{"produce": produce, "consume": consume}[lines.role]()
