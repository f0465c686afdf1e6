"""A whole record as one line of JSON: what --json prints, and what --format envelope reads."""

from functools import lru_cache

import msgspec
from msgspec import UNSET, UnsetType

from logd.cli.formats.entry import Entries, Lines, Rules
from logd.cli.source import BadLine
from logd.client.bundle import Headers
from logd.protocol.errors import Invalid
from logd.protocol.units import format_time
from segments.record import Record

EXPANSION = 7  # JSON spells a control character in six bytes, and the names around the record take some too


class Envelope(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """What is not UTF-8 goes in the field's _base64 twin, which is how msgspec writes bytes."""

    topic: str | UnsetType = UNSET
    partition: int | UnsetType = UNSET
    offset: int | UnsetType = UNSET
    time: str | None = None
    key: str | UnsetType | None = UNSET
    key_base64: bytes | UnsetType = UNSET
    value: str | UnsetType | None = UNSET
    value_base64: bytes | UnsetType = UNSET
    headers: dict[str, str | None] | UnsetType = UNSET
    headers_base64: dict[str, bytes | None] | UnsetType = UNSET


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Envelope).decode
_format_time = lru_cache(maxsize=64)(format_time)  # neighbours often share their millisecond


def encode(record: Record) -> bytes:
    envelope = Envelope(record.topic, record.partition, record.offset, _format_time(record.timestamp))
    try:
        envelope.key = _text(record.key)
    except UnicodeDecodeError as error:
        envelope.key_base64 = error.object
    try:
        envelope.value = _text(record.value)
    except UnicodeDecodeError as error:
        envelope.value_base64 = error.object
    try:
        envelope.headers = {name: _text(value) for name, value in record.headers.items()}
    except UnicodeDecodeError:
        envelope.headers_base64 = record.headers
    return _encode(envelope)


def entries(lines: Lines, rules: Rules) -> Entries:
    for number, line in lines:
        if not line.strip():
            continue
        try:
            envelope = _decode(line)
            if envelope.value is UNSET and envelope.value_base64 is UNSET:
                raise Invalid('It has no "value"')
            key = _bytes("key", envelope.key, envelope.key_base64)
            value = _bytes("value", envelope.value, envelope.value_base64)
            time = None if envelope.time is None else rules.time(envelope.time)
        except (msgspec.DecodeError, RecursionError, Invalid) as error:
            cause = str(error).rstrip(".")
            raise BadLine(number, f'is not an envelope, as "logd read --json" prints them. {cause:.200}.') from None
        headers: Headers = {**(envelope.headers or {}), **(envelope.headers_base64 or {}), **(rules.headers or {})}
        partition = envelope.partition if key is None and envelope.partition is not UNSET else None
        yield number, value, key, headers or None, time, None, partition


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode()


def _bytes(name: str, text: str | UnsetType | None, binary: bytes | UnsetType) -> bytes | None:
    if binary is UNSET:
        return text.encode() if isinstance(text, str) else None
    if isinstance(text, str):
        raise Invalid(f'It has both "{name}" and "{name}_base64"')
    return binary
