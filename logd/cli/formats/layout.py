"""Working out from a CSV file's first lines what separates its cells, and which row names its columns."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from logd.cli.formats.names import plain
from logd.cli.source import BadLine

SAMPLE = 50  # lines
_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_NUMBER_OR_TIME = re.compile(r"\W*\d[\d\W]*(T[\d\W]+Z?)?")


class Row(NamedTuple):
    first: int
    last: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell)

    @property
    def datum(self) -> str | None:
        """A cell that would hardly be a column's name."""
        return next(filter(_NUMBER_OR_TIME.fullmatch, self.cells), None)

    def has(self, fields: Sequence[str]) -> bool:
        return bool(fields) and set(map(plain, fields)) <= set(map(plain, self.cells))


class Layout(NamedTuple):
    separator: str
    above: list[Row]
    header: Row
    below: list[Row]
    rival: Row | None = None  # it could as well be the header

    @property
    def agreeing(self) -> list[bool]:
        """For each row below the header, whether it has a cell for each name and no more."""
        width = max(index for index, cell in enumerate(self.header.cells, 1) if cell)
        return [len(row.cells) >= width and not any(row.cells[width:]) for row in self.below]

    @property
    def convincing(self) -> bool:
        return self.header.filled > 1 and any(self.agreeing)

    @property
    def units(self) -> Row | None:
        """The row below the header, if all that it has is words above columns of numbers."""
        if len(self.below) < 3 or self.below[0].datum:
            return None
        columns = zip(*(row.cells for row in self.below), strict=False)
        under = [cell for unit, *cells in columns if unit for cell in cells if cell]
        return self.below[0] if under and all(map(_NUMBER_OR_TIME.fullmatch, under)) else None


def find_layouts(
    lines: list[bytes], fields: Sequence[str] = (), separator: str | None = None, header_line: int | None = None
) -> list[Layout]:
    """The best readings of these lines: several if they are as good as each other, and none if there is no row."""
    blank = next((index for index, line in enumerate(lines) if line.strip(b' ,;\t|"')), 0)
    texts = [line.decode(errors="replace") + "\n" for line in lines[: max(blank, header_line or 0) + SAMPLE]]
    if texts and (declared := _SEP_LINE.fullmatch(texts[0])):
        separator, texts[0] = separator or declared[1], "\n"
    layouts = []
    for each in separator or _SEPARATORS:
        if rows := _rows(texts, each, header_line or 1):
            layouts.append(Layout(each, [], rows[0], rows[1:]) if header_line else _find_header(each, rows, fields))
    divided = [layout for layout in layouts if len(layout.header.cells) > 1]
    best = max((_merit(layout, fields) for layout in divided), default=None)
    return [layout for layout in divided if _merit(layout, fields) == best] or layouts[:1]


def the_only(layouts: list[Layout]) -> Layout:
    layout, *others = layouts
    if others:
        choices = " or ".join(f"--separator {each.separator!r}" for each in layouts)
        raise BadLine(layout.header.first, f"can be divided into cells in more than one way. Add {choices}.")
    if layout.rival:
        first, second = layout.header.first, layout.rival.first
        advice = f"Add --header-line {first} or --header-line {second}."
        raise BadLine(first, f"may have the column names, but so may line {second}. {advice}")
    return layout


def looks_like_a_table(lines: list[bytes]) -> bool:
    return any(each.convincing and all(each.agreeing) and not each.header.datum for each in find_layouts(lines))


def _rows(texts: list[str], separator: str, start: int) -> list[Row]:
    reader = csv.reader(texts[start - 1 :], delimiter=separator, skipinitialspace=separator != " ")
    rows, first = [], start
    with suppress(csv.Error):  # whoever reads the rows for good reports it
        for cells in reader:
            rows.append(Row(first, start - 1 + reader.line_num, [cell.strip() for cell in cells]))
            first = start + reader.line_num
    return [row for row in rows if row.filled]


def _find_header(separator: str, rows: list[Row], fields: Sequence[str]) -> Layout:
    """The first row, unless a later one is all names, and heads a table that the rows above it are no part of."""
    layout = Layout(separator, [], rows[0], rows[1:])
    for index, (row, following) in enumerate(pairwise(rows[1:]), 1):
        if row.datum:
            continue
        widest = max(each.filled for each in rows[:index])
        wider = row.filled > widest and len(following.cells) > widest
        apart = row.first > rows[index - 1].last + 1 and following.first == row.last + 1
        named = row.has(fields)
        # One name and empty cells, above nothing but words, may be a header as well as a title.
        padded = len(rows[index - 1].cells) >= row.filled
        titled = widest == 1 and (named or not padded or any(each.datum for each in rows[index + 1 :]))
        if (named and not layout.header.has(fields)) or (wider and (apart or titled) and (named or not fields)):
            layout = Layout(separator, rows[:index], row, rows[index + 1 :])
        elif (named or not fields) and (wider or (apart and index == 1 and row.filled == widest)):
            return layout._replace(rival=row)
    return layout


def _merit(layout: Layout, fields: Sequence[str]) -> tuple[int, ...]:
    agreeing = layout.agreeing
    mostly = 2 * sum(agreeing) >= len(agreeing)
    return layout.header.has(fields), mostly, all(agreeing[:1]), -layout.header.first, layout.separator == "\t"
