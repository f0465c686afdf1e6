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

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.kafka_port = free_port()
        self.bootstrap = f"127.0.0.1:{self.kafka_port}"

    @property
    def url(self) -> str:
        return f"logd://127.0.0.1:{self.port}"

    def command(self) -> list[str]:
        data, listen = str(self.folder / "data"), f"127.0.0.1:{self.port}"
        return [
            sys.executable,
            "-m",
            "logd",
            "serve",
            "--data",
            data,
            "--http",
            "off",
            "--kafka",
            self.bootstrap,
            "--listen",
            listen,
        ]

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
