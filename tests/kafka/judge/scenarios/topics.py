"""Metadata, CreateTopics, DeleteTopics and CreatePartitions."""

from uuid import UUID

from tests.kafka.judge.batches import batch
from tests.kafka.judge.scenarios.partition import Partition

UNKNOWN_ID = UUID(int=12345)


def describe(script, case, *names, **fields):
    defaults = {"topics": [{"name": name} for name in names], "allow_auto_topic_creation": False, "since": 4}
    return script.ask("Metadata", case, **defaults | fields)


def _invalid_names(script):
    return {
        "empty name": "",
        "a dot": ".",
        "two dots": "..",
        "a space": script.name("a b"),
        "a slash": script.name("a/b"),
        "not ASCII": script.name("é"),
        "250 characters": script.name("long").ljust(250, "g"),
    }


def _id(script, topic):
    return script.main.ask("Metadata", topics=[{"name": topic}])["topics"][0]["topic_id"]


def metadata(script):
    topic = script.topic(3)
    for version in range(13):
        describe(script, "a topic", topic, since=version, before=version + 1)
    describe(script, "no topics", since=1)
    describe(script, "a topic twice", topic, topic)
    describe(script, "known and unknown", topic, script.name("unknown"))
    describe(script, "authorized operations", topic, since=8, include_topic_authorized_operations=True)
    describe(script, "by id", since=12, topics=[{"name": None, "topic_id": _id(script, topic)}])
    describe(script, "unknown id", since=12, topics=[{"name": None, "topic_id": UNKNOWN_ID}])
    for case, name in _invalid_names(script).items():
        describe(script, f"{case}, no creation", name)
        describe(script, f"{case}, with creation", name, since=0, allow_auto_topic_creation=True)
    cases = {
        "no creation": {},
        "first use": {"allow_auto_topic_creation": True},
        "first use, before version 4": {"since": 0, "before": 4},
    }
    for case, fields in cases.items():
        name = script.name("new")
        describe(script, case, name, **fields)
        # Kafka replies before it even asks its controller for the topic.
        if fields:
            query = {"topics": [{"name": name}], "allow_auto_topic_creation": False}
            script.wait("Metadata", lambda reply: reply["topics"][0]["partitions"], **query)
        describe(script, f"after {case}", name)


def creating_topics(script):
    def create(case, *topics, **fields):
        topics = [{"num_partitions": 2, "replication_factor": 1} | each for each in topics]
        script.change("CreateTopics", case, topics=topics, timeout_ms=10_000, **fields)
        describe(script, f"after creating with {case}", *(each["name"] for each in topics))

    def setting(name, value):
        return {"configs": [{"name": name, "value": value}]}

    def assigned(nodes, **fields):
        assignments = [{"partition_index": index, "broker_ids": [each]} for index, each in nodes.items()]
        return {"num_partitions": -1, "replication_factor": -1, "assignments": assignments} | fields

    existing = script.topic()
    node = script.main.ask("Metadata", topics=[])["brokers"][0]["node_id"]
    cases = {
        "two partitions": {},
        "default partitions and replicas": {"num_partitions": -1, "replication_factor": -1},
        "0 partitions": {"num_partitions": 0},
        "-2 partitions": {"num_partitions": -2},
        "0 replicas": {"replication_factor": 0},
        "3 replicas": {"replication_factor": 3},
        "an assignment": assigned({0: node, 1: node}),
        "an assignment and a count": assigned({0: node}, num_partitions=1),
        "an assignment with a gap": assigned({0: node, 2: node}),
        "an assignment to an unknown node": assigned({0: 77}),
        "a setting": setting("retention.ms", "864000000"),
        "an unknown setting": setting("no.such.setting", "1"),
        "a setting that is no number": setting("retention.ms", "soon"),
        "a null setting": setting("retention.ms", None),
        "an unknown policy": setting("cleanup.policy", "shred"),
        "an existing name": {"name": existing},
        "249 characters": {"name": script.name("long").ljust(249, "g")},
        "a leading dash": {"name": "-" + script.name("dash")},
    } | {case: {"name": name} for case, name in _invalid_names(script).items()}
    for case, fields in script.shuffled(cases.items()):
        topic = {"name": script.name("new")} | fields
        if script.random.random() < 0.3 or not fields:
            create(f"{case}, validating only", topic, validate_only=True)
        create(case, topic)
    twice = {"name": script.name("twice")}
    create("a name twice", twice, twice, {"name": script.name("once")})
    name = script.name("a.b")
    create("a dot in the name", {"name": name})
    create("an underscore where another has a dot", {"name": name.replace(".", "_")})


def deleting_topics(script):
    def delete(case, *names):
        topics = [{"name": name} for name in names]
        script.change("DeleteTopics", case, topic_names=list(names), topics=topics, timeout_ms=10_000)

    partition = Partition(script)
    topic = partition.topic
    partition.produce("filling", batch())
    delete("a topic twice", *[script.topic()] * 2)
    delete("known and unknown", topic, script.name("unknown"))
    delete("already deleted", topic)
    delete("invalid name", "no spaces")
    describe(script, "deleted topic", topic)
    partition.produce("deleted topic", batch())
    partition.fetch("deleted topic")
    again = [{"name": topic, "num_partitions": 1, "replication_factor": 1}]
    script.change("CreateTopics", "a deleted name", topics=again, timeout_ms=10_000)
    partition.fetch("topic created again")
    known = _id(script, topic)
    cases = {"name and id": (topic, known), "neither": (None, None), "unknown id": (None, UNKNOWN_ID)}
    for case, (name, id) in (cases | {"by id": (None, known)}).items():
        script.change("DeleteTopics", case, since=6, topics=[{"name": name, "topic_id": id}], timeout_ms=10_000)
    describe(script, "deleted by id", topic)


def adding_partitions(script):
    def grow(case, name, count, times=1, assignments=None, **fields):
        topics = [{"name": name, "count": count, "assignments": assignments}] * times
        script.change("CreatePartitions", case, topics=topics, timeout_ms=10_000, **fields)
        describe(script, f"after growing {case}", name)

    topic = script.topic(2)
    Partition(script, topic, 1).produce("filling", batch())
    grow("validating only", topic, 4, validate_only=True)
    grow("to more", topic, 4)
    grow("to as many", topic, 4)
    grow("to fewer", topic, 3)
    grow("to a negative count", topic, -1)
    grow("an unknown topic", script.name("unknown"), 4)
    for index in 1, 3:
        Partition(script, topic, index).produce("after growing", batch())
    grow("a topic twice", script.topic(), 2, times=2)
    grow("onto an unknown node", script.topic(), 2, assignments=[{"broker_ids": [77]}])
