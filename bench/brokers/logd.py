"""logd, at its defaults."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import logd
from bench.brokers.server import Server, free_port, listening


class Logd(Server):
    name = "logd"

    def __init__(self, folder: Path, http: bool = False, tls: Path | None = None) -> None:
        """`tls` is a file with a certificate and its key."""
        super().__init__(folder)
        self.kafka_port = free_port()
        self.bootstrap = f"127.0.0.1:{self.kafka_port}"
        self.http = f"127.0.0.1:{free_port()}" if http else "off"
        self._tls = tls

    @property
    def url(self) -> str:
        return f"{'logds' if self._tls else 'logd'}://127.0.0.1:{self.port}"

    def command(self) -> list[str]:
        ports = ["--listen", f"127.0.0.1:{self.port}", "--kafka", self.bootstrap, "--http", self.http]
        tls = ["--tls-cert", str(self._tls), "--tls-key", str(self._tls)] if self._tls else []
        return [sys.executable, "-m", "logd", "serve", "--data", str(self.folder / "data"), *ports, *tls]

    def ready(self) -> bool:
        return super().ready() and listening(self.kafka_port)

    def versions(self) -> str:
        return f"logd {version('logd')}"

    def send(self, topic: str, keys: Iterable[bytes | None], value: bytes) -> None:
        with logd.connect(self.url) as log, log.producer(topic) as out:
            for key in keys:
                out.send(value, key=key)

    def replay(self, topic: str, group: str) -> int:
        size = 0
        with logd.connect(self.url) as log, log.consumer(topic, group=group, follow=False) as records:
            for record in records:
                size += len(record.key) + len(record.value)
        return size

    def work(self, topic: str, group: str, handler: Callable[[object], object]) -> None:
        with logd.connect(self.url) as log:
            log.work(topic, group=group, handler=handler, follow=False)

    @contextmanager
    def appender(self, topic: str, value: bytes) -> Iterator[Callable[..., object]]:
        with logd.connect(self.url) as log:
            yield partial(log.append, topic, value)

    @asynccontextmanager
    async def async_appender(self, topic: str, value: bytes) -> AsyncIterator[Callable[..., Awaitable[object]]]:
        async with logd.connect_async(self.url) as log:
            yield partial(log.append, topic, value)
