"""Record batches, sound and spoiled, made and read by kafka-python's code rather than logd's."""

import struct
import time

from crc32c import crc32c
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
YESTERDAY = (int(time.time()) - 86_400) * 1000  # recent enough for Kafka's default retention

_HEADER = {
    "base_offset": (0, ">q"),
    "length": (8, ">i"),
    "magic": (16, ">b"),
    "attributes": (21, ">h"),
    "last_offset_delta": (23, ">i"),
    "max_timestamp": (35, ">q"),
    "producer_id": (43, ">q"),
    "epoch": (51, ">h"),
    "sequence": (53, ">i"),
    "count": (57, ">i"),
}


def record(key=b"key", value=b"value" * 20, timestamp=YESTERDAY, headers=()):
    return {"timestamp": timestamp, "key": key, "value": value, "headers": list(headers)}


def random_records(random):
    """Out of order in time, and with every kind of nothing."""
    headers = [("trace", b"1"), ("trace", b"2"), ("empty", b""), ("null", None), ("é", b"\xff")]
    return [
        record(
            key=random.choice([None, b"", random.randbytes(8)]),
            value=random.choice([None, b"", random.randbytes(10) * random.randint(1, 200)]),
            timestamp=YESTERDAY + 10 * random.randrange(100),
            headers=random.sample(headers, random.randint(0, 3)),
        )
        for _ in range(random.randint(1, 6))
    ]


def batch(*records, codec="none", offsets=None, **header):
    """Of `records`, or three plain ones. `header` overwrites fields, and the checksum is then made to match."""
    records = records or [record()] * 3
    builder = DefaultRecordBatchBuilder(2, CODECS[codec], False, -1, -1, -1, batch_size=2**30)
    for offset, each in zip(offsets or range(len(records)), records, strict=True):
        builder.append(offset, **each)
    data = builder.build()
    for field, value in header.items():
        position, layout = _HEADER[field]
        struct.pack_into(layout, data, position, value)
    struct.pack_into(">I", data, 17, crc32c(data[21:]))
    return bytes(data)


def decode(data):
    """The whole batches. Kafka may end a fetch with part of another, which clients drop."""
    return [
        {
            "at": each.base_offset,
            "sound": each.validate_crc(),
            "attributes": each.attributes,
            "leader_epoch": each.leader_epoch,
            "max_timestamp": each.max_timestamp,
            "producer_id": each.producer_id,
            "epoch": each.producer_epoch,
            "sequence": each.base_sequence,
            "contents": [{"at": one.offset, **record(one.key, one.value, one.timestamp, one.headers)} for one in each],
        }
        for each in MemoryRecords(bytes(data))
    ]
