"""The promises, and what the model is told."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from logd.protocol.errors import Error

DAY = 86_400_000


class Promise(Enum):
    DURABLE = "an acknowledged change survives"
    TRUE = "a reader sees only durable records, and an offset is given out once"
    ONCE = "a retry, or a repeated id, stores nothing twice"
    WHOLE = "an append is stored whole or not at all, and not if it was refused"
    ORDER = "records keep their order"
    NO_GAP = "a reader never misses a record silently"
    KEPT = "retention and compaction take only what they may"
    FENCED = "a member that has lost a partition cannot move its offset"
    REPLAYED = "a replay delivers its range, and then the group goes on from where it was"
    LEASED = "a job is with one worker at a time"
    JOBS = "a job runs when it is due, until it is done or dead"
    ERASED = "an erased key is gone"
    BACKUP = "a backup restores the moment that it names"
    SOUND = "the broker and its clients fail only for a cause, and start again"
    PROGRESS = "all work gets done once the faults end"


class Broken(Exception):
    def __init__(self, promise: Promise, detail: str) -> None:
        super().__init__(f'Broken promise: "{promise.value}". {detail}')
        self.promise = promise


def require(holds: object, promise: Promise, detail: str, *values: object) -> None:
    if not holds:
        raise Broken(promise, detail.format(*values))


@dataclass(slots=True)
class Exchange:
    """Times are milliseconds on a clock that follows the broker's forwards and never back, so they bound every age."""

    client: str
    request: Any
    began: float  # when the broker read the request
    now: float = 0
    result: Any = None
    error: Error | None = None
