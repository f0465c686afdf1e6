"""No client holds much, or for long, and none ends the broker."""

import subprocess
import sys

import pytest

from logd.dashboard import connections, exchange
from tests.http.web import Web, answer, until_closed
from tests.processes import until

POST = b"POST /topics/movements/records HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
GET = b"GET /topics/movements/records HTTP/1.1\r\nHost: localhost\r\n\r\n"


def test_a_broker_that_has_had_no_request_has_not_loaded_the_web_libraries():
    program = "import sys, logd.server; assert not {'starlette', 'hypercorn', 'prometheus_client'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "data",
    [
        b"\x16\x03\x01\x02\x00\x01\r\n\r\n",
        b"GET /\xff HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: localhost\r\nX: ".ljust(connections.MAX_HEAD + 1, b"x"),
        b"GET / HTTP/1.1\r\nHost: [\r\nConnection: close\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"
        b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n",
        b"POST /topics/a/records HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
    ids=["tls", "path", "head", "host", "websocket", "chunk"],
)
def test_what_is_not_a_proper_request_is_refused_quietly(web, shared_broker, data):
    with web.socket(data) as sock:
        assert sock.recv(10) == b"HTTP/1.1 4"
    assert web.call("GET", "/healthz").status == 200
    assert "Traceback" not in shared_broker.log


def test_a_client_that_sends_all_of_a_refused_body_gets_the_refusal(virtual):
    assert virtual.web.post("movements", bytes(8_000_000)).status == 413


def test_a_body_that_is_declared_too_large_is_refused_unread(virtual):
    sock = virtual.web.socket(POST % 10**12)
    assert sock.recv(12) == b"HTTP/1.1 413"


def test_a_body_that_is_cut_short_stores_nothing(virtual, client):
    client.create_topic("movements")
    sock = virtual.web.socket(POST % 100 + b"half")
    sock.shutdown(1)
    until_closed(sock)
    assert virtual.web.get("movements").values == []


def test_idle_and_slow_clients_are_dropped_and_make_room_for_others(virtual, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 3)
    slow = [virtual.web.socket(data) for data in (b"", b"GET / HT", POST % 100 + b"half")]
    queued = virtual.web.begin("GET", "/healthz")
    until(lambda: virtual.broker.shard.state.topics)
    virtual.run_for(0)
    queued.sock.setblocking(False)
    with pytest.raises(BlockingIOError):
        queued.sock.recv(1)
    queued.sock.setblocking(True)
    virtual.jump(exchange.EXCHANGE_SECONDS)
    assert [until_closed(each) for each in slow] == [b""] * 3
    assert answer(queued).status == 200


def test_bodies_in_progress_share_a_budget(virtual, monkeypatch):
    monkeypatch.setattr(exchange, "MAX_HELD", 50_000)
    web, body = virtual.web, b"x" * 30_000
    assert web.post("movements", body).status == 200
    virtual.run_for(0)
    with web.socket(POST % 40_000 + body) as slow:
        virtual.run_for(0)
        assert web.get("movements").status == 429
        assert web.post("movements", body).status == 429
        assert web.post("movements", "small").status == 200
        slow.sendall(bytes(10_000))
        assert slow.recv(12) == b"HTTP/1.1 200"
    virtual.run_for(0)
    assert web.post("movements", body).status == 200


def test_sigterm_does_not_wait_for_any_client_and_nothing_is_logged_of_them(broker):
    web = Web(broker.http)
    web.post("movements", bytes(1_000_000), key="private")
    waiting = web.begin("GET", "/topics/movements/records", from_="end", wait="30s")
    with web.socket(GET * 16) as deaf, web.socket(POST % 100), web.socket():
        deaf.recv(1)
        assert web.call("GET", "/healthz").status == 200
        assert broker.stop() == 0
    waiting.close()
    assert "private" not in broker.log and "/topics" not in broker.log


@pytest.mark.parametrize("sent", [b"", b"GET /metr", GET], ids=["nothing", "half a request", "a request"])
def test_a_client_that_hangs_up_gives_up_its_place_at_once(virtual, monkeypatch, sent):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 1)
    for _ in range(3):
        virtual.web.socket(sent).close()
    assert virtual.web.call("GET", "/healthz").status == 200
