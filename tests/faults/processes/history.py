"""What the clients did and saw. All write to one pipe, so an event that is earlier in the history happened earlier.

A record is named "WRITER/NUMBER". A writer numbers its records from 0, and is not used again after a failure.
"""

import os
import select
import threading
from typing import Literal

import msgspec


class Event(msgspec.Struct, tag=True, array_like=True, frozen=True, gc=False):
    def write(self, pipe=1):
        line = msgspec.json.encode(self) + b"\n"
        assert len(line) <= select.PIPE_BUF, "only so much is written whole, or not at all"
        os.write(pipe, line)


class Declared(Event):
    group: str
    topic: str
    kind: Literal["at-least-once", "at-most-once", "kafka", "work"]


class Sent(Event):
    """Written before the record is handed to a client library."""

    name: str


class Acked(Event):
    name: str
    place: tuple[str, int, int] | None = None  # topic, partition and offset, if the library tells


class Refused(Event):
    """The library said that the record was not stored."""

    name: str


class Joined(Event):
    """Written before the member first speaks to the broker."""

    group: str
    member: str


class Processed(Event):
    """Written last thing before a loop asks for the next record, or a job's handler returns."""

    group: str
    member: str
    partition: int
    offset: int
    name: str
    replayed: bool = False


class Stood(Event):
    """The broker gave this as a group's stored offset."""

    group: str
    partition: int
    offset: int
    replaying: bool = False


class ReplayAsked(Event):
    """Written before the request, and only once the group's last replay has ended."""

    group: str
    partition: int
    start: int


class ReplayBegan(Event):
    group: str
    until: int


class Found(Event):
    """The record is in the log after the run."""

    name: str
    place: tuple[str, int, int]


class Dead(Event):
    """The job is a dead letter after the run."""

    group: str
    partition: int
    offset: int
    name: str


class Struck(Event):
    blow: str
    time: float  # to find it in the logs


class Trouble(Event):
    """A process failed by itself, or work did not go on."""

    what: str


_decode = msgspec.json.Decoder(
    Declared | Sent | Acked | Refused | Joined | Processed | Stood | ReplayAsked | ReplayBegan
    | Found | Dead | Struck | Trouble
).decode  # fmt: skip


def load(path):
    return [_decode(line) for line in path.read_bytes().splitlines()]


class History:
    """Gathers `events`, and keeps a copy in a file. They are complete once every writer has ended and it is closed."""

    def __init__(self, path):
        self.events = []
        source, self.pipe = os.pipe()
        self._reader = threading.Thread(target=self._read, args=[source, path], daemon=True)
        self._reader.start()

    def add(self, event):
        event.write(self.pipe)

    def close(self):
        os.close(self.pipe)
        self._reader.join()

    def _read(self, source, path):
        with open(source, "rb") as lines, path.open("wb") as copy:
            for line in lines:
                self.events.append(_decode(line))
                copy.write(line)
