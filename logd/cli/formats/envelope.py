"""A whole record as one line of JSON: what --json prints, and what --format envelope reads. Compiled."""

from collections.abc import Iterator
from typing import Any, Final

import msgspec

from logd.cli.formats.entry import Entry, Rules
from logd.cli.formats.envelope_schema import Envelope
from logd.cli.formats.repeated_headers import RepeatedHeaders
from logd.cli.source import BadLine, Source
from logd.client.bundle import Headers
from logd.protocol.errors import Invalid
from segments.record import Record, format_time

EXPANSION: Final = 7  # JSON spells a control character in six bytes, and the names around the record take some too

_UNSET: Final = msgspec.UNSET
_NO_HEADERS: Final[tuple[Any, Any]] = {}, _UNSET
_encode_lines: Final = msgspec.json.Encoder().encode_lines
_decode: Final = msgspec.json.Decoder(Envelope).decode


def encode(records: list[Record]) -> bytes:
    """A line for each."""
    envelopes: list[object] = []
    timestamp, time = 0, format_time(0)
    for record in records:
        if record.timestamp != timestamp:  # neighbours often share their millisecond
            timestamp, time = record.timestamp, format_time(record.timestamp)
        key, binary_key = _either(record.key)
        value, binary_value = _either(record.value)
        headers, binary_headers = _either_headers(record.header_pairs) if record.packed_headers else _NO_HEADERS
        topic, partition, offset = record.topic, record.partition, record.offset
        envelopes.append(
            Envelope(topic, partition, offset, time, key, binary_key, value, binary_value, headers, binary_headers)
        )
    return _encode_lines(envelopes)


def entries(source: Source, rules: Rules) -> Iterator[Entry]:
    for first, lines in source.wanted():
        for index, line in enumerate(lines):
            if not line or line.isspace():
                continue
            number = first + index
            try:
                entry = _entry(number, _decode(line), rules)
            except Invalid as error:
                raise BadLine(number, str(error), number) from None
            except (msgspec.DecodeError, RecursionError) as error:
                problem = f'is not an envelope, as "logd read --json" prints them. {str(error)[:200]}.'
                raise BadLine(number, problem, number) from None
            yield entry


def _either(data: bytes | None) -> tuple[Any, Any]:
    """A field and its _base64 twin. As Any, they cost compiled code no check of their types."""
    if data is None:
        return None, _UNSET
    try:
        return data.decode(), _UNSET
    except UnicodeDecodeError:
        return _UNSET, data


def _either_headers(pairs: list[tuple[bytes, bytes | None]]) -> tuple[Any, Any]:
    try:
        headers = {name.decode(): None if value is None else value.decode() for name, value in pairs}
    except UnicodeDecodeError:
        return _UNSET, pairs
    return (headers, _UNSET) if len(headers) == len(pairs) else (_UNSET, pairs)


def _entry(number: int, envelope: Envelope, rules: Rules) -> Entry:
    if envelope.value is _UNSET and envelope.value_base64 is _UNSET:
        raise msgspec.ValidationError('It has no "value"')
    key = _bytes("key", envelope.key, envelope.key_base64)
    value = _bytes("value", envelope.value, envelope.value_base64)
    entry = Entry(number, number, value, key, _headers(envelope, rules.headers))
    if (time := envelope.time) is not None:
        entry.time = rules.times.read(time, "time")
    if isinstance(partition := envelope.partition, int):
        entry.partition = partition
    return entry


def _bytes(name: str, text: object, binary: object) -> bytes | None:
    if not isinstance(binary, bytes):
        return text.encode() if isinstance(text, str) else None
    if isinstance(text, str):
        raise msgspec.ValidationError(f'It has both "{name}" and "{name}_base64"')
    return binary


def _headers(envelope: Envelope, added: Headers | None) -> Headers | None:
    text, pairs = envelope.headers, envelope.headers_base64
    if isinstance(text, dict) and text:
        added = {**text, **added} if added else text
    return RepeatedHeaders(pairs, added or {}) if isinstance(pairs, list) else added
