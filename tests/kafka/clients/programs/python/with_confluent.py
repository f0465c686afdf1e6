import threading

import lines
from confluent_kafka import Consumer, Producer, ShareConsumer


def report(error, message):
    if error:
        lines.fail(error)
    offset = message.offset()
    lines.say("acked", message.value(), message.partition(), -1 if offset is None else offset)


def produce():
    producer = Producer(lines.settings)
    if "transactional.id" in lines.settings:
        producer.init_transactions()

    def send():
        for key, value, time in lines.entries():
            producer.produce(lines.topic, value, key, timestamp=time, headers=lines.HEADERS, on_delivery=report)

    sender = threading.Thread(target=send)
    sender.start()
    while sender.is_alive():
        producer.poll(0.1)
    producer.flush()


def consume():
    consumer = Consumer(lines.settings)
    consumer.subscribe(
        [lines.topic],
        on_assign=lambda _, partitions: lines.say_partitions("assigned", partitions),
        on_revoke=lambda _, partitions: lines.say_partitions("revoked", partitions),
    )
    ended = lines.end_of_input()
    while not ended.is_set():
        if (got := consumer.poll(0.1)) is None:
            continue
        if got.error():
            lines.fail(got.error())
        lines.say_record(got.partition(), got.offset(), got.key(), got.value(), got.timestamp()[1], got.headers())
    consumer.close()


def share():
    with ShareConsumer(lines.settings) as consumer:
        consumer.subscribe([lines.topic])
        ended = lines.end_of_input()
        while not ended.is_set():
            for got in consumer.poll(0.1):
                if got.error():
                    lines.fail(got.error())


{"produce": produce, "consume": consume, "share": share}[lines.role]()
