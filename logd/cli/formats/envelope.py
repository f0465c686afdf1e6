"""A record on each line, as an envelope: what --json prints, and what --format envelope reads. Compiled."""

from collections.abc import Iterator
from typing import Final

import msgspec

from logd.cli.formats.entry import Entry, Rules
from logd.cli.source import BadLine, Source
from logd.client.envelope import envelopes, parse
from logd.protocol.errors import Invalid
from segments.record import Record

EXPANSION: Final = 7  # JSON spells a control character in six bytes, and the names around the record take some too

_encode_lines: Final = msgspec.json.Encoder().encode_lines


def encode(records: list[Record]) -> bytes:
    """A line for each."""
    return _encode_lines(envelopes(records))


def entries(source: Source, rules: Rules) -> Iterator[Entry]:
    for first, lines in source.wanted():
        for index, line in enumerate(lines):
            if not line or line.isspace():
                continue
            number = first + index
            try:
                entry = _entry(number, line, rules)
            except Invalid as error:
                raise BadLine(number, str(error), number) from None
            yield entry


def _entry(number: int, line: bytes, rules: Rules) -> Entry:
    envelope, value, key, headers = parse(line, rules.headers)
    entry = Entry(number, number, value, key, headers)
    if (time := envelope.time) is not None:
        entry.time = rules.times.read(time, "time")
    if isinstance(partition := envelope.partition, int):
        entry.partition = partition
    return entry
