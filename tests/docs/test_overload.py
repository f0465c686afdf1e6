"""The guide's examples run as they stand, and its handler serves real requests."""

from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from wsgiref.simple_server import make_server

from tests.docs.test_pages import blocks
from tests.virtual import virtual

__all__ = ["virtual"]


def post(server, key):
    with ThreadPoolExecutor() as pool:
        pool.submit(server.handle_request)
        connection = HTTPConnection(*server.server_address, timeout=30)
        connection.request("POST", "/", b'"hello"', {"Idempotency-Key": key})
        response = connection.getresponse()
        connection.close()
    return response.status, response.getheader("Retry-After")


def test_the_handler_answers_429_with_the_time_to_drain_while_the_group_is_full(virtual, monkeypatch):
    monkeypatch.setenv("LOGD_URL", virtual.url)
    page = {}
    exec(blocks("docs/overload.md", "python"), page)
    with page["log"] as log, make_server("127.0.0.1", 0, page["send_sms"]) as server:
        assert post(server, "a") == (429, "5")
        log.work("sms", group="senders", handler=lambda job: None, follow=False)
        virtual.now += 25_000
        assert [post(server, key) for key in "abca"] == [(202, None), (202, None), (429, "13"), (202, None)]
        assert log.topic("sms").records == 4
