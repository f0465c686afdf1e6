import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import logd
from tests.kafka.judge.wire import Connection
from tests.numbered import consume
from tests.processes import until


@pytest.mark.parametrize(("secret", "cause"), [(None, "needs a token"), ("logd_guess", "not known")])
def test_a_client_without_a_good_token_is_told_at_once(virtual, owner, secret, cause):
    with pytest.raises(logd.Denied, match=cause):
        logd.connect(virtual.url, token=secret)


@pytest.mark.parametrize("how", ["crash", "stop"])
def test_tokens_outlast_a_restart_and_no_file_or_log_has_a_secret(virtual, owner, caplog, monkeypatch, how):
    caplog.set_level("INFO")
    new = owner.create_token("reader", "read")
    virtual.restart(how)
    monkeypatch.setenv("LOGD_TOKEN", new.secret + "\n")
    with logd.connect(virtual.url) as log:
        assert [record.text() for record in log.read("t")] == ["secret value"]
    files = [virtual.data, *virtual.data.rglob("*")]
    assert not any(new.secret.encode() in each.read_bytes() for each in files if each.is_file())
    assert new.secret not in caplog.text + repr(new)
    assert not any(each.stat().st_mode & 0o077 for each in files)


def test_revoking_ends_a_waiting_consumer_and_frees_its_partitions(virtual, owner):
    def follow():
        with logd.connect(virtual.url, token=secret) as log, log.consumer("t", group="g") as records:
            list(records)

    secret = owner.create_token("reader", "read").secret
    with ThreadPoolExecutor() as pool:
        following = pool.submit(follow)
        assert until(lambda: owner.group("g").members)[0].client == "reader"
        owner.revoke_token("reader")
        virtual.run_for(1)
        with pytest.raises(logd.Error, match="revoked"):
            following.result(20)
    assert owner.group("g").members == []


def test_tokens_are_soon_in_the_snapshots_so_that_a_damaged_journal_cannot_open_the_broker(virtual, owner):
    virtual.run_for(1)
    assert [b"operator" in each.read_bytes() for each in virtual.data.glob("snapshot-?")] == [True, True]


def test_revoking_the_last_token_leaves_the_broker_closed(virtual, owner):
    owner.revoke_token("operator")
    with pytest.raises(logd.Denied):
        logd.connect(virtual.url)


def test_the_first_token_ends_the_connections_that_have_none(virtual):
    kafka = Connection(virtual.kafka)
    assert kafka.ask("Metadata")["brokers"]
    with logd.connect(virtual.url) as log:
        log.create_token("operator", "admin")
    virtual.run_for(1)
    assert kafka.socket.recv(1) == b""


def test_a_connection_that_shows_no_token_is_closed(virtual, owner):
    with socket.create_connection(("127.0.0.1", virtual.port), 20) as silent:
        owner.topics()
        virtual.run_for(12)
        assert b"needs a token" in silent.makefile("rb").read()


def test_a_token_is_told_no_name_that_it_does_not_cover(virtual, owner):
    owner.create_topic("mine-a")
    owner.create_group("other", topic="mine")
    with logd.connect(
        virtual.url, token=owner.create_token("team", "read", topic=["mine", "*b"], group="team*").secret
    ) as log:
        with log.consumer("mine", group="team-1", follow=False) as records:
            assert len(list(records)) == 1
        assert [(each.name, each.groups) for each in log.topics()] == [("mine", ["team-1"])]
        assert [each.name for each in log.groups()] == ["team-1"]
        with pytest.raises(logd.NotFound) as missing:
            log.topic("mine-b")
        assert "Did you mean" not in str(missing.value)
        with pytest.raises(logd.Denied, match="""Token "team" does not have the right "read" on the group 'other'"""):
            consume(log, "mine", "other")


def test_a_tokens_rate_cannot_be_escaped_by_another_name(virtual, owner):
    secret = owner.create_token("slow", "append", records=1).secret
    with logd.connect(virtual.url, name="first", token=secret) as log:
        log.append("t", 1)
    with logd.connect(virtual.url, name="second", token=secret) as log, pytest.raises(logd.Overloaded, match='"slow"'):
        log.append("t", 2, timeout=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"name": "operator", "rights": "read"}, "exists"),
        ({"name": "new", "rights": []}, "at least one"),
        ({"name": "new", "rights": "write"}, "write"),
        ({"name": "new", "rights": "read", "topic": "a b"}, "patterns"),
        ({"name": "new", "rights": "read", "records": 0}, "rate"),
    ],
)
def test_a_bad_token_is_not_made(owner, arguments, cause):
    with pytest.raises(logd.Error, match=cause):
        owner.create_token(**arguments)
    assert [each.name for each in owner.tokens()] == ["operator"]
