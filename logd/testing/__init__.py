"""The pytest plugin. Every test run on the machine loads it, so each fixture imports what it needs when it is used."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

import pytest


@pytest.fixture
def logd_url() -> Iterator[str]:
    """The URL of a fresh logd broker on TCP, for this test alone. LOGD_URL is set to it."""
    from logd.testing.temporary import temporary_broker

    with temporary_broker() as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOGD_URL", url)
        yield url


def deliver_twice() -> AbstractContextManager[None]:
    """Consumers opened in this block get each record twice, as after a crash before the acknowledgement.

    The block fails if no record came twice, since it has then proved nothing.
    """
    from logd.testing.twice import repeating

    return repeating()
