"""DescribeConfigs, AlterConfigs and IncrementalAlterConfigs, for the settings that logd's topics have."""

from tests.kafka.judge.batches import batch, record
from tests.kafka.judge.normal import SETTINGS
from tests.kafka.judge.scenarios.partition import Partition

SET, DELETE, APPEND, SUBTRACT = range(4)
SOUND = {
    "cleanup.policy": ["compact", "delete"],
    "delete.retention.ms": ["1", "5000"],
    "max.message.bytes": ["2000", "500000"],
    "retention.bytes": ["-1", "1000000000"],
    "retention.ms": ["-1", "864000000"],
    "segment.bytes": ["2000000", "50000000"],
}
DOUBTFUL = [
    ("no.such.setting", "1"),
    ("cleanup.policy", "shred"),
    ("cleanup.policy", "compact,delete"),
    ("delete.retention.ms", "-1"),
    ("delete.retention.ms", "0"),
    ("max.message.bytes", "-1"),
    ("retention.ms", "-2"),
    ("retention.ms", "soon"),
    ("retention.ms", ""),
    ("retention.ms", None),
    ("segment.bytes", "1"),
]


def _resource(topic, **fields):
    return {"resource_type": 2, "resource_name": topic, **fields}


def _describe(script, case, topic, keys=SETTINGS, **fields):
    script.ask("DescribeConfigs", case, resources=[_resource(topic, configuration_keys=keys)], **fields)


def _some(script):
    return {name: script.random.choice(SOUND[name]) for name in script.random.sample(SETTINGS, 3)}


def describing_settings(script):
    topic = script.topic()
    _describe(script, "defaults", topic)
    _describe(script, "null keys", topic, None)
    _describe(script, "empty keys", topic, [])
    _describe(script, "known and unknown keys", topic, ["cleanup.policy", "no.such.setting"])
    _describe(script, "unknown topic", script.name("unknown"))
    _describe(script, "invalid name", "no spaces")
    compacted = script.topic(1, {"cleanup.policy": "compact"})
    _describe(script, "synonyms", compacted, ["cleanup.policy"], include_synonyms=True)
    for partitions in 1, 2, 3:
        _describe(script, "set at creation", script.topic(partitions, _some(script)))


def altering_settings(script):
    def replace(case, topic, *settings, **fields):
        configs = [{"name": name, "value": value} for name, value in settings]
        script.change("AlterConfigs", case, resources=[_resource(topic, configs=configs)], **fields)

    def amend(case, topic, *settings, operation=SET, **fields):
        configs = [{"name": name, "value": value, "config_operation": operation} for name, value in settings]
        script.change("IncrementalAlterConfigs", case, resources=[_resource(topic, configs=configs)], **fields)

    topic = script.topic(2)
    for _ in range(3):
        replace("sound", topic, *_some(script).items())
        _describe(script, "after replacing", topic)
        amend("sound", topic, *_some(script).items())
        _describe(script, "after amending", topic)
        amend("delete", topic, *((name, None) for name in _some(script)), operation=DELETE)
        _describe(script, "after deleting", topic)

    for alter in replace, amend:
        topic = script.topic()
        alter("validating only", topic, ("cleanup.policy", "compact"), validate_only=True)
        alter("one sound, one not", topic, ("cleanup.policy", "compact"), ("retention.ms", "soon"))
        _describe(script, "after no change", topic, ["cleanup.policy"])
        alter("unknown topic", script.name("unknown"), ("retention.ms", "-1"))
        alter("a setting twice", topic, ("retention.ms", "-1"), ("retention.ms", "-1"))
        alter("no settings", topic)
        for name, value in script.shuffled(DOUBTFUL):
            alter(f"{name}={value}", topic, (name, value))
        alter("a lower size limit", topic, ("max.message.bytes", "2000"))
        Partition(script, topic).produce("above a lowered limit", batch(record(value=bytes(3000))))

    topic = script.topic()
    amend("append to a number", topic, ("retention.ms", "1"), operation=APPEND)
    amend("delete an unknown setting", topic, ("no.such.setting", None), operation=DELETE)
    amend("append a policy", topic, ("cleanup.policy", "compact"), operation=APPEND)
    amend("subtract a policy", topic, ("cleanup.policy", "delete"), operation=SUBTRACT)
    _describe(script, "after appending and subtracting", topic, ["cleanup.policy"])
