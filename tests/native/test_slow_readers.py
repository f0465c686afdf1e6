"""A client that does not take its replies holds bounded memory, and is served in full when it does."""

import subprocess

import pytest

import logd
from tests.wire import Wire, request

BOUND = 40_000_000  # each test asks for several times this much


def memory(broker):
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(broker.process.pid)]))


def growth(broker, log, before):
    """Each round trip gives the broker a turn, in which it could take in more of the idle client's requests."""
    for _ in range(20):
        log.groups()
    return memory(broker) - before


@pytest.mark.parametrize("waiting", [False, True], ids=["records at hand", "records to come"])
def test_fetches_that_are_never_read_hold_bounded_memory(broker, waiting):
    with logd.connect(broker.url) as log, Wire(broker.port) as wire:
        log.create_topic("movements", partitions=1)
        cursors, before = wire.cursors("movements"), memory(broker)
        if not waiting:
            log.append("movements", bytes(500_000))
        ids = range(100, 500)
        wire.socket.sendall(b"".join(request(id, "Fetch", 30_000, cursors=cursors, size=1) for id in ids))
        log.groups()
        log.append("movements", bytes(500_000))
        assert growth(broker, log, before) < BOUND
        assert sorted(wire.reply()[0] for _ in ids) == list(ids)


def test_other_waiting_requests_that_are_never_read_hold_bounded_memory(broker):
    topic = "n" * 249
    with logd.connect(broker.url) as log, Wire(broker.port) as wire:
        before = memory(broker)
        wire.socket.sendall(b"".join(request(id, "Locate", 30_000, topic=topic, known=0) for id in range(100, 400)))
        log.groups()
        log.create_topic(topic, partitions=1000)
        assert growth(broker, log, before) < BOUND
