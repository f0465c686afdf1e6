"""Each limit on what the broker holds in all can be reached, refuses the next, and gives way when room is made."""

from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

import logd
from bench.pipeline import Pipeline, append
from logd.kafka.codes import Code
from logd.protocol import limits
from logd.protocol import operations as op
from logd.state import capacity
from tests.kafka.asking import Asker
from tests.kafka.judge.wire import Connection

pytestmark = pytest.mark.slow

WIDE = limits.MAX_PARTITIONS


def refuses(line, words, *requests):
    for request in requests:
        with pytest.raises(logd.Conflict, match=words):
            line.ask(request)


def commit(broker, group, topic, partitions=1, note=""):
    """As a Kafka client. Returns the error codes."""
    offsets = [{"partition_index": n, "committed_offset": 0, "committed_metadata": note} for n in range(partitions)]
    kafka = Connection(broker.kafka)
    reply = kafka.ask("OffsetCommit", group_id=group, topics=[{"name": topic, "partitions": offsets}])
    kafka.close()
    return {each["error_code"] for each in reply["topics"][0]["partitions"]}


def test_topics_through_every_protocol(capped, line, stack):
    line.ask_all(op.CreateTopic(str(number), 1) for number in range(limits.MAX_TOPICS - 1))
    refuses(line, "at most 10,000 topics", op.CreateTopic("more"), op.OpenTopic("more"))
    stack.callback((kafka := Connection(capped.kafka)).close)
    wanted = {"name": "more", "num_partitions": 1, "replication_factor": 1}
    [created] = kafka.ask("CreateTopics", topics=[wanted])["topics"]
    assert created["error_code"] == Code.POLICY_VIOLATION
    assert "at most 10,000 topics" in created["error_message"]
    with pytest.raises(HTTPError, match="409"):
        urlopen(f"http://{capped.http}/topics/more/records", b"value")
    line.ask_all([op.DeleteTopic("0"), op.CreateTopic("more")])


