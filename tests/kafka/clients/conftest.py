"""With TEST_BROKER=kafka in the environment these tests run against Kafka, except those in test_only_logd.py."""

import pytest

from tests.kafka.clients.brokers import started


@pytest.fixture(scope="session")
def lasting(tmp_path_factory):
    """One broker for all the tests that do not kill it."""
    with started(tmp_path_factory.mktemp("lasting")) as broker:
        yield broker
