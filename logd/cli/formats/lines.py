"""One record per line, stored as it is. Compiled."""

import re
from collections.abc import Iterator
from typing import Final

import msgspec

from logd.cli.formats import names
from logd.cli.formats.entry import Entry, Rules
from logd.cli.formats.layout import looks_like_a_table
from logd.cli.output import say
from logd.cli.source import BadLine, Source
from logd.protocol.errors import Invalid

_check: Final = msgspec.json.Decoder(msgspec.Raw).decode
_members: Final = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode  # values stay as they are spelled
_string: Final = msgspec.json.Decoder(str).decode

_QUOTE: Final = ord('"')
_BACKSLASH: Final = ord("\\")
_BRACE: Final = ord("{")
_OTHER_KINDS: Final = {ord("n"): "null", ord("t"): "true", ord("f"): "false", ord("["): "a list", _BRACE: "an object"}
_DOCUMENT: Final = re.compile(rb"\s*(\[\s*\{|[\[{]\s*$)")
_ONE_PER_LINE: Final = "To put each object on a line of its own, pipe it through jq -c '.[]' for a list, or jq -c ."


def any_text(source: Source, rules: Rules) -> Iterator[Entry]:
    return _entries(source, rules, False)


def json_only(source: Source, rules: Rules) -> Iterator[Entry]:
    return _entries(source, rules, True)


def _entries(source: Source, rules: Rules, checked: bool) -> Iterator[Entry]:
    parsed, opening = bool(rules.fields), True
    for first, lines in source.wanted():
        if first == 1 and lines and not (parsed or rules.format):
            _mention_other_formats(lines)
        for index, line in enumerate(lines):
            if not line or line.isspace():
                continue
            entry = Entry(first + index, first + index, line, rules.key, rules.headers)
            try:
                if parsed:
                    _fill(entry, _members(line), rules)
                elif checked:
                    _check(line)
                    if opening and _DOCUMENT.match(line):
                        raise msgspec.ValidationError
            except Invalid as error:
                raise BadLine(entry.first, str(error), entry.last) from None
            except (msgspec.DecodeError, RecursionError) as error:
                raise _not_json(entry.first, line, error, parsed, opening) from None
            opening = False
            yield entry


def _fill(entry: Entry, members: dict[str, msgspec.Raw], rules: Rules) -> None:
    if rules.key_field is not None:
        entry.key = _text(members, rules.key_field)
    if rules.id_field is not None:
        entry.id = _text(members, rules.id_field)
    if rules.time_field is not None:
        entry.time = rules.times.read(_text(members, rules.time_field).decode(), rules.time_field)


def _text(members: dict[str, msgspec.Raw], field: str) -> bytes:
    """A string's content, or a number's own digits: 1.50 and 1.5 are different keys."""
    spelling = bytes(_member(members, field, ""))
    if spelling[0] == _QUOTE:
        return _string(spelling).encode() if _BACKSLASH in spelling else spelling[1:-1]
    if spelling[0] in _OTHER_KINDS:
        raise Invalid(f'cannot be used: "{field}" is {_OTHER_KINDS[spelling[0]]}, and must be text or a number.')
    return spelling


def _member(members: dict[str, msgspec.Raw], path: str, parents: str) -> msgspec.Raw:
    """A dot leads into an object, unless a member has the dot in its name."""
    member = members.get(path)
    if member is not None:
        return member
    head, dot, rest = path.partition(".")
    if head not in members and (name := names.find(path, members)) is not None:
        return members[name]
    if dot and (name := names.find(head, members)) is not None and bytes(members[name])[0] == _BRACE:
        return _member(_members(members[name]), rest, f"{parents}{name}.")
    raise names.missing("field", parents + path, [parents + each for each in members])


def _not_json(number: int, line: bytes, error: Exception, parsed: bool, opening: bool) -> BadLine:
    as_text = "" if parsed else " To store any text, add --format lines."
    if opening and _DOCUMENT.match(line):
        return BadLine(number, f"begins a JSON document, and not JSON Lines.{as_text} {_ONE_PER_LINE}")
    cause = str(error).removeprefix("JSON is malformed: ")
    fault = "is not a JSON object" if isinstance(error, msgspec.ValidationError) else f"is not JSON ({cause})"
    as_table = " If the input is CSV, add --format csv." if opening and not line.startswith(b"{") else ""
    return BadLine(number, f"{fault}: {line.decode()[:80]!r}.{as_table}{as_text}", number)


def _mention_other_formats(lines: list[bytes]) -> None:
    """Only a note, since any text is a fair line, and a script must not fail for what its data resembles."""
    if _DOCUMENT.match(lines[0]):
        say(f"This looks like a JSON document, but each line is stored as it is. {_ONE_PER_LINE}")
    elif not lines[0].lstrip().startswith((b"{", b"[")) and looks_like_a_table(lines):
        say("This looks like CSV, but each line is stored as it is. Say which you want: --format csv or lines.")
