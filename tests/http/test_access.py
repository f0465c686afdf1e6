import json
import ssl

import pytest
import trustme

import logd
from logd.dashboard.app import routes
from tests.http.web import Web, answer
from tests.processes import BrokerProcess

EVERY = [
    (method, route.path.replace("{topic}", "movements")) for route in routes for method in route.methods - {"HEAD"}
]
PUBLIC = [(method, path) for method, path in EVERY if path in ("/", "/healthz") or path.startswith("/static/")]
PRIVATE = [each for each in EVERY if each not in PUBLIC]
# Each route must accept one of these, as its query or its body.
ARGUMENTS = [
    {},
    {"topic": "movements"},
    {"topic": "movements", "partition": 0, "offset": 0},
    {"group": "reporting"},
    {"group": "reporting", "retry": True},
    {"group": "reporting", "start": "0"},
    {"group": "reporting", "start": ["start", 0]},
]
FOREIGN = [
    {"Origin": "http://other.example"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "null"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "iframe"},
    {"Host": "rebound.example", "Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin"},
    {"Host": "127.0.0.1.rebound.example"},
]


@pytest.fixture
def owner(virtual, client):
    client.append("movements", "private")
    client.create_group("reporting", topic="movements")
    with logd.connect(virtual.url, token=client.create_token("operator", "admin").secret) as owner:
        yield owner


def statuses(web, method, path):
    if method == "GET":
        return {web.call(method, path, **arguments).status for arguments in ARGUMENTS}
    return {web.call(method, path, json.dumps(arguments)).status for arguments in ARGUMENTS}


def test_every_route_but_the_pages_files_and_healthz_needs_a_token(virtual, owner):
    for token in None, "logd_unknown":
        for route in PRIVATE:
            refusal = Web(virtual.http, token).call(*route)
            assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, "Bearer"), route
    assert {virtual.web.call(*route).status for route in PUBLIC} == {200}


def test_every_route_is_refused_without_its_right(virtual, owner):
    lacking = {"GET": owner.create_token("writer", "append"), "POST": owner.create_token("reader", "read")}
    for method, path in PRIVATE:
        token = lacking.get(path, lacking[method])
        assert statuses(Web(virtual.http, token.secret), method, path) - {400} == {403}, path


def test_a_token_reaches_only_its_topics(virtual, owner):
    web = Web(virtual.http, owner.create_token("fees", ["append", "read"], topic="fees*").secret)
    assert (web.post("movements", "x").status, web.get("movements").status) == (403, 403)
    assert (web.post("fees", "x").status, web.get("fees").values) == (200, ["x"])
    metrics = web.call("GET", "/metrics")
    assert b'topic="fees"' in metrics.body and b"movements" not in metrics.body


def test_a_tokens_rate_holds_across_connections(virtual, owner):
    web = Web(virtual.http, owner.create_token("slow", "append", records=2).secret)
    assert [web.post("movements", "x").status for _ in range(3)] == [200, 200, 429]


def test_a_body_is_not_waited_for_without_a_token(virtual, owner):
    request = b"POST /topics/movements/records HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n"
    with virtual.web.socket(request) as sock:
        assert sock.recv(12) == b"HTTP/1.1 401"


def test_revoking_a_token_ends_its_waiting_request(virtual, owner):
    web = Web(virtual.http, owner.create_token("reader", "read").secret)
    request = web.begin("GET", "/topics/movements/records", from_="end", wait="30s")
    virtual.await_a_waiting_call()
    owner.revoke_token("reader")
    virtual.run_for(1)
    assert answer(request).status == 401


def test_another_sites_page_gets_nothing_from_any_route(virtual, client):
    for route in [*PRIVATE, ("GET", "/"), ("GET", "/healthz"), ("OPTIONS", "/topics/movements/records")]:
        for headers in FOREIGN:
            refusal = virtual.web.call(*route, headers=headers)
            assert (refusal.status, refusal.headers["Access-Control-Allow-Origin"]) == (403, None), (route, headers)
    assert client.topics() == []


def test_another_site_may_link_to_the_page_and_to_nothing_else(web):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}
    assert web.call("GET", "/", headers=link).status == web.call("GET", "/").status
    assert web.call("GET", "/metrics", headers=link).status == 403


@pytest.mark.parametrize("host", ["localhost:8080", "LOCALHOST", "[::1]:7421", "127.0.0.2"])
def test_the_brokers_own_page_is_heard_under_any_loopback_name(web, topic, host):
    own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert web.post(topic, "x", own).status == 200


def test_with_tokens_the_broker_may_have_any_name(virtual, owner):
    web = Web(virtual.http, owner.create_token("reader", "read").secret)
    assert web.get("movements", {"Host": "logd.example", "Origin": "https://logd.example"}).values == ["private"]


@pytest.mark.parametrize(
    ("method", "path", "status"), [("GET", "/healthz", 200), ("GET", "/<b>", 404), ("PUT", "/metrics", 405)]
)
def test_every_reply_forbids_scripts_frames_and_sniffing(web, method, path, status):
    reply = web.call(method, path)
    policy = reply.headers["Content-Security-Policy"]
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json")
    assert "frame-ancestors 'none'" in policy and "default-src 'none'" in policy and "unsafe" not in policy
    assert (reply.headers["X-Content-Type-Options"], reply.headers["Set-Cookie"]) == ("nosniff", None)


def test_with_a_certificate_the_port_speaks_only_tls(tmp_path):
    authority, both, trusting = trustme.CA(), tmp_path / "both.pem", ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    authority.configure_trust(trusting)
    broker = BrokerProcess(tmp_path).start("--tls-cert", both, "--tls-key", both)
    try:
        with logd.connect(f"file:{broker.data}") as log:
            secret = log.create_token("operator", "admin").secret
        with pytest.raises(ConnectionError):
            Web(broker.http).call("GET", "/healthz")
        web = Web(broker.http, secret, trusting)
        assert web.post("movements", "x" * 500_000).status == 200
        assert web.get("movements").values == ["x" * 500_000]
    finally:
        assert broker.stop() == 0
    assert secret not in broker.log
