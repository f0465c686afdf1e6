"""A whole record as JSON, for the command line and for HTTP. Compiled."""

from typing import Any, Final

import msgspec

from logd.client.bundle import Headers
from logd.client.envelope_schema import Envelope
from logd.client.repeated_headers import RepeatedHeaders
from logd.protocol.errors import Invalid
from segments.record import Record, format_time

_UNSET: Final = msgspec.UNSET
_NO_HEADERS: Final[tuple[Any, Any]] = {}, _UNSET
_decode: Final = msgspec.json.Decoder(Envelope).decode


def envelopes(records: list[Record]) -> list[object]:
    made: list[object] = []
    timestamp, time = 0, format_time(0)
    for record in records:
        if record.timestamp != timestamp:  # neighbours often share their millisecond
            timestamp, time = record.timestamp, format_time(record.timestamp)
        key, binary_key = _either(record.key)
        value, binary_value = _either(record.value)
        headers, binary_headers = _either_headers(record.header_pairs) if record.packed_headers else _NO_HEADERS
        topic, partition, offset = record.topic, record.partition, record.offset
        made.append(
            Envelope(topic, partition, offset, time, key, binary_key, value, binary_value, headers, binary_headers)
        )
    return made


def parse(line: bytes, added: Headers | None) -> tuple[Envelope, bytes | None, bytes | None, Headers | None]:
    """An envelope, with its value, key and headers. Its error goes on from "Line 7"."""
    try:
        envelope: Envelope = _decode(line)
        if envelope.value is _UNSET and envelope.value_base64 is _UNSET:
            raise msgspec.ValidationError('It has no "value"')
        key = _bytes("key", envelope.key, envelope.key_base64)
        return envelope, _bytes("value", envelope.value, envelope.value_base64), key, _headers(envelope, added)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid(f'is not an envelope, as "logd read --json" prints them. {str(error)[:200]}.') from None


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
