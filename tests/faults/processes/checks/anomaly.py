from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    LOST = "lost"
    DUPLICATE = "duplicate"
    TWO_VALUES = "two values at one offset"
    REORDERED = "reordered"
    SKIPPED = "skipped"
    MOVED_BACK = "moved back"
    UNFINISHED = "neither done nor dead"
    UNEXPECTED = "unexpected"
    TROUBLE = "trouble"


class Anomaly(NamedTuple):
    kind: Kind
    what: str

    def __str__(self):
        return f"{self.kind}: {self.what}"
