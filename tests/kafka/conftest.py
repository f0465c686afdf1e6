import pytest

from tests.kafka.asking import Asker
from tests.virtual import client, virtual

__all__ = ["client", "virtual"]


@pytest.fixture
def connect(virtual):
    """Opens Kafka connections to the `virtual` broker."""
    opened = []
    yield lambda: opened.append(Asker(virtual)) or opened[-1]
    for each in opened:
        each.close()


@pytest.fixture
def kafka(connect):
    return connect()
