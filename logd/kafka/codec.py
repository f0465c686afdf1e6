"""Reading and writing messages by their layouts. A request becomes attributes; a reply is given as dictionaries."""

from struct import Struct
from types import SimpleNamespace
from typing import Any, Final

from logd.kafka.layouts import Field, Layout
from logd.protocol.errors import Invalid
from logd.protocol.limits import MAX_KAFKA_ITEMS

_MAX_STRING: Final = 32_767
_NO_STRUCTURE: Final = b"\xff"
INT16: Final = Struct(">h")
INT32: Final = Struct(">i")

Message = Any
Reply = dict[str, Any]


class Reader:
    """Raises Invalid at whatever does not fit. Bytes after the last field are allowed, as some clients send them."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0
        self.items = 0

    def message(self, layout: Layout) -> Message:
        values = layout.defaults.copy()
        for field in layout.fields:
            if not field.array:
                values[field.name] = self._value(field, field.nullable, layout.flexible)
            elif (count := self._length(INT32, field.nullable, layout.flexible)) < 0:
                values[field.name] = None
            else:
                values[field.name] = [self._value(field, False, layout.flexible) for _ in self._counted(count)]
        if layout.flexible and layout.defaults:  # where no field is known, neither is their end
            self.skip_tags()
        return SimpleNamespace(**values)

    def number(self, kind: Struct) -> Any:
        return kind.unpack(self._take(kind.size))[0]

    def string(self, nullable: bool, flexible: bool) -> str | None:
        if (size := self._length(INT16, nullable, flexible)) > _MAX_STRING:
            raise Invalid("A string is too long.")
        return None if size < 0 else self._take(size).decode(errors="replace")

    def skip_tags(self) -> None:
        for _ in self._counted(self._varint()):
            self._varint()
            self._take(self._varint())

    def _value(self, field: Field, nullable: bool, flexible: bool) -> object:
        kind = field.kind
        if isinstance(kind, Struct):
            return self.number(kind)
        if isinstance(kind, Layout):
            return None if nullable and self._take(1) == _NO_STRUCTURE else self.message(kind)
        if kind == "string":
            return self.string(nullable, flexible)
        size = self._length(INT32, nullable, flexible)
        return None if size < 0 else self._take(size)

    def _length(self, kind: Struct, nullable: bool, flexible: bool) -> int:
        length: int = self._varint() - 1 if flexible else self.number(kind)
        if length < 0 and not nullable:
            raise Invalid("A field that must have a value is null.")
        return length

    def _counted(self, count: int) -> range:
        self.items += count
        if self.items > MAX_KAFKA_ITEMS:
            raise Invalid(f"A request lists more than {MAX_KAFKA_ITEMS:,} things.")
        return range(count)

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 35, 7):
            byte = self._take(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise Invalid("A length has too many bytes.")

    def _take(self, size: int) -> bytes:
        at, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise Invalid("A request ends in the middle of a field.")
        return self._data[at : self._at]


def write(out: list[bytes], layout: Layout, reply: Reply) -> None:
    """Fields that are left out get their defaults, and those that this version lacks are dropped."""
    assert reply.keys() <= layout.defaults.keys(), reply.keys() - layout.defaults.keys()
    flexible = layout.flexible
    for field in layout.fields:
        value = reply.get(field.name, field.default)
        if field.nullable and isinstance(field.kind, Layout) and not field.array:
            out.append(_NO_STRUCTURE if value is None else b"\1")
            if value is not None:
                write(out, field.kind, value)
        elif value is None and field.nullable:
            out.append(_length(-1, INT16 if field.kind == "string" and not field.array else INT32, flexible))
        elif field.array:
            out.append(_length(len(value), INT32, flexible))
            for item in value:
                _write_value(out, field, item, flexible)
        else:
            _write_value(out, field, value, flexible)
    if flexible:
        out.append(b"\0")


def _write_value(out: list[bytes], field: Field, value: Any, flexible: bool) -> None:
    kind = field.kind
    if isinstance(kind, Struct):
        out.append(kind.pack(value))
    elif isinstance(kind, Layout):
        write(out, kind, value)
    elif kind == "string":
        text = (value or "").encode()[:_MAX_STRING]
        out.append(_length(len(text), INT16, flexible) + text)
    else:
        out += _length(len(value), INT32, flexible), value


def _length(length: int, kind: Struct, flexible: bool) -> bytes:
    if not flexible:
        return kind.pack(length)
    number, varint = length + 1, bytearray()
    while number >= 0x80:
        varint.append(number & 0x7F | 0x80)
        number >>= 7
    varint.append(number)
    return bytes(varint)
