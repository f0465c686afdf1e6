import asyncio

import lines
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener


class Listener(ConsumerRebalanceListener):
    def on_partitions_assigned(self, assigned):
        lines.say_partitions("assigned", assigned)

    def on_partitions_revoked(self, revoked):
        lines.say_partitions("revoked", revoked)


async def report(value, sent):
    try:
        stored = await sent
    except Exception as error:
        lines.fail(error)
    lines.say("acked", value, *((stored.partition, stored.offset) if stored else (-1, -1)))


async def produce():
    entries = lines.entries()
    async with AIOKafkaProducer(**lines.keywords()) as producer, asyncio.TaskGroup() as reports:
        while entry := await asyncio.to_thread(next, entries, None):
            key, value, time = entry
            sent = await producer.send(lines.topic, value, key, timestamp_ms=time, headers=lines.HEADERS)
            reports.create_task(report(value, sent))


async def consume():
    consumer = AIOKafkaConsumer(**lines.keywords())
    consumer.subscribe([lines.topic], listener=Listener())
    ended = lines.end_of_input()
    async with consumer:
        while not ended.is_set():
            for records in (await consumer.getmany(timeout_ms=200)).values():
                for got in records:
                    lines.say_record(got.partition, got.offset, got.key, got.value, got.timestamp, got.headers)


asyncio.run({"produce": produce, "consume": consume}[lines.role]())
