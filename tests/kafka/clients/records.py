"""What the tests send, and what comes back."""

import time
from typing import NamedTuple

PARTITIONS = set(range(8))
KEYS = 64  # enough to reach every partition with every client's hash
HEADERS = "source=bank"
# Not the present, which a client or a broker would choose by itself. Kafka forgets a producer of day-old records.
START = (int(time.time()) - 3600) * 1000


class Entry(NamedTuple):
    key: str
    value: str
    time: int


class Record(NamedTuple):
    partition: int
    offset: int
    key: str
    value: str
    time: int
    headers: str

    @property
    def entry(self):
        return Entry(self.key, self.value, self.time)


def numbered(first=0, count=KEYS, width=1):
    return [Entry(f"key-{n % KEYS}", f"{n:0{width}}", START + n) for n in range(first, first + count)]
