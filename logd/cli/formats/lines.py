"""One record per line. A line is parsed, as JSON, only if one of its fields is wanted."""

from typing import Any

import msgspec

from logd.cli.formats.entry import Entries, Lines, Rules
from logd.cli.source import BadLine
from logd.protocol.errors import Invalid, did_you_mean

_QUOTE, _BACKSLASH = b'"\\'
_NUMBER_STARTS = b"-0123456789"
_OTHER_KINDS = {b"n": "null", b"t": "true", b"f": "false", b"[": "a list", b"{": "an object"}


def entries(lines: Lines, rules: Rules) -> Entries:
    if rules.key_field or rules.time_field or rules.id_field:
        return _parsed(lines, rules)
    key, headers = rules.key, rules.headers
    return ((number, line, key, headers, None, None, None) for number, line in lines if line.strip())


def _parsed(lines: Lines, rules: Rules) -> Entries:
    key_field, time_field, id_field = rules.key_field, rules.time_field, rules.id_field
    names = list(dict.fromkeys(filter(None, (key_field, time_field, id_field))))
    attribute: dict[str | None, str] = {name: f"field{index}" for index, name in enumerate(names)}
    key_at, time_at, id_at = attribute.get(key_field), attribute.get(time_field), attribute.get(id_field)
    decode = _decoder({attribute[name]: name for name in names}).decode
    key, headers, time, id = rules.key, rules.headers, None, None
    for number, line in lines:
        try:
            fields = decode(line)
            if key_at:
                key = _text(getattr(fields, key_at), key_field)
            if time_at:
                time = rules.time(_text(getattr(fields, time_at), time_field).decode())
            if id_at:
                id = _text(getattr(fields, id_at), id_field)
        except Invalid as error:
            raise BadLine(number, f"has a field that cannot be used: {error}") from None
        except (msgspec.DecodeError, RecursionError):
            if line.strip():
                raise BadLine(number, _diagnose(line, names)) from None
        else:
            yield number, line, key, headers, time, id, None


def _decoder(names: dict[str, str]) -> msgspec.json.Decoder[Any]:
    """Skips all but the named fields, and leaves those as they are spelled."""
    fields = msgspec.defstruct("Fields", [(each, msgspec.Raw) for each in names], rename=names, gc=False)
    return msgspec.json.Decoder(fields)


def _text(raw: msgspec.Raw, name: str | None) -> bytes:
    """A string's content, or a number's own digits: 1.50 and 1.5 are different keys."""
    spelling = bytes(raw)
    if spelling[0] == _QUOTE:
        return msgspec.json.decode(spelling, type=str).encode() if _BACKSLASH in spelling else spelling[1:-1]
    if spelling[0] in _NUMBER_STARTS:
        return spelling
    raise Invalid(f'"{name}" is {_OTHER_KINDS[spelling[:1]]}, and must be text or a number.')


def _diagnose(line: bytes, names: list[str]) -> str:
    try:
        present = msgspec.json.decode(line, type=dict[str, msgspec.Raw])
    except msgspec.ValidationError:
        return f"is not a JSON object: {line.decode()!r:.80}. Each line must hold one."
    except (msgspec.DecodeError, RecursionError) as error:
        return f"is not JSON ({str(error).removeprefix('JSON is malformed: ')}): {line.decode()!r:.80}."
    missing = next(name for name in names if name not in present)
    hint = did_you_mean(missing, present) or f" It has: {', '.join(present) or 'none':.200}."
    return f'has no field "{missing}".{hint}'
