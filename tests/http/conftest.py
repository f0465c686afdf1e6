import pytest

from tests.http.web import Web, web_broker
from tests.virtual import client  # noqa: F401


@pytest.fixture
def web(shared_broker):
    return Web(shared_broker.http)


@pytest.fixture
def virtual(tmp_path):
    with web_broker(tmp_path) as broker:
        yield broker
        assert not broker.ended.done() or broker.ended.exception() is None
