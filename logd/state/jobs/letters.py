"""A dead letter as its hidden log stores it: the job's record, with the rest packed into its one header."""

import msgspec
from msgspec import Struct

from segments.batch import Builder, Checked
from segments.record import Record, pack_headers


class Letter(Struct, array_like=True):
    offset: int  # in the topic
    headers: bytes
    attempts: int
    error: str
    lost: bool = False  # damage took the record


def wrap(record: Record, letter: Letter) -> Checked:
    builder = Builder()
    builder.add(record.key, record.value, pack_headers([(b"", msgspec.msgpack.encode(letter))]), record.timestamp)
    return Checked(builder.finish(), 1, record.timestamp, record.timestamp)


def unwrap(stored: Record) -> tuple[Record, Letter]:
    letter = msgspec.msgpack.decode(stored.headers[""] or b"", type=Letter)
    place = stored.topic, stored.partition, letter.offset
    return Record(*place, stored.timestamp, stored.key, stored.value, letter.headers, False), letter
