import pytest

import logd
from tests.virtual import virtual

__all__ = ["virtual"]


@pytest.fixture
def owner(virtual):
    """A client that may do anything, of a broker that has the topics "t" and "mine", and the group "g" on "t"."""
    with logd.connect(virtual.url) as log:
        for name in "t", "mine":
            log.append(name, "secret value", partition=0)
        log.create_group("g", topic="t")
        secret = log.create_token("operator", "admin").secret
    with logd.connect(virtual.url, token=secret) as log:
        yield log
