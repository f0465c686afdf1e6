"""What topics, groups and clients may be called. A checked name is safe in a terminal, a log line and a command."""

import re

from logd.protocol.errors import Invalid

COMMAND_LINE = "logd"  # the command line's name as a client

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,248}")
_GROUP = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._:/@+=,-]{0,248}")  # Kafka's users put these in groups' names


def check_name(kind: str, name: object) -> str:
    if not isinstance(name, str) or not (_GROUP if kind == "group" else _NAME).fullmatch(name):
        raise Invalid(
            f"{name!r:.80} cannot be a {kind}'s name. Use 1 to 249 ASCII letters, digits, dots, dashes and "
            f"underscores{' (or : / @ + = ,)' if kind == 'group' else ''}, and start with no dot or dash."
        )
    return name


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def topic_names(topics: object) -> list[str]:
    """One name or several, as a list."""
    return [check_name("topic", each) for each in (topics if isinstance(topics, list | tuple | set) else [topics])]


def as_name(text: str) -> str:
    """The nearest valid name to any text."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", text).lstrip(".-")[:249] or "_"
