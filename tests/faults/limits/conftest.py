from contextlib import ExitStack

import pytest

import logd
from bench.pipeline import Pipeline
from logd.broker import descriptors
from tests.faults.limits.capped import CappedBroker
from tests.virtual import client, virtual  # noqa: F401


@pytest.fixture
def capped(tmp_path):
    """Whatever the test does to it, a client that was there before goes on."""
    broker = CappedBroker(tmp_path).start()
    try:
        with logd.connect(broker.url) as log:
            log.create_topic("bystander", partitions=1, max_record_size="5MB")
            yield broker
            log.append("bystander", bytes(4_000_000))
            assert [len(record.value) for record in log.read("bystander")] == [4_000_000]
    finally:
        broker.kill()


@pytest.fixture
def line(capped):
    with Pipeline(capped.port) as line:
        yield line


@pytest.fixture
def stack():
    descriptors.take_enough()
    with ExitStack() as stack:
        yield stack
