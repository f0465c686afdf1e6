"""Listening in at the broker's end of a connection. A reply counts as given even if it then gets lost."""

from logd.protocol.backups import Capture
from logd.protocol.frames import FrameReader, unpack_reply, unpack_request, unpack_result
from tests.faults.simulation.model import replies
from tests.faults.simulation.model.promises import Exchange, Promise, require


class Tap:
    def __init__(self, world, client, sock):
        self._world, self._client, self._socket = world, client, sock
        self._requests, self._replies = FrameReader(2**30), FrameReader(2**30)
        self._open = {}
        self._polls = set()
        self._ended = False

    @property
    def busy(self):
        return len(self._open) > len(self._polls)

    def sent(self, data):
        if not self._ended:
            self._world.weather.on_send(self._socket, data)

    def read(self, data):
        self._requests.feed(data)
        while not self._ended and (body := self._requests.next()) is not None:
            frame = unpack_request(body)
            if frame.id > 1:
                self._open[frame.id] = Exchange(self._client, frame.request, self._world.elapsed())
                replies.asked(self._world.model, self._open[frame.id])
                if frame.wait_ms:
                    self._polls.add(frame.id)
                self._world.weather.on_request(self._socket, frame)

    def written(self, data):
        self._replies.feed(data)
        while not self._ended and (body := self._replies.next()) is not None:
            reply = unpack_reply(body)
            self._polls.discard(reply.id)
            if exchange := self._open.pop(reply.id, None):
                exchange.now, exchange.error = self._world.elapsed(), reply.failure and reply.failure.error()
                exchange.result = None if exchange.error else unpack_result(exchange.request, reply.result)
                with self._world.checking():
                    self._check(exchange, bytes(body))

    def end(self):
        if not self._ended:
            self._ended, model = True, self._world.model
            model.presence.lose(self._client, self._world.elapsed())
            model.doubts += [exchange for id, exchange in self._open.items() if id not in self._polls]

    def _check(self, exchange, body):
        world, name, error = self._world, type(exchange.request).__name__, exchange.error
        world.note(self._client, exchange.request, "->", error or exchange.result, digest=body)
        world.counts[f"refused: {type(error).__name__}" if error else f"answered: {name}"] += 1
        require("A fault in" not in str(error), Promise.SOUND, "{} failed: {}", name, error)
        replies.answered(world.model, exchange)
        if isinstance(exchange.request, Capture) and not error:
            world.backups.captured(exchange.result.mark.time)
