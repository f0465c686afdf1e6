"""One log's folder at several moments of its life, with every kind of file, and the truth about each."""

import shutil
from collections import defaultdict
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import logd
from logd.offline.saved import Saved
from segments import snapshot
from segments.disk import Disk
from segments.header import header
from tests.backups.folders import flip
from tests.cli.running import run
from tests.segments.folder import tear
from tests.virtual import VirtualBroker

ERASED = b"forget-me"


class SmallDisk(Disk):
    """Keeps the journal and the reserve small, so that a folder is quick to copy."""

    def space(self):
        super().space()
        return 2**26, 2**26


@dataclass
class Truth:
    """What was acknowledged. A place is a topic's name and a partition."""

    ids: dict = field(default_factory=dict)  # the topics' names, by id
    appended: dict = field(default_factory=lambda: defaultdict(list))  # by place: the value at each offset
    kept: dict = field(default_factory=lambda: defaultdict(set))  # by place: the offsets that a reader must get
    offsets: dict = field(default_factory=dict)  # of the group "readers", by partition of "events"
    waiting: set = field(default_factory=set)  # offsets of "jobs", like the next two
    delayed: set = field(default_factory=set)
    dead: set = field(default_factory=set)
    token: str | None = None
    revoked: str | None = None

    def append(self, client, topic, partition=0, size=40, records=1, **options):
        """One batch. Each value says where it belongs, and each time is its offset in seconds."""
        values = self.appended[topic, partition]
        options |= {} if "key" in options else {"partition": partition}
        with client.producer(topic) as out:
            for offset in range(first := len(values), first + records):
                values.append(f"<{topic} {partition} {offset}>".encode().ljust(size, b"."))
                out.send(values[-1], time=datetime.fromtimestamp(offset, UTC), **options)
        offsets = range(first, len(values))
        self.kept[topic, partition].update(offsets)
        if topic == "jobs":
            (self.delayed if "delay" in options else self.waiting).update(offsets)


@dataclass
class Specimen:
    name: str
    folder: Path
    truth: Truth
    now: int
    earlier: list[Path]  # the same folder at earlier moments


def grow(root):
    with closing(VirtualBroker(root)) as broker:
        return _Life(broker).live()


class _Life:
    def __init__(self, broker):
        self._broker = broker
        self._truth = Truth()
        self._rounds = count()
        self._moments = []

    def live(self):
        broker, truth = self._broker, self._truth
        self._begin()
        with logd.connect(broker.start(SmallDisk).url) as client:
            self._work(client)
            truth.token = client.create_token("operator", "admin").secret
            self._keep("crashed at once")
        with logd.connect(broker.url, token=truth.token) as client:
            truth.revoked = client.create_token("former", "admin").secret
            client.revoke_token("former")
            broker.run_for(1)
            self._work(client)
            self._age(client)
            before = self._keep("crashed when idle")
            client.create_token("another", "read")
            broker.run_for(1)
            self._work(client)
            amid = self._keep("crashed in a checkpoint")
            for name in snapshot.COPIES:
                shutil.copy(before.folder / name, amid.folder)
            client.backup(backup := broker.data.parent / "first backup")
            shutil.copytree(backup, latest := broker.data.parent / "backup")
            self._work(client)
            self._age(client)
            client.backup(latest)
        broker.stop()
        self._keep("stopped")
        return [*self._moments, Specimen("backup", latest, deepcopy(truth), broker.now, [backup])]

    def _begin(self):
        """A past that leaves an erased segment, a torn frame, a repair's file and that of a file: client."""
        broker, truth = self._broker, self._truth
        with logd.connect(broker.start(SmallDisk).url) as client:
            client.create_topic("events", partitions=2, segment_size=150_000)
            client.create_topic("keyed", partitions=1, compact=True)
            client.create_topic("brief", partitions=1, retention="2h")
            client.create_topic("jobs", partitions=1)
            client.create_group("workers", topic="jobs", work=True, attempts=1)
            truth.append(client, "events")
            truth.appended["events", client.append("events", ERASED, key=ERASED).partition].append(None)
            self._work(client)
            client.erase("events", ERASED)
        broker.stop()
        (saved := Saved()).restore(snapshot.load(broker.disk).state)
        truth.ids = {each.id: each.name for each in saved.state.topics.values()}
        with logd.connect(broker.start(SmallDisk).url) as client:
            client.create_topic("unacknowledged")
        broker.crash()
        tear(Disk(broker.data), (broker.data / "journal-0").read_bytes().find(b"unacknowledged"))
        broker.start(SmallDisk).stop()
        flip(broker.data, "snapshot-0", 90)
        run("verify", "--data", broker.data, "--repair", "--yes")
        (broker.data / "clients").write_bytes(header("clients"))
        broker.start(SmallDisk).stop()
        self._keep("new")

    def _work(self, client):
        truth, round = self._truth, next(self._rounds)
        for number in range(4):
            truth.append(client, "events", number % 2, 40_000)
            truth.append(client, "events", number % 2, records=3)
            truth.append(client, "keyed", key=f"key {(round + number) % 5}")
        truth.append(client, "brief")
        with client.consumer("events", group="readers", follow=False) as records:
            truth.offsets |= {each.partition: each.offset + 1 for each in records}
        truth.append(client, "jobs", records=2)
        doomed = max(truth.waiting)
        client.work("jobs", group="workers", handler=lambda job: 1 / (job.offset - doomed), follow=False)
        truth.waiting, truth.dead = set(), truth.dead | {doomed}
        truth.append(client, "jobs", delay="1000d")
        truth.append(client, "jobs", records=2)
        truth.append(client, "events", round % 2)

    def _age(self, client):
        """Let compaction and retention do their work, and see what they leave."""
        self._broker.age(hours=3)
        self._truth.append(client, "brief")
        self._broker.run_for(2)
        for topic in "keyed", "brief":
            kept = {each.offset for each in client.read(topic)}
            assert kept < self._truth.kept[topic, 0]
            self._truth.kept[topic, 0] = kept

    def _keep(self, name):
        """The broker's time stands still, so a copy is what a crash would leave."""
        folder = shutil.copytree(self._broker.data, self._broker.data.parent / name)
        earlier = [each.folder for each in self._moments]
        self._moments.append(Specimen(name, folder, deepcopy(self._truth), self._broker.now, earlier))
        return self._moments[-1]
