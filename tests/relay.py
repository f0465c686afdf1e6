"""A loopback proxy between clients and a broker, which fails in the ways that a network does."""

import socket
import threading
from collections import Counter
from contextlib import suppress
from functools import partial

import msgpack

from tests.wire import framed, read_frame


class Proxy:
    """Passes on frames that begin with their length, as logd's and Kafka's do. With no `target` port, it hangs up."""

    def __init__(self, target=None):
        self.target = target
        self.flowing = threading.Event()  # while clear, connections stay open and nothing moves
        self.flowing.set()
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = f"logd://{self.address}"
        self._closed = False
        self._acceptor = _spawn(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed = True
        socket.create_connection(self._listener.getsockname()).close()  # closing does not wake an accept everywhere
        self._acceptor.join()
        self._listener.close()
        self.cut()
        self.flowing.set()

    def cut(self):
        end(*self._sockets)

    def passes(self, client, broker):
        """For a new connection: what to do with a request's body, and with a reply's. False ends the connection."""
        return partial(forward, broker), partial(forward, client)

    def _accept(self):
        while (client := self._listener.accept()[0]) and not self._closed:
            self._sockets.add(client)
            _spawn(self._serve, client)
        client.close()

    def _serve(self, client):
        with suppress(OSError), client, socket.socket() as broker:
            self._sockets.add(broker)
            if port := self.target:
                broker.connect(("127.0.0.1", port))
                request, reply = self.passes(client, broker)
                replies = _spawn(self._pump, broker, client, reply)
                self._pump(client, broker, request)
                replies.join()
        self._sockets -= {client, broker}

    def _pump(self, source, target, passes):
        with suppress(OSError), source.makefile("rb") as stream:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (body := read_frame(stream)) and self.flowing.wait() and passes(body):
                pass
        self.flowing.wait()
        end(source, target)


class Relay(Proxy):
    """The three counters are by operation. A test raises the last two to order that many failures."""

    def __init__(self, port):
        self.passed = Counter()
        self.lose_replies = Counter()  # the broker answers, and the connection ends instead
        self.tear_requests = Counter()  # the connection ends half way through the request
        super().__init__(port)

    def passes(self, client, broker):
        doomed = set()
        return partial(self._pass_request, broker, doomed), partial(self._pass_reply, client, doomed)

    def _pass_request(self, broker, doomed, body):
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

    def _pass_reply(self, client, doomed, body):
        return msgpack.unpackb(body, strict_map_key=False)[0] not in doomed and forward(client, body)


def forward(target, body):
    target.sendall(framed(body))
    return True


def _spawn(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def end(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
