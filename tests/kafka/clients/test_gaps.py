"""Clients get past offsets that compaction has emptied: whole segments, and the end of a partition."""

import shutil
from contextlib import ExitStack

import pytest

import logd
from tests.kafka.clients.brokers import LogdBroker
from tests.kafka.clients.catalogue import every_client
from tests.kafka.clients.running import Member, wait
from tests.processes import BrokerProcess
from tests.virtual import virtual_broker


@pytest.fixture(scope="module")
def compacted(tmp_path_factory):
    """The folder of a topic in which only offset 9 of 11 is left."""
    with virtual_broker(folder := tmp_path_factory.mktemp("gaps")) as virtual, logd.connect(virtual.url) as log:
        log.create_topic("t", partitions=1, compact=True, segment_size="100KB", tombstone_retention="1s")
        for _ in range(9):
            log.append("t", bytes(50_000), key="b")
        log.append("t", "kept", key="a", headers={"source": "bank"})
        log.append("t", None, key="b")
        for _ in range(6):
            virtual.age(days=1)
        assert [record.offset for record in log.read("t")] == [9]
    return folder


@every_client
def test_a_consumer_gets_every_record_that_is_left(clients, compacted, tmp_path):
    shutil.copytree(compacted / "data", tmp_path / "data")
    process = BrokerProcess(tmp_path).start()
    try:
        with ExitStack() as stack, logd.connect(process.url) as log:
            server = LogdBroker(process, process.kafka)
            members = [stack.enter_context(Member(each, server, "t", each.name)) for each in clients]
            wait(lambda: all(each.values == {"kept"} for each in members), *members)
            log.set_topic("t", compact=False)
            log.append("t", "later", key="c", headers={"source": "bank"})
            wait(lambda: all(each.values == {"kept", "later"} for each in members), *members)
    finally:
        process.kill()
