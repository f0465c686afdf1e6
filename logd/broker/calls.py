"""Requests in progress, and those that are waiting for something to change."""

from collections.abc import Iterable
from typing import Any, Protocol

from logd.protocol.internal import Subject
from logd.protocol.operations import Request
from logd.state.shard import Context


class Peer(Protocol):
    """A client, as a listener presents it to the broker."""

    client: str
    credential: str | None  # the hash of its token

    @property
    def closed(self) -> bool: ...

    @property
    def congested(self) -> bool:
        """Whether it has yet to take many of the replies that it was given."""

    def answer(self, id: int, result: object) -> None:
        """Encode a result or an error now, and send it through `Commits.hold`."""


class Call:
    def __init__(self, peer: Peer, id: int, request: Request[Any], context: Context, deadline: float) -> None:
        self.peer = peer
        self.id = id
        self.request = request
        self.context = context
        self.deadline = deadline


class Waiting:
    """Waiting calls are entries here, not tasks."""

    def __init__(self) -> None:
        self._subjects: dict[Call, set[Subject]] = {}
        self._calls: dict[Subject, dict[Call, None]] = {}

    def add(self, call: Call, subjects: set[Subject]) -> None:
        self._subjects[call] = subjects
        for subject in subjects:
            self._calls.setdefault(subject, {})[call] = None

    def take_changed(self, subjects: Iterable[Subject]) -> list[Call]:
        if not self._calls:
            return []
        return self._take({call: None for subject in subjects for call in self._calls.get(subject, ())})

    def take_overdue(self, now: float) -> list[Call]:
        return self._take([call for call in self._subjects if call.deadline <= now or call.peer.closed])

    def _take(self, calls: Iterable[Call]) -> list[Call]:
        for call in calls:
            for subject in self._subjects.pop(call):
                del self._calls[subject][call]
                if not self._calls[subject]:
                    del self._calls[subject]
        return list(calls)
