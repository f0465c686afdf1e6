"""Plays a scenario to one broker, and keeps the transcript.

A scenario's random choices never depend on a reply, so that a seed sends every broker the same requests.
"""

import time
import traceback
from random import Random
from typing import NamedTuple
from uuid import uuid4

from tests.kafka.judge.normal import Normaliser
from tests.kafka.judge.wire import PATIENCE, VERSIONS, Connection


class Exchange(NamedTuple):
    api: str
    case: str
    version: int
    request: dict
    reply: dict


def play(scenario, seed, bootstrap, settle=lambda: None):
    """The transcript. If a reply is too strange for the scenario to go on, the last exchange says so."""
    script = Script(seed, bootstrap, settle)
    try:
        scenario(script)
    except Exception:
        script.transcript.append(Exchange("Scenario", "stopped", 0, {}, {"traceback": traceback.format_exc()}))
    finally:
        for connection in script.connections:
            connection.close()
    return script.transcript


class Script:
    def __init__(self, seed, bootstrap, settle):
        self.random = Random(seed)
        self.bootstrap = bootstrap
        self.settle = settle
        self.prefix = f"j{uuid4().hex[:8]}-"
        self.normal = Normaliser(self.prefix, bootstrap)
        self.transcript = []
        self.connections = []
        self.main = self.connect()
        self.names = 0

    def connect(self):
        self.connections.append(Connection(self.bootstrap))
        return self.connections[-1]

    def name(self, word):
        """One that the broker has never seen."""
        self.names += 1
        return f"{self.prefix}{word}{self.names}"

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def send(self, api, case, *, on=None, since=0, before=99, **fields):
        """Send at a random version within the bounds. Returns a function that waits for the reply and records it."""
        oldest, newest = VERSIONS[api]
        version = self.random.randint(max(oldest, since), min(newest, before - 1))
        connection = on or self.main
        connection.send(api, version, fields)

        def receive():
            reply = connection.receive(api, version)
            self.transcript.append(Exchange(api, case, version, fields, self.normal.reply(api, reply)))
            return reply

        return receive

    def ask(self, api, case, **fields):
        return self.send(api, case, **fields)()

    def change(self, api, case, **fields):
        """Ask for a change to topics, and wait until it has been applied."""
        reply = self.ask(api, case, **fields)
        self.settle()
        return reply

    def wait(self, api, condition, **fields):
        """Poll, off the record. If it never comes true, the replies that follow will show it."""
        deadline = time.monotonic() + PATIENCE
        while not condition(self.main.ask(api, **fields)) and time.monotonic() < deadline:
            time.sleep(0.005)

    def topic(self, partitions=1, settings=None):
        name = self.name("topic")
        configs = [{"name": key, "value": value} for key, value in (settings or {}).items()]
        topic = {"name": name, "num_partitions": partitions, "replication_factor": 1, "configs": configs}
        reply = self.main.ask("CreateTopics", topics=[topic], timeout_ms=10_000)
        assert reply["topics"][0]["error_code"] == 0, reply
        self.settle()
        return name
