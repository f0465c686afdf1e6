import pytest

import logd
from logd.protocol.addresses import parse_address, parse_url


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("localhost:1", ("localhost", 1)),
        ("localhost", ("localhost", 7420)),
        (":1", ("127.0.0.1", 1)),
        ("0", ("127.0.0.1", 0)),
        ("[::1]:1", ("::1", 1)),
    ],
)
def test_an_address_may_leave_out_its_host_or_its_port(text, address):
    assert parse_address(text) == address
    assert parse_address(str(parse_address(text))) == address


@pytest.mark.parametrize(
    "text", ["", "a:b", "a:65536", "a:-1", "::1", "[::1", "a:1/b", "me@a:1", "a..b:1", "a b:1", "a\u02dab"]
)
def test_a_malformed_address_is_refused(text):
    with pytest.raises(logd.Invalid, match="is not an address"):
        parse_address(text)


def test_the_url_is_the_argument_else_the_environment_else_the_default(monkeypatch):
    monkeypatch.delenv("LOGD_URL", raising=False)
    assert parse_url(None).addresses == [("127.0.0.1", 7420)]
    monkeypatch.setenv("LOGD_URL", "logd://localhost:1")
    assert parse_url(None).addresses == [("localhost", 1)]
    assert parse_url("logd://localhost:2/").addresses == [("localhost", 2)]


def test_only_a_file_url_with_two_slashes_has_escapes(tmp_path):
    assert parse_url(f"file://localhost{tmp_path}/a%20b") == tmp_path / "a b"
    assert parse_url(f"file:{tmp_path}/a%20b#?") == tmp_path / "a%20b#?"


def test_a_url_may_list_several_brokers():
    assert parse_url("logd://localhost:1, [::1]:2").addresses == [("localhost", 1), ("::1", 2)]


@pytest.mark.parametrize(
    "url",
    [
        "localhost:7420",
        "http://localhost:7420",
        "logd://",
        "logd://localhost:1,",
        "file:",
        "file://data/log",
        "file:data\r",
    ],
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(logd.Invalid, match="Write it as"):
        parse_url(url)
