"""A CSV file's columns, which turn a row into a record. Compiled."""

import re
from typing import Final, final

import msgspec

from logd.cli.formats import names
from logd.cli.formats.entry import Entry, Rules
from logd.cli.source import BadLine
from logd.protocol.errors import Invalid
from logd.protocol.units import count_of

_encode: Final = msgspec.json.Encoder().encode
_SPLIT_CELL: Final = re.compile(r"\d,\d+(\.\d+)?,|, \S")  # 1,50 or "Smith, Ana" without its quotes


@final
class Columns:
    """Its errors go on from "Line 7 of march.csv"."""

    def __init__(self, given: list[str], header_line: int, separator: str, usual: int, rules: Rules) -> None:
        """`header_line` is 0 if there is none. `usual` is how many cells the rows have, empty ones too."""
        self._names: Final = given[: max(index + 1 for index, name in enumerate(given) if name)]
        self._named: Final = [name for name in given if name]
        self._header_line: Final = header_line
        self._separator: Final = separator
        self._given: Final = len(given)
        self._usual: Final = max(usual, len(given))
        self._rules: Final = rules
        for index, name in enumerate(self._named):
            if name in self._named[:index]:
                raise Invalid(f'has two columns named "{name[:80]}". {self._how_to_name()}')
        self._key: Final = self._find(rules.key_field)
        self._time: Final = self._find(rules.time_field)
        self._id: Final = self._find(rules.id_field)

    def repeated_in(self, cells: list[str], line: int) -> bool:
        """Whether this row is the header again, as it is in files that were joined."""
        if len(self._named) < 2 or cells[0].strip() not in self._names:
            return False
        filled = [cell.strip() for cell in cells if cell.strip()]
        if filled != self._named and sorted(filled) == sorted(self._named):
            raise BadLine(line, f"names the columns again, in another order. Add --header-line {line}.")
        return filled == self._named

    def entry(self, first: int, last: int, cells: list[str]) -> Entry:
        if len(cells) != len(self._named) or len(cells) != len(self._names):
            self._check_shape(cells)
        members = {name: cells[index] for index, name in enumerate(self._names) if name}
        rules = self._rules
        entry = Entry(first, last, _encode(members), rules.key, rules.headers)
        if self._key >= 0:
            entry.key = self._text(cells, self._key).encode()
        if self._id >= 0:
            entry.id = self._text(cells, self._id).encode()
        if self._time >= 0:
            entry.time = rules.times.read(self._text(cells, self._time), self._names[self._time])
        return entry

    def _find(self, field: str | None) -> int:
        if field is None:
            return -1
        name = names.find(field, self._named)
        if name is None:
            raise names.missing("column", field, self._named)
        return self._names.index(name)

    def _text(self, cells: list[str], index: int) -> str:
        """Nobody sees the spaces around a cell, so they must not make another key or id of it."""
        text = cells[index].strip()
        if not text:
            raise Invalid(f'has nothing in column "{self._names[index]}".')
        return text

    def _check_shape(self, cells: list[str]) -> None:
        width = len(self._names)
        if len(cells) < width:
            raise Invalid(f"{self._count(cells)} Give every column a cell, even if it is empty.")
        split = len(cells) > self._usual and self._separator == "," and _SPLIT_CELL.search(",".join(cells))
        if split or any(cell.strip() for cell in cells[self._given :]):
            raise Invalid(f"{self._count(cells)} Put a cell that has {self._separator!r} in it between quotes.")
        for index, cell in enumerate(cells):
            if (index >= width or not self._names[index]) and cell.strip():
                raise Invalid(f"has {cell[:80]!r} in column {index + 1}, which has no name. {self._how_to_name()}")

    def _count(self, cells: list[str]) -> str:
        counts = f"has {count_of(len(cells), 'cell')} for {count_of(len(self._names), 'column')}"
        if not self._header_line:
            return f"{counts}."
        return f"{counts} (named on line {self._header_line}; if that is wrong, add --header-line or --separator)."

    def _how_to_name(self) -> str:
        header = f"in the file, or with --header-line {self._header_line} and" if self._header_line else "with"
        return f"Give each column its own name, {header} --columns NAME,NAME,..."
