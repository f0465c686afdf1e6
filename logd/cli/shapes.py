"""Telling the formats of a topic, and how they changed."""

from logd import Format
from logd.cli.output import as_text, table
from logd.client.shapes import NO_VALUE

_LISTED = 5


def formats_table(formats: list[Format]) -> list[str]:
    rows = [(each.count, each.first, each.last, _fields(each.fields) or f"({each.kind})") for each in formats]
    return table(["RECORDS", "FIRST", "LAST", "FIELDS"], rows)


def changes(topic: str, formats: list[Format], sampled: bool) -> list[str]:
    """What a replay's summary says if its range has several formats, which are in the order of their first times."""
    formats = [each for each in formats if each.kind != NO_VALUE]
    if len(formats) < 2:
        return []
    first, *later = formats
    lines = [f'The range spans a change of format in "{topic}", so the consumer must read each one:']
    lines.append(f"  at first: {_fields(first.fields) or first.kind}")
    for each in later[:_LISTED]:
        lines.append(f"  {'by' if sampled else 'from'} {as_text(each.first)}: {_difference(first, each)}")
    return [*lines, f"For every format with its times and count, run: logd topic formats {topic}"]


def _fields(fields: dict[str, str]) -> str:
    return ", ".join(f"{name}: {kind}" for name, kind in fields.items())


def _difference(old: Format, new: Format) -> str:
    if not (old.fields and new.fields):
        return _fields(new.fields) or new.kind
    added = [f"adds {name}" for name in new.fields if name not in old.fields]
    dropped = [f"lacks {name}" for name in old.fields if name not in new.fields]
    retyped = [f"{name} is {kind}" for name, kind in new.fields.items() if old.fields.get(name, kind) != kind]
    return ", ".join(added + dropped + retyped)
