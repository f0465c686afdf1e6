"""What `logd append` can read. Each format turns a source's lines into entries."""

from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from logd.cli.formats import envelope, lines, table
from logd.cli.formats.entry import Entry, Rules
from logd.cli.source import Source


class Format(NamedTuple):
    entries: Callable[[Source, Rules], Iterator[Entry]]
    expansion: int  # how many times longer than its record a line can be
    suffixes: tuple[str, ...] = ()


FORMATS = {
    "lines": Format(lines.any_text, expansion=1),
    "jsonl": Format(lines.json_only, expansion=1, suffixes=(".jsonl", ".ndjson", ".json")),
    "csv": Format(table.entries, table.EXPANSION, suffixes=(".csv", ".tsv")),
    "envelope": Format(envelope.entries, envelope.EXPANSION),
}


def format_of(name: str) -> str | None:
    suffix = PurePath(name).suffix.lower()
    return next((format for format, each in FORMATS.items() if suffix in each.suffixes), None)
