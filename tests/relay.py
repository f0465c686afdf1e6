"""A loopback proxy between clients and a broker, which fails in the ways that a network does."""

import socket
import threading
from collections import Counter
from contextlib import suppress

import msgpack

from tests.wire import framed, read_frame


class Relay:
    """The three counters are by operation. A test raises the last two to order that many failures."""

    def __init__(self, port):
        self.passed = Counter()
        self.lose_replies = Counter()  # the broker answers, and the connection ends instead
        self.tear_requests = Counter()  # the connection ends half way through the request
        self.flowing = threading.Event()  # while clear, connections stay open and nothing moves
        self.flowing.set()
        self._port = port
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"logd://127.0.0.1:{self._listener.getsockname()[1]}"
        self._closed = False
        self._acceptor = _spawn(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed = True
        socket.create_connection(self._listener.getsockname()).close()  # closing does not wake an accept everywhere
        self._acceptor.join()
        self.cut()
        self.flowing.set()
        for each in self._listener, *self._sockets:
            each.close()

    def cut(self):
        _end(*self._sockets)

    def _accept(self):
        while not self._closed:
            near = self._listener.accept()[0]
            self._sockets.append(near)
            try:
                far = socket.create_connection(("127.0.0.1", self._port))
            except OSError:
                _end(near)
                continue
            self._sockets.append(far)
            doomed = set()
            for source, target, passes in (near, far, self._pass_request), (far, near, self._pass_reply):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                _spawn(self._pump, source, target, passes, doomed)

    def _pump(self, source, target, passes, doomed):
        with suppress(OSError), source.makefile("rb") as stream:
            while (body := read_frame(stream)) and self.flowing.wait() and passes(body, target, doomed):
                pass
        self.flowing.wait()
        _end(source, target)

    def _pass_request(self, body, broker, doomed):
        id, _, request, *_ = msgpack.unpackb(body)
        op = request["op"]
        if self.tear_requests[op]:
            self.tear_requests[op] -= 1
            broker.sendall(framed(body)[: len(body) // 2])
            return False
        if self.lose_replies[op]:
            self.lose_replies[op] -= 1
            doomed.add(id)
        broker.sendall(framed(body))
        self.passed[op] += 1
        return True

    def _pass_reply(self, body, client, doomed):
        if msgpack.unpackb(body, strict_map_key=False)[0] in doomed:
            return False
        client.sendall(framed(body))
        return True


def _spawn(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def _end(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
