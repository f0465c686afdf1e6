"""Deadlines, stray copies of an append, and what a client holds while the broker does not answer."""

import os
import signal
import time

import pytest
import trio
import trio.testing

import logd
from logd.client.route import TcpRoute
from logd.client.session import Session
from logd.protocol import operations as op
from logd.protocol.addresses import parse_url
from logd.protocol.errors import Expired
from logd.protocol.frames import pack_reply, unpack_request
from tests.admission.filling import drain, limited, stored
from tests.jobs.hands import TOPIC
from tests.relay import Relay
from tests.wire import Refused, Wire, batch


def test_an_append_that_outlived_its_timeout_in_a_frozen_brokers_socket_is_not_stored(broker):
    with logd.connect(broker.url) as log:
        log.append(TOPIC, 0, partition=0)
        broker.process.send_signal(signal.SIGSTOP)
        os.waitpid(broker.process.pid, os.WUNTRACED)
        with pytest.raises(logd.Unavailable, match="may or may not"):
            log.append(TOPIC, 1, partition=0, timeout=0.1)
        with pytest.raises(logd.Unavailable):
            log.append(TOPIC, 2, partition=0, timeout=0.1)
        time.sleep(0.002)  # deadlines are whole milliseconds
        broker.process.send_signal(signal.SIGCONT)
        log.append(TOPIC, 3, partition=0)
        assert stored(log) == [0, 3]


def test_a_client_that_has_the_brokers_clock_wrong_corrects_it_once(virtual, client):
    client.create_topic(TOPIC, partitions=1)
    with Relay(virtual.port) as relay, logd.connect(relay.url) as remote:
        remote.append(TOPIC, 0)
        remote._core.session._skew -= 86_400
        assert [remote.append(TOPIC, number).offset for number in (1, 2)] == [1, 2]
        assert relay.passed["Append"] == 4


def test_an_expired_retry_of_a_stored_append_stays_in_doubt():
    now = [0.0]
    session = Session("test", 30, TcpRoute(parse_url("logd://127.0.0.1:1")), lambda: now[0])
    session.begin()
    session.receive(pack_reply(1, op.Greeting("0", 5_000_000)))
    call = session.call(op.Append(TOPIC, 1, 1, 1, []))
    session.end("it closed the connection")
    session.begin()
    repeated = unpack_request(session.outgoing[-1][4:])
    assert (repeated.deadline, repeated.request.again) == (5_030_000, True)
    now[0] = 31.0
    session.receive(pack_reply(call.id, Expired("", 5_031_000)))
    session.tick()
    assert isinstance(call.error, logd.Unavailable)


def test_a_stray_copy_of_a_refused_append_is_not_stored_later(virtual, client):
    limited(client, max_backlog=1)
    client.append(TOPIC, 0)
    append = {"topic": TOPIC, "partitions": 1, "max_record_size": 2**20, "producer": 7, "parts": [[0, 0, batch(b"1")]]}
    with Wire(virtual.port) as first, Wire(virtual.port) as second:
        with pytest.raises(Refused, match="Overloaded"):
            second.ask("Append", again=True, **append)
        drain(virtual, client, 1)
        with pytest.raises(Refused, match="Overloaded"):
            first.ask("Append", **append)
    assert stored(client) == [0]


def test_a_client_goes_on_after_its_repeated_append_was_refused(virtual, client):
    limited(client, max_backlog=1)
    client.append(TOPIC, 0)
    with Relay(virtual.port) as relay, logd.connect(relay.url) as remote:
        relay.lose_replies["Append"] = 1
        with pytest.raises(logd.Overloaded):
            remote.append(TOPIC, 1)
        drain(virtual, client, 1)
        assert remote.append(TOPIC, 2).offset == 1


async def test_concurrent_appends_beyond_the_buffer_wait_outside_it(virtual, client):
    value, outcomes = b"0" * 1_000_000, []

    async def append(timeout):
        try:
            outcomes.append(await log.append(TOPIC, value, timeout=timeout))
        except logd.Overloaded as error:
            outcomes.append(error.cause)
            relay.flowing.set()

    with Relay(virtual.port) as relay:
        async with logd.connect_async(relay.url) as log:
            await log.append(TOPIC, 0)
            relay.flowing.clear()
            async with trio.open_nursery() as nursery:
                for _ in range(20):
                    nursery.start_soon(append, 60)
                await trio.testing.wait_all_tasks_blocked()
                assert log._core.outbox(TOPIC).unsent < 16
                nursery.start_soon(append, 0.05)
    assert outcomes[0] == "client"
    assert len(set(outcomes[1:])) == 20 == client.topic(TOPIC).records - 1
