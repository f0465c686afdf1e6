"""An HTTP client for tests, and a virtual broker that listens for it."""

import json
import socket
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urlencode

import trio

from logd.dashboard.listener import serve_http
from logd.server import open_server
from logd.state.shard import Shard
from segments.disk import Disk
from tests.processes import until
from tests.virtual import PATIENCE, VirtualBroker

LINES = {"Content-Type": "application/x-ndjson"}


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def values(self):
        assert self.status == 200, self.body
        return [each["value"] for each in self.json["records"]]


class Web:
    def __init__(self, address, token=None, tls=None):
        self.address, self.token, self.tls = address, token, tls

    def begin(self, method, path, body=None, headers=None, **query):
        """Send a request, on a connection of its own. `from_` is "from"."""
        kind, options = (HTTPSConnection, {"context": self.tls}) if self.tls else (HTTPConnection, {})
        connection = kind(self.address, timeout=PATIENCE, **options)
        query = urlencode({name.rstrip("_"): value for name, value in query.items()}, doseq=True)
        token = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection.request(method, f"{path}?{query}".rstrip("?"), body, token | (headers or {}))
        return connection

    def call(self, *request, **options):
        return answer(self.begin(*request, **options))

    def post(self, topic, body, headers=None, **query):
        return self.call("POST", f"/topics/{topic}/records", body, headers, **query)

    def post_many(self, topic, envelopes, headers=None, **query):
        return self.post(topic, "\n".join(map(json.dumps, envelopes)), LINES | (headers or {}), **query)

    def get(self, topic, headers=None, **query):
        return self.call("GET", f"/topics/{topic}/records", None, headers, **query)

    def pages(self, topic, **query):
        pages = [self.get(topic, **query)]
        while pages[-1].json["more"]:
            pages.append(self.get(topic, **query, after=pages[-1].json["next"]))
        return pages

    def socket(self, data=b""):
        sock = socket.create_connection(("127.0.0.1", int(self.address.rpartition(":")[2])), PATIENCE)
        sock.sendall(data)
        return sock


def answer(connection):
    with closing(connection):
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def until_closed(sock):
    with sock:
        return b"".join(iter(lambda: sock.recv(65536), b""))


class WebBroker(VirtualBroker):
    def __init__(self, folder):
        super().__init__(folder)
        self.http_listener = socket.create_server(("127.0.0.1", 0))
        self.http = f"127.0.0.1:{self.http_listener.getsockname()[1]}"
        self.web = Web(self.http)

    async def _serve(self, ready):
        self._token, self._stopping = trio.lowlevel.current_trio_token(), trio.Event()
        with trio.CancelScope() as self._scope, self._listener.dup() as listener:
            server = open_server(Shard(self.disk), [listener], lambda: self.now)
            async with server as self.broker, trio.open_nursery() as web:
                web.start_soon(serve_http, self.broker, self.http_listener, None)
                ready.set()
                await self._stopping.wait()
                web.cancel_scope.cancel()

    def await_a_waiting_call(self):
        until(lambda: self.broker._waiting._subjects)

    def jump(self, seconds):
        """Unlike `run_for`, this waits for no thread."""
        trio.from_thread.run_sync(self._clock.jump, seconds, trio_token=self._token)


@contextmanager
def web_broker(folder, disk=Disk):
    with closing(WebBroker(folder)) as broker, broker.http_listener:
        yield broker.start(disk)
