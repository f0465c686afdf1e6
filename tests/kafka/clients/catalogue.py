"""The clients under test: how to build and run the program of each, and what each can do."""

import fcntl
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pytest

from bench.brokers.kafka import QUICK_START, classpath
from bench.brokers.server import PEERS

PROGRAMS = Path(__file__).parent / "programs"
COMPRESSIONS = "gzip", "snappy", "lz4", "zstd"


@dataclass(frozen=True)
class Client:
    name: str
    command: Callable[[], list]
    idempotent: bool = False  # by default
    sets_times: bool = True
    compressions: tuple[str, ...] = COMPRESSIONS


def _python(name):
    return [sys.executable, PROGRAMS / "python" / f"with_{name}.py"]


@contextmanager
def _building(name):
    """The folder for a program's build, which one process uses at a time."""
    folder = PEERS / "clients" / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _changed(sources, product):
    return not product.exists() or any(each.stat().st_mtime > product.stat().st_mtime for each in sources)


@cache
def _go(name):
    with _building("go") as folder:
        subprocess.run(["go", "build", "-buildvcs=false", "-o", folder, f"./{name}"], cwd=PROGRAMS / "go", check=True)
    return [folder / name]


@cache
def _java(name):
    sources = list((PROGRAMS / "java").glob("*.java"))
    with _building("java") as folder:
        if _changed(sources, folder / f"{name}.class"):
            subprocess.run(["javac", "-proc:none", "-cp", classpath(), "-d", folder, *sources], check=True)
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *QUICK_START, quiet, "-cp", f"{folder}:{classpath()}", name]


@cache
def _node():
    package = PROGRAMS / "node" / "package.json"
    with _building("node") as folder:
        if _changed([package], folder / "package-lock.json"):
            shutil.copy(package, folder)
            subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=folder, check=True)
    return ["env", f"NODE_PATH={folder / 'node_modules'}", "node", PROGRAMS / "node" / "client.js"]


CONFLUENT = Client("confluent-kafka", partial(_python, "confluent"))
KAFKA_PYTHON = Client("kafka-python", partial(_python, "kafka_python"), idempotent=True)
AIOKAFKA = Client("aiokafka", partial(_python, "aiokafka"))
KCAT = Client("kcat", partial(_python, "kcat"), sets_times=False)
JAVA = Client("java", partial(_java, "Client"), idempotent=True)
FRANZ = Client("franz-go", partial(_go, "franz"), idempotent=True)
SARAMA = Client("sarama", partial(_go, "sarama"))
KAFKAJS = Client("kafkajs", _node, compressions=("gzip",))
WORD_COUNT = Client("streams", partial(_java, "WordCount"))

PEER = [pytest.mark.peers, pytest.mark.timeout(600)]  # the first test to use a program builds it

# The Python clients are in the plain test run, so they share one case and wait for their heartbeats together.
every_client = pytest.mark.parametrize(
    "clients",
    [
        pytest.param([CONFLUENT, KAFKA_PYTHON, AIOKAFKA], id="python"),
        *(pytest.param([each], id=each.name, marks=PEER) for each in (KCAT, JAVA, FRANZ, SARAMA, KAFKAJS)),
    ],
)
confluent_and_java = pytest.mark.parametrize(
    "client", [pytest.param(CONFLUENT, id=CONFLUENT.name), pytest.param(JAVA, id=JAVA.name, marks=PEER)]
)


def together(scenario, clients):
    """Runs `scenario(client)` for all the clients at once. A failure names its client."""
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(scenario, client) for client in clients]
    failures = {client.name: run.exception() for client, run in zip(clients, runs, strict=True) if run.exception()}
    if failures:
        raise ExceptionGroup(f"failed with {', '.join(failures)}", list(failures.values()))
