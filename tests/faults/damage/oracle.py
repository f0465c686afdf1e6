"""What a user must see of a damaged log: the right data, or exactly what `logd verify` says is gone."""

from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest

import logd
from tests.faults.damage.specimens import ERASED
from tests.kafka.judge.batches import decode
from tests.kafka.judge.wire import Connection

_CORRUPT_MESSAGE = 2
_NEW = b"new"


def reported(report, topic, partition):
    places = [each for each in report["damage"] if (each["topic"], each["partition"]) == (topic, partition)]
    return {offset for each in places for offset in range(each["first"], each["end"])}


def read(client, topic, partition, start="start"):
    """The values by offset, and the offsets that the reader is told are gone."""
    values, gone = {}, set()
    while True:
        try:
            for record in client.read(topic, partition=partition, start=start):
                assert record.offset > max(values, default=-1), "records are repeated or out of order"
                values[record.offset] = record.value
            return values, gone
        except logd.RecordsGone as error:
            assert error.cause == "damage" and error.end > max(gone, default=-1) + 1, error
            gone.update(range(error.first, start := error.end))


def check_tokens(broker, truth):
    for token in {None, truth.revoked} if truth.token else ():
        with pytest.raises(logd.Denied), logd.connect(broker.url, token=token) as stranger:
            stranger.topics()


