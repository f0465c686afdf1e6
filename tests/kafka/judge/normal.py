"""Takes out of a reply whatever two Kafka clusters would also disagree on."""

from tests.kafka.judge import batches

SETTINGS = [
    "cleanup.policy",
    "delete.retention.ms",
    "max.message.bytes",
    "retention.bytes",
    "retention.ms",
    "segment.bytes",
]

_FREE = {"throttle_time_ms", "error_message", "batch_index_error_message", "documentation", "session_id"}
_NODES = {"node_id", "leader_id", "controller_id", "replica_nodes", "isr_nodes"}
# What tells the items of a list apart, whose order means nothing.
_KEYS = (
    "at",
    "name",
    "topic",
    "resource_name",
    "group_id",
    "member_id",
    "key",
    "index",
    "partition",
    "partition_index",
)


class Normaliser:
    def __init__(self, prefix, bootstrap):
        self.prefix = prefix
        self.port = int(bootstrap.split(":")[1])
        self.aliases = {"stranger": "stranger"}
        self.replies = 0

    def reply(self, api, reply):
        self.replies += 1
        if api == "ListGroups" and "groups" in reply:
            reply = reply | {"groups": [each for each in reply["groups"] if self.prefix in each["group_id"]]}
        return self._value("", reply)

    def _value(self, field, value):
        match value:
            case dict():
                return {name: self._value(name, each) for name, each in value.items() if name not in _FREE}
            case bytes() | bytearray() | memoryview():
                if field == "records":
                    return self._keyed(field, batches.decode(value))
                return bytes(value).replace(self.prefix.encode(), b"")
            case list() if field in _NODES or field == "headers":
                return [self._value(field, each) for each in value]
            case list():
                return self._keyed(field, value)
            case str() if value and field in ("member_id", "leader"):
                return self._alias("member", value)
            case int() if value >= 0 and field == "producer_id":
                return self._alias("producer", value)
            case int() if value >= 0 and field in _NODES:
                return "a node"
            case int() if value == self.port and field == "port":
                return "its own"
            case _ if value and field in ("topic_id", "cluster_id"):
                return "an id"
            case str():
                return value.replace(self.prefix, "")
        return value

    def _alias(self, kind, id):
        """Named for the reply that first showed it, so that one id too many does not rename all the later ones."""
        return self.aliases.setdefault(id, f"{kind}{self.replies}")

    def _keyed(self, field, items):
        keyed = {}
        for item in items:
            if field == "configs" and item["name"] not in SETTINGS:
                continue
            item = self._value(field, item)
            key = str(next((item[key] for key in _KEYS if key in item), "") if isinstance(item, dict) else item)
            while key in keyed:
                key += "'"
            keyed[key] = item
        return keyed
