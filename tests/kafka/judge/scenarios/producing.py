"""Produce and InitProducerId."""

from tests.kafka.judge.batches import CODECS, YESTERDAY, batch, random_records, record
from tests.kafka.judge.scenarios.partition import Partition, missing


def sound_batches(script):
    topic = script.topic(len(CODECS))
    for index, codec in enumerate(CODECS):
        partition = Partition(script, topic, index)
        for acks in script.shuffled([-1, 0, 1] * 2):
            records = batch(record(), *random_records(script.random), codec=codec)
            receive = partition.send(f"{codec}, acks {acks}", records, acks=acks, since=7 if codec == "zstd" else 0)
            if acks:
                receive()
        partition.produce(f"{codec}, last", batch())
        partition.fetch(f"what was produced with {codec}", since=10 if codec == "zstd" else 0)

    def several():
        return [{"index": index, "records": batch()} for index in script.shuffled([0, 1, 99])]

    data = [{"name": name, "partition_data": several()} for name in (topic, script.topic(2), script.name("unknown"))]
    partition.produce("several partitions, some unknown", None, topic_data=data)


def spoiled_batches(script):
    """Each has a partition to itself, so that accepting one does not shift the offsets of the others."""
    cases = {
        "wrong checksum": batch()[:-2] + b"!\0",
        "cut short": batch()[:-5],
        "cut inside the header": batch()[:30],
        "trailing bytes": batch() + b"\0\0\0",
        "no bytes": b"",
        "two batches": batch() * 2,
        "length too small": batch(length=5),
        "magic 1": batch(magic=1),
        "magic 3": batch(magic=3),
        "base offset not 0": batch(base_offset=7),
        "count of 0": batch(count=0),
        "count too low": batch(count=2, last_offset_delta=1),
        "count too high": batch(count=4, last_offset_delta=3),
        "last offset delta too high": batch(last_offset_delta=9),
        "offsets out of order": batch(offsets=[1, 0, 2]),
        "offsets out of order, compressed": batch(offsets=[1, 0, 2], codec="gzip"),
        "unknown codec": batch(attributes=6),
        "not really gzip": batch(attributes=1),
        "log append time": batch(attributes=8),
        "transactional": batch(attributes=16, producer_id=5, epoch=0, sequence=0),
        "control": batch(attributes=32),
        "max timestamp too low": batch(max_timestamp=YESTERDAY - 5),
        "no timestamp": batch(record(timestamp=-1)),
        "timestamp far ahead": batch(record(timestamp=YESTERDAY + 10 * 86_400_000)),
        "producer without a sequence": batch(producer_id=5, epoch=0),
    }
    topic = script.topic(len(cases))
    for index, (case, records) in enumerate(script.shuffled(cases.items())):
        partition = Partition(script, topic, index)
        partition.produce(case, records)
        partition.offset(f"after {case}")


def wrong_produce_requests(script):
    partition = Partition(script)
    for case, nowhere in missing(script, partition.topic).items():
        nowhere.produce(case, batch())
    for acks in 2, -2:
        partition.produce("bad acks", batch(), acks=acks)
    partition.produce("no topics", None, topic_data=[])
    partition.offset("after refusals")
    Partition(script).produce("zstd before version 7", batch(codec="zstd"), before=7)
    Partition(script).produce("above the default size", batch(record(value=bytes(1_100_000))))
    Partition(script, partition.topic, 99).send("refused, acks 0", batch(), acks=0)
    partition.offset("after a refusal with acks 0")

    small = script.topic(3, {"max.message.bytes": "2000"})
    Partition(script, small, 0).produce("record too large", batch(record(value=bytes(3000))))
    Partition(script, small, 1).produce("small records, batch too large", batch(*[record()] * 30))
    Partition(script, small, 2).produce("too large until compressed", batch(record(value=bytes(3000)), codec="gzip"))

    compacted = Partition(script, script.topic(1, {"cleanup.policy": "compact"}))
    compacted.produce("compacted, empty key and tombstone", batch(record(key=b""), record(value=None)))
    for codec in "none", "lz4":
        for versions in {"before": 8}, {"since": 8}:
            compacted.produce("compacted, no key", batch(record(), record(key=None), codec=codec), **versions)
    compacted.offset("after records without keys")


# The epoch and first sequence of each batch of three records. Only the last is in question.
SEQUENCES = {
    "in order": [(0, 0), (0, 3), (0, 6)],
    "duplicate of the last": [(0, 0), (0, 3), (0, 3)],
    "duplicate of the fifth last": [*((0, 3 * n) for n in range(6)), (0, 3)],
    "duplicate of the sixth last": [*((0, 3 * n) for n in range(6)), (0, 0)],
    "gap": [(0, 0), (0, 4)],
    "overlap": [(0, 0), (0, 2)],
    "first sequence not 0": [(0, 5)],
    "first epoch not 0": [(3, 0)],
    "raised epoch": [(0, 0), (1, 0)],
    "raised epoch, sequence not 0": [(0, 0), (1, 3)],
    "old epoch": [(1, 0), (0, 3)],
    "duplicate from an old epoch": [(0, 0), (1, 0), (0, 0)],
}


def idempotence(script):
    def new_producer(case="new", **fields):
        reply = script.ask("InitProducerId", case, transactional_id=None, transaction_timeout_ms=60_000, **fields)
        return reply["producer_id"]

    topic = script.topic(len(SEQUENCES))
    for index, (case, steps) in enumerate(script.shuffled(SEQUENCES.items())):
        partition, producer = Partition(script, topic, index), new_producer()
        for number, (epoch, sequence) in enumerate(steps, 1):
            records = batch(producer_id=producer, epoch=epoch, sequence=sequence)
            partition.produce(case if number == len(steps) else f"before {case}", records)
        partition.offset(f"after {case}")

    partition = Partition(script)
    partition.produce("before strangers", batch())
    partition.produce("unknown producer, sequence not 0", batch(producer_id=new_producer(), epoch=0, sequence=5))
    producer = new_producer()
    for sequence in 2**31 - 3, 0:
        partition.produce("sequence wraps", batch(producer_id=producer, epoch=0, sequence=sequence))

    partition, sent = Partition(script), {new_producer(): 0 for _ in range(3)}
    for _ in range(60):
        producer = script.random.choice(list(sent))
        step = script.random.choice([0, 0, 0, 0, -1, -2, -5, -6, 1]) if sent[producer] else 0
        sequence = 3 * max(0, sent[producer] + step)
        partition.produce("random sequences", batch(producer_id=producer, epoch=0, sequence=sequence))
        sent[producer] += step == 0
    partition.fetch("after random sequences")

    new_producer("again, with its id and epoch", since=3, producer_id=producer, producer_epoch=0)
    new_producer("an id without an epoch", since=3, producer_id=producer, producer_epoch=-1)
    script.ask("InitProducerId", "empty transactional id", transactional_id="", transaction_timeout_ms=60_000)