class Oracle:
    """`report` is what verifying said before the broker started. `safe` has the values that no blow can have taken."""

    def __init__(self, broker, truth, report, safe):
        self._broker = broker
        self._truth = truth
        self._report = report
        self._safe = safe
        self._exact = not report["changes_lost"]

    def check(self, token):
        check_tokens(self._broker, self._truth)
        with logd.connect(self._broker.url, token=token) as client:
            topics = {each.name: each for each in client.topics()}
            for id, topic in self._truth.ids.items():
                name = topic if topic in topics else f"recovered-{id}"
                assert name == topic or self._report["state_lost"]
                partitions = topics[name].partitions if name in topics else []
                for number in range(2 if topic == "events" else 1):
                    if number < len(partitions):
                        self._partition(client, token, topic, name, partitions[number])
                    else:
                        assert self._report["state_lost"] and not self._safe.intersection(self._kept(topic, number))
            if not self._report["state_lost"]:
                self._group(client)
                self._jobs(client)
            for name, topic in topics.items():
                where = {"key": _NEW} if topic.settings.compact else {"partition": 0}
                assert client.append(name, _NEW, **where).offset == topic.partitions[0].end
            self._upkeep(client, topics)

    def _upkeep(self, client, topics):
        """Compaction, retention and a backup come across the damage, and neither hide it nor add to it."""
        places = [(name, each.partition) for name, topic in topics.items() for each in topic.partitions]
        before = {place: read(client, *place) for place in places}
        self._broker.age(hours=3)
        damage = client.backup(self._broker.data.with_name("later backup")).damage
        for (name, number), (old, gone) in before.items():
            values, still_gone = read(client, name, number)
            settings = topics[name].settings
            if settings.retention_ms:
                assert (values, still_gone) == ({}, set())
            elif settings.compact:
                assert values.items() <= old.items() and _NEW in values.values() and still_gone == gone
            else:
                assert (values, still_gone) == (old, gone)
            told = [each for each in damage if (each.topic, each.partition) == (name, number)]
            lacking = {offset for each in told for offset in range(each.first, each.end)}
            assert lacking == (set() if self._report["repaired"] else still_gone)

    def _kept(self, topic, number):
        return {self._truth.appended[topic, number][offset] for offset in self._truth.kept[topic, number]}

    def _partition(self, client, token, topic, name, info):
        number = info.partition
        appended, kept = self._truth.appended[topic, number], self._truth.kept[topic, number]
        values, gone = read(client, name, number)
        assert ERASED not in values.values()
        assert values == {offset: appended[offset] for offset in values}, "a wrong record"
        assert gone == reported(self._report, name, number), f"readers and verify disagree about {topic} {number}"
        spread = self._safe & self._kept(topic, number) - set(values.values())
        assert not spread, f"the damage has spread to {[each[:20] for each in spread]}"
        assert info.end <= len(appended)
        if self._exact:
            assert info.end == len(appended), "an offset would be given out twice"
            assert values.keys() == kept - gone, "a silent gap, or a deleted record is back"
        else:
            first = info.start if self._report["state_lost"] else 0
            assert {offset for offset in kept if first <= offset < info.end} <= values.keys() | gone, "a silent gap"
        if gone and not self._report["repaired"]:
            assert any(each.kind == "damage" and each.topic == name for each in client.status().findings)
        for since in list(values)[::-8]:
            self._by_time(client, name, number, values, since)
        self._by_kafka(token, name, info, values, gone)

    def _by_time(self, client, name, number, values, since):
        """A reader of a range of times is stopped by damage that may be within it."""
        found, wanted = [], [offset for offset in values if offset >= since]
        try:
            found += (each.offset for each in client.read(name, partition=number, start=_time(since)))
        except logd.RecordsGone as error:
            wanted = [offset for offset in wanted if offset < error.first]
        assert found == wanted

    def _by_kafka(self, token, name, info, values, gone):
        found, offset = {}, info.start
        with closing(Connection(self._broker.kafka)) as kafka:
            if token:
                for api, fields in ("SaslHandshake", {"mechanism": "PLAIN"}), _login(token):
                    kafka.send(api, 1, fields)
                    assert kafka.receive(api, 1)["error_code"] == 0
            while offset < info.end and values.keys() - found.keys() | {each for each in gone if each >= offset}:
                asked = [{"partition": info.partition, "fetch_offset": offset, "partition_max_bytes": 2**20}]
                [reply] = kafka.ask("Fetch", topics=[{"topic": name, "partitions": asked}])["responses"][0][
                    "partitions"
                ]
                assert reply["error_code"] == (_CORRUPT_MESSAGE if offset in gone else 0)
                records = [each for batch in decode(reply["records"] or b"") for each in batch["contents"]]
                found |= {each["at"]: each["value"] for each in records}
                offset = max([offset, *found]) + 1
        assert found == values

    def _group(self, client):
        truth, got = self._truth, set()
        offsets = {each.partition: each.offset for each in client.group("readers").partitions}
        assert offsets == truth.offsets or (not self._exact and all(offsets[n] <= truth.offsets[n] for n in offsets))
        wanted = {(n, each) for n in offsets for each in read(client, "events", n, offsets[n])[0]}
        for _ in range(10):
            with suppress(logd.RecordsGone), client.consumer("events", group="readers", follow=False) as records:
                got.update((each.partition, each.offset) for each in records)
                break
            client.seek("readers", "available")
        assert got == wanted

    def _jobs(self, client):
        truth, done = self._truth, []
        values, gone = read(client, "jobs", 0)
        client.work("jobs", group="workers", handler=done.append, follow=False)
        ran, letters = {each.offset for each in done}, client.dead_letters("workers")
        dead = {each.offset: each.value for each in letters if "destroyed" not in each.error}
        assert len(ran) == len(done) and not ran & truth.delayed and not ran & dead.keys()
        assert all(each.value == values[each.offset] for each in done)
        assert truth.waiting & values.keys() <= ran
        assert dead == {offset: truth.appended["jobs", 0][offset] for offset in dead.keys() & truth.dead}
        destroyed = reported(self._report, "dead letters of workers", 0)
        if self._exact:
            assert ran <= truth.waiting and len(truth.dead) == len(dead) + len(destroyed)
            assert client.group("workers").jobs.delayed == len(truth.delayed - gone)
            assert bool(destroyed or gone & (truth.waiting | truth.delayed)) == (len(letters) > len(dead))
        else:
            assert len(truth.dead & values.keys() - dead.keys() - ran) <= len(destroyed), "a job has vanished"


def _time(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def _login(token):
    return "SaslAuthenticate", {"auth_bytes": b"\0\0" + token.encode()}
