"""A bare connection, for loads that the client would take longer to make than the broker to serve."""

import socket
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Self

from logd.protocol import frames
from logd.protocol import operations as op
from logd.protocol.results import TopicSettings
from segments.batch import Builder

_AT_ONCE = 200


class Pipeline:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=100)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._frames = frames.FrameReader(2**30)
        self._asked: dict[int, op.Request[Any]] = {}
        self._last_id = 0
        self.send(op.Hello(frames.VERSION, "pipeline"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def send(self, *requests: op.Request[Any], wait_ms: int = 0) -> None:
        numbered = dict(enumerate(requests, self._last_id + 1))
        self._last_id += len(requests)
        self._asked |= numbered
        self.socket.sendall(b"".join(frames.pack_request(id, wait_ms, each) for id, each in numbered.items()))

    def results(self) -> list[Any]:
        """Of all that were sent after the greeting, in their order. Raises the first failure."""
        asked, self._asked = self._asked, {}
        replies = {reply.id: reply for reply in islice(self._replies(), len(asked))}
        for reply in replies.values():
            if reply.failure:
                raise reply.failure.error()
        return [frames.unpack_result(request, replies[id].result) for id, request in asked.items() if id > 1]

    def ask(self, request: op.Request[op.R]) -> op.R:
        self.send(request)
        return self.results()[-1]

    def ask_all(self, requests: Iterable[op.Request[op.R]]) -> list[op.R]:
        results, requests = [], iter(requests)
        while some := list(islice(requests, _AT_ONCE)):
            self.send(*some)
            results += self.results()
        return results

    def _replies(self) -> Iterator[Any]:
        while True:
            if (body := self._frames.next()) is not None:
                yield frames.unpack_reply(body)
            elif data := self.socket.recv(self._frames.appetite):
                self._frames.feed(data)
            else:
                raise ConnectionResetError


def append(
    topic: str, value: bytes, to: Iterable[int] = (0,), partitions: int = 1, producer: int | None = None
) -> op.Append:
    """One record for each of the partitions `to`, of a topic with the default settings."""
    builder = Builder()
    builder.add(None, value, b"", 0)
    batch = builder.finish(0)
    parts = [op.Part(number, 0, batch) for number in to]
    return op.Append(topic, partitions, TopicSettings().max_record_size, producer, parts)
