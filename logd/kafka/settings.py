"""A topic's settings under Kafka's names. One that logd cannot honour is refused."""

import re
from collections.abc import Mapping
from typing import Any

from logd.kafka.codec import Reply
from logd.protocol.errors import Invalid
from logd.protocol.results import TopicSettings

POLICY = "cleanup.policy"
BOOLEAN, STRING, INT, LONG, LIST = 1, 2, 3, 5, 7
_FROM_TOPIC, _FROM_DEFAULTS = 1, 5
_RETENTION = ("retention_ms", "retention_size")
_NUMBERS = {
    "retention.ms": "retention_ms",
    "retention.bytes": "retention_size",
    "segment.bytes": "segment_size",
    "max.message.bytes": "max_record_size",
    "delete.retention.ms": "tombstone_retention_ms",
}
# What logd always does, and the values that ask for no more than that.
_FIXED = {
    "compression.type": ("producer", "producer"),
    "message.timestamp.type": ("CreateTime", "CreateTime"),
    "min.insync.replicas": ("1", "1"),
    "min.compaction.lag.ms": ("0", "0"),
    "flush.messages": ("1", r"\d+"),
    "flush.ms": ("0", r"\d+"),
    "unclean.leader.election.enable": ("false", "(?i)true|false"),
}
TYPES = {
    POLICY: LIST,
    **dict.fromkeys(["segment.bytes", "max.message.bytes", "min.insync.replicas"], INT),
    **dict.fromkeys(["compression.type", "message.timestamp.type"], STRING),
    "unclean.leader.election.enable": BOOLEAN,
}  # the others are LONG


def policy(settings: TopicSettings) -> str:
    if not settings.compact:
        return "delete"
    return "compact,delete" if settings.retention_ms or settings.retention_size else "compact"


def shown(settings: TopicSettings) -> dict[str, str]:
    """Kafka's retention.bytes is of one partition, and logd's size is of the whole topic."""
    numbers = {name: -1 if (value := getattr(settings, field)) is None else value for name, field in _NUMBERS.items()}
    if settings.retention_size:
        numbers["retention.bytes"] //= settings.partitions
    fixed = {name: value for name, (value, _) in _FIXED.items()}
    return {POLICY: policy(settings), **{name: str(number) for name, number in numbers.items()}, **fixed}


def described(settings: TopicSettings) -> list[Reply]:
    defaults = shown(TopicSettings())
    return [
        {"name": name, "value": value, "config_source": _FROM_DEFAULTS if value == defaults[name] else _FROM_TOPIC}
        for name, value in shown(settings).items()
    ]


def changes(old: TopicSettings, given: Mapping[str, str | None]) -> dict[str, Any]:
    """The settings to change, under logd's names."""
    new: dict[str, Any] = {}
    for name, text in given.items():
        if text is None:
            raise Invalid(f"The setting {name!r:.80} needs a value.")
        if name in _NUMBERS:
            new[_NUMBERS[name]] = _number(name, text.strip())
        elif name in _FIXED and not re.fullmatch(_FIXED[name][1], text.strip()):
            raise Invalid(f"logd cannot honour {name}={text!r:.80}: it is always {_FIXED[name][0]}.")
        elif name not in _FIXED and name != POLICY:
            raise Invalid(f"logd has no setting {name!r:.80}. It has: {', '.join([POLICY, *_NUMBERS])}.")
    if new.get("retention_size"):
        new["retention_size"] *= old.partitions
    if (text := given.get(POLICY)) is not None:
        new |= _cleaning(text)
    elif policy(old) == "compact" and any(new.get(name) for name in _RETENTION):
        raise Invalid(
            f"Retention would delete from this compacted topic. To allow it, set {POLICY}=compact,delete too."
        )
    return new


def _number(name: str, text: str) -> int | None:
    if not re.fullmatch(r"-?[0-9]{1,19}", text):
        raise Invalid(f"The setting {name} must be a whole number, not {text!r:.80}.")
    return None if int(text) in (-1, 2**63 - 1) and _NUMBERS[name] in _RETENTION else int(text)


def _cleaning(text: str) -> dict[str, Any]:
    """Without "delete", Kafka deletes nothing whatever the retention is."""
    words = {each.strip() for each in text.split(",")} - {""}
    if words - {"compact", "delete"}:
        raise Invalid(f"{POLICY} must be compact, delete or both, not {text!r:.80}.")
    return {"compact": "compact" in words, **({} if "delete" in words else dict.fromkeys(_RETENTION))}
