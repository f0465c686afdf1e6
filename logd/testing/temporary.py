"""A broker that lasts for one test."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from logd.broker import forks
from logd.broker.ports import listen
from logd.client import blocking
from logd.embedded.host import Host
from logd.protocol.addresses import HOST, Address
from logd.protocol.errors import Error
from segments.disk import Disk


@contextmanager
def temporary_broker() -> Iterator[str]:
    with TemporaryDirectory(prefix="logd-test-") as folder, listen(Address(HOST, 0)) as listener:
        forks.close_in_children(listener)
        url = f"logd://{Address(*listener.getsockname())}"
        host = Host(Disk(folder), listener)
        try:
            host.wait_until_serving()
            yield url
            _close_clients(url)
        finally:
            host.stop()
            host.ended.wait()
        if host.failure:
            raise host.failure


def _close_clients(url: str) -> None:
    """One that was left open would go on calling the port, which a later test may be given."""
    for client in list(blocking._open_clients):
        if client._core.session.where == url:
            with suppress(Error):
                client.close()
