"""Describing and altering settings."""

from collections import Counter
from collections.abc import Callable

from logd.kafka import settings
from logd.kafka.caller import NODE, Caller, Steps, ask, attempt
from logd.kafka.codec import Message, Reply
from logd.kafka.codes import Code, Refusal, explained
from logd.kafka.members import SESSION_MS
from logd.protocol import operations as op
from logd.protocol.errors import Error, Invalid
from logd.protocol.names import check_name
from logd.protocol.results import TopicSettings

_TOPIC, _BROKER = 2, 4
_SET, _DELETE, _APPEND, _SUBTRACT = range(4)
_DEFAULTS = settings.shown(TopicSettings())
_OF_THE_BROKER = {
    "node.id": NODE,
    "broker.id": NODE,
    "auto.create.topics.enable": "true",
    "delete.topic.enable": "true",
    "num.partitions": TopicSettings().partitions,
    "default.replication.factor": 1,
    "min.insync.replicas": 1,
    "message.max.bytes": _DEFAULTS["max.message.bytes"],
    "log.retention.ms": _DEFAULTS["retention.ms"],
    "log.message.timestamp.type": _DEFAULTS["message.timestamp.type"],
    "group.min.session.timeout.ms": SESSION_MS[0],
    "group.max.session.timeout.ms": SESSION_MS[-1],
}

Given = Callable[[TopicSettings, list[Message]], dict[str, str | None]]


def describe(caller: Caller, request: Message) -> Reply:
    results = []
    for asked in {_identity(each): each for each in request.resources}.values():
        try:
            keys = set(asked.configuration_keys or ())
            configs = [each for each in _configs(caller, asked) if not keys or each["name"] in keys]
            for each in configs if request.include_synonyms else ():
                each["synonyms"] = [{"name": each["name"], "value": each["value"], "source": each["config_source"]}]
            reply = explained(None) | {"configs": configs}
        except Error as error:
            reply = explained(error, {Invalid: Code.INVALID_TOPIC})
        results.append(_named(asked) | reply)
    return {"results": results}


def replace_all(caller: Caller, request: Message) -> Steps[Reply]:
    return _change_each(caller, request, lambda _, configs: {**_DEFAULTS, **{c.name: c.value for c in configs}})


def alter(caller: Caller, request: Message) -> Steps[Reply]:
    return _change_each(caller, request, lambda old, configs: {each.name: _altered(old, each) for each in configs})


def _configs(caller: Caller, asked: Message) -> list[Reply]:
    if asked.resource_type == _TOPIC:
        return settings.described(caller.place(check_name("topic", asked.resource_name), 0)[0].settings)
    if asked.resource_type != _BROKER or asked.resource_name not in ("", str(NODE)):
        raise Refusal(Code.INVALID_REQUEST, f"logd has settings only for topics, and for broker {NODE}.")
    fixed = {"read_only": True, "config_source": settings.FROM_DEFAULTS}
    return [
        {"name": name, "value": str(value), **fixed} for name, value in _OF_THE_BROKER.items() if asked.resource_name
    ]


def _change_each(caller: Caller, request: Message, given: Given) -> Steps[Reply]:
    def change(asked: Message) -> Steps[None]:
        if times[_identity(asked)] > 1 or len({each.name for each in asked.configs}) < len(asked.configs):
            raise Refusal(Code.INVALID_REQUEST, "The request names a topic or a setting twice.")
        if asked.resource_type != _TOPIC:
            raise Refusal(Code.INVALID_REQUEST, "In logd, only a topic's settings can be changed.")
        old = caller.place(asked.resource_name, 0)[0].settings
        changes = settings.changes(old, given(old, asked.configs))
        yield from ask(op.SetTopic(asked.resource_name, dry_run=request.validate_only, **changes))

    times, responses = Counter(map(_identity, request.resources)), []
    for asked in request.resources:
        error = yield from attempt(change(asked))
        responses.append(_named(asked) | explained(error, {Invalid: Code.INVALID_CONFIG}))
    return {"responses": responses}


def _altered(old: TopicSettings, config: Message) -> str | None:
    operation, value = config.config_operation, config.value
    if operation == _DELETE:
        return _DEFAULTS.get(config.name, "")
    if operation not in (_SET, _APPEND, _SUBTRACT) or value is None:
        raise Refusal(Code.INVALID_REQUEST, "Each change needs a known operation and a value.")
    if operation == _SET:
        return str(value)
    if config.name != settings.POLICY:
        raise Invalid(f"Only {settings.POLICY} is a list.")
    words, others = set(settings.policy(old).split(",")), set(value.split(","))
    return ",".join(words | others if operation == _APPEND else words - others)


def _identity(resource: Message) -> tuple[int, str]:
    return resource.resource_type, resource.resource_name


def _named(resource: Message) -> Reply:
    return {"resource_type": resource.resource_type, "resource_name": resource.resource_name}