def test_partitions(line):
    line.ask_all(op.CreateTopic(str(number), WIDE) for number in range(limits.MAX_ALL_PARTITIONS // WIDE - 1))
    line.ask(op.CreateTopic("rest", WIDE - 1))
    refuses(line, "at most 100,000 partitions", op.CreateTopic("more", 1), op.SetTopic("rest", WIDE))
    line.ask_all([op.DeleteTopic("0"), op.SetTopic("rest", WIDE)])


def test_groups_however_they_come_to_be(capped, line):
    line.ask_all([op.CreateTopic("t", 1), *(op.CreateGroup(str(number)) for number in range(limits.MAX_GROUPS))])
    ways = op.CreateGroup("more"), op.Join("more", "m", ["t"]), op.Enlist("more", "m", "t", 1, 1)
    refuses(line, "at most 10,000 groups", *ways)
    assert commit(capped, "more", "t") == {Code.POLICY_VIOLATION}
    line.ask_all([op.DeleteGroup("0"), op.CreateGroup("more")])


def test_what_clients_store_in_groups(capped, line):
    note, each = "n" * limits.MAX_NOTE, 2048
    line.ask(op.CreateTopic("t", each))
    for number in range(limits.MAX_GROUP_DATA // len(note) // each):
        assert commit(capped, str(number), "t", each, note) == {0}
    assert commit(capped, "more", "t", 1, note) == {Code.POLICY_VIOLATION}
    assert commit(capped, "0", "t", 1, note.upper()) == commit(capped, "more", "t") == {0}
    blame = op.Blame("0", "t", 0, 0, 1, "It failed.")
    refuses(line, "bytes of groups' subscriptions", op.Join("native", "m", ["t"]), blame)
    line.ask_all([op.DeleteGroup("1"), op.Join("native", "m", ["t"]), blame])


def test_rate_limits(line):
    line.ask_all(op.SetLimit(str(number), 1) for number in range(limits.MAX_RATE_LIMITS))
    refuses(line, "at most 20,000 rate limits", op.SetLimit("more", 1))
    line.ask(op.SetLimit("0", 2))


# The rest need time to stand still, or are tried at a lower limit, since the real one takes minutes to reach.


@pytest.fixture
def still(virtual):
    with Pipeline(virtual.port) as line:
        line.ask(op.CreateTopic("t", 1))
        yield line


@pytest.fixture
def lower(monkeypatch):
    return lambda name, limit: monkeypatch.setattr(capacity, name, replace(getattr(capacity, name), limit=limit))


@pytest.mark.parametrize(
    ("most", "join"),
    [
        (limits.MAX_MEMBERS, lambda id: op.Join("g", id, ["t"])),
        (limits.MAX_WORKERS, lambda id: op.Enlist("g", id, "t", 2**62, 2**62)),
    ],
    ids=["members", "workers"],
)
def test_members_of_a_group(still, most, join):
    still.ask_all(join(str(number)) for number in range(most))
    refuses(still, f"has {most:,} members, its limit", join("more"))
    assert len(still.ask(op.DescribeGroups("g"))[0].members) == most
    still.ask_all([join("0"), op.Leave("g", "0"), join("more")])


def test_members_in_all(virtual, still, lower, stack):
    lower("MEMBERS", 2)
    still.ask_all([op.Join("a", "m", ["t"]), op.Enlist("b", "m", "t", 1, 1)])
    refuses(still, "at most 2 members", op.Join("c", "m", ["t"]), op.Enlist("b", "n", "t", 1, 1))
    stack.callback((kafka := Asker(virtual)).close)
    assert kafka.join_alone() == Code.POLICY_VIOLATION
    still.ask(op.Leave("a", "m"))
    assert kafka.join_alone() == 0


def test_offsets_however_a_group_comes_to_a_partition(virtual, still, lower):
    lower("OFFSETS", 21)
    still.ask_all([op.CreateTopic("wide", 10), op.CreateGroup("on-t", topics=["t"]), op.CreateGroup("bare")])
    still.ask_all(op.CreateGroup(name, topics=["wide"]) for name in "ab")
    still.ask(op.Join("waits", "m", ["later"]))
    ways = [op.CreateGroup("more", topics=["t"]), op.SetGroup("bare", topics=["t"]), op.SetTopic("t", 2)]
    ways += [op.Join("waits", "n", ["t"]), op.Join("new", "m", ["t"]), op.CreateTopic("later", 1)]
    refuses(still, "at most 21 offsets", *ways)
    assert commit(virtual, "bare", "t") == {Code.POLICY_VIOLATION}
    assert len(still.ask(op.DescribeGroups())) == 5
    still.ask_all([op.DeleteGroup("a"), *ways])


def test_ids_in_all(client, lower):
    lower("IDS", 3)
    client.create_topic("full", id_window=1)
    for topic, id in ("full", 1), ("t", 1), ("t", 2):
        client.append(topic, "", id=id)
    with pytest.raises(logd.Conflict, match=r"at most 3 ids.*--id-window"):
        client.append("t", "", id=3)
    client.append("t", "no id")
    client.append("full", "takes the place of another", id=2)
    assert client.topic("t").records == 3


def test_a_broker_with_all_its_ids_knows_a_repeat_and_its_advice_works(client, lower):
    lower("IDS", 200)
    first = client.append("pay", "", id="p")
    with client.producer("clicks") as out:
        for number in range(199):
            out.send("", id=number)
    assert client.append("pay", "", id="p") == logd.Stored("pay", first.partition, first.offset, duplicate=True)
    [finding] = client.status().findings
    assert "200 ids of records, the most in clicks (199), pay (1)" in finding.message
    with pytest.raises(logd.Conflict):
        client.append("pay", "", id="q")
    client.set_topic("clicks", id_window=10)
    assert not client.append("pay", "", id="q").duplicate and client.status().healthy


def test_past_the_producers_in_all_the_longest_silent_are_forgotten(virtual, still, monkeypatch):
    monkeypatch.setattr(limits, "ALL_REMEMBERED_PRODUCERS", 2)
    still.ask(op.CreateTopic("u", 1))
    appends = [append(topic, b"", producer=number) for number, topic in enumerate("utut")]
    for each in appends:
        still.ask(each)
        virtual.now += 1
    virtual.run_for(2)
    assert [placed.offset for [placed] in still.ask_all(appends)] == [2, 2, 1, 1]


def test_tokens(virtual, lower):
    lower("TOKENS", 1)
    with logd.connect(virtual.url) as log:
        secret = log.create_token("first", "admin").secret
    with logd.connect(virtual.url, token=secret) as log, pytest.raises(logd.Conflict, match="at most 1 tokens"):
        log.create_token("more", "admin")
