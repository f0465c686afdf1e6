"""Valkey streams, syncing before every reply, through redis-py with hiredis."""

import shutil
import subprocess
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

import redis
import redis.asyncio

from bench.brokers.server import Server

PIPELINE = 1000
READ = 1000
_INSTALLED = Path(__file__).parents[1] / ".peers" / "valkey"


@cache
def program() -> str:
    """The server on the PATH, or else conda-forge's, installed beside the benchmarks."""
    if found := shutil.which("valkey-server", path=_INSTALLED / "bin") or shutil.which("valkey-server"):
        return found
    if shutil.which("micromamba"):
        install = ["micromamba", "create", "-qy", "-p", str(_INSTALLED), "-c", "conda-forge", "valkey-server"]
        subprocess.run(install, check=True)
        return str(_INSTALLED / "bin" / "valkey-server")
    if found := shutil.which("redis-server"):
        return found
    raise SystemExit("The benchmarks need valkey-server or redis-server on the PATH, or micromamba to install one.")


class Valkey(Server):
    name = "Valkey"

    def command(self) -> list[str]:
        settings = {
            "bind": "127.0.0.1",
            "port": self.port,
            "dir": self.folder,
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",  # no snapshots or rewrites to slow it down
            "auto-aof-rewrite-percentage": 0,
        }
        return [program(), *(word for name, value in settings.items() for word in (f"--{name}", str(value)))]

    def versions(self) -> str:
        server = subprocess.check_output([program(), "--version"], text=True).split(" sha=")[0].replace("server v=", "")
        return f"{server} with redis-py {version('redis')} and hiredis {version('hiredis')}"

    def client(self) -> redis.Redis:
        return redis.Redis("127.0.0.1", self.port, protocol=2, single_connection_client=True)

    def send(self, topic: str, keys: Iterable[bytes | None], value: bytes) -> None:
        with self.client() as client:
            pipeline = client.pipeline(transaction=False)
            for count, key in enumerate(keys, 1):
                pipeline.xadd(topic, {key or b"": value})
                if count % PIPELINE == 0:
                    pipeline.execute()
            pipeline.execute()

    def replay(self, topic: str, group: str) -> int:
        """With NOACK, which stores the group's position and spares it the acknowledgements."""
        size = 0
        with self.client() as client:
            client.xgroup_create(topic, group, "0")
            while reply := client.xreadgroup(group, "reader", {topic: ">"}, count=READ, noack=True):
                for _, fields in reply[0][1]:
                    for key, value in fields.items():
                        size += len(key) + len(value)
        return size

    def work(self, topic: str, group: str, handler: Callable[[object], object]) -> None:
        """Each batch's acknowledgement goes with the next read, so that they share a round trip and a sync."""
        with self.client() as client:
            client.xgroup_create(topic, group, "0")
            pipeline = client.pipeline(transaction=False)
            while reply := pipeline.xreadgroup(group, "worker", {topic: ">"}, count=READ).execute()[-1]:
                for _, fields in reply[0][1]:
                    handler(fields)
                pipeline.xack(topic, group, *(id for id, _ in reply[0][1]))

    @contextmanager
    def appender(self, topic: str, value: bytes) -> Iterator[Callable[..., object]]:
        with self.client() as client:
            yield lambda key: client.xadd(topic, {key: value})

    @asynccontextmanager
    async def async_appender(self, topic: str, value: bytes) -> AsyncIterator[Callable[..., Awaitable[object]]]:
        async with redis.asyncio.Redis(
            host="127.0.0.1", port=self.port, protocol=2, single_connection_client=True, socket_timeout=None
        ) as client:
            yield lambda key: client.xadd(topic, {key: value})
