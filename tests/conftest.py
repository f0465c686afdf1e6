import shutil
from uuid import uuid4

import pytest

import logd
from tests.processes import BrokerProcess


@pytest.fixture
def broker(tmp_path):
    """A fresh broker that the test may stop, kill or damage."""
    broker = BrokerProcess(tmp_path).start()
    yield broker
    broker.kill()


@pytest.fixture(scope="session")
def shared_broker(tmp_path_factory):
    """One broker for all the tests that only need names of their own."""
    broker = BrokerProcess(tmp_path_factory.mktemp("shared")).start()
    yield broker
    assert broker.stop() == 0


@pytest.fixture(scope="session")
def uncompiled(tmp_path_factory, pytestconfig):
    """A copy of the project without its compiled modules."""
    folder = tmp_path_factory.mktemp("uncompiled")
    for name in "logd", "segments", "tests":
        shutil.copytree(pytestconfig.rootpath / name, folder / name, ignore=shutil.ignore_patterns("*.so"))
    return folder


@pytest.fixture
def log(shared_broker):
    with logd.connect(shared_broker.url) as client:
        yield client


@pytest.fixture
def topic():
    return f"topic-{uuid4().hex}"


@pytest.fixture
def group():
    return f"group-{uuid4().hex}"
