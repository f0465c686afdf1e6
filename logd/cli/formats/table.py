"""CSV: each row below the header becomes a JSON object, whose members are text. Compiled."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import Final

from logd.cli.formats.columns import Columns
from logd.cli.formats.entry import Entry, Rules
from logd.cli.formats.layout import SAMPLE, Layout, find_layouts, the_only
from logd.cli.formats.rows import Rows
from logd.cli.output import say
from logd.cli.source import BadLine, Block, Source
from logd.protocol.errors import Invalid

EXPANSION: Final = 8  # roomy, since a row can be skipped only if it has been read to its end
_TOTAL_WORDS: Final = frozenset(["total", "totals", "grand total", "sum", "total:", "totals:"])
_LETTER: Final = re.compile(r"[^\W\d]")


def entries(source: Source, rules: Rules) -> Iterator[Entry]:
    csv.field_size_limit(2**31 - 1)  # the source and the rows have bounds that they can explain
    blocks = source.blocks()
    sample, layouts = _sample(source, blocks, rules)
    if not layouts:
        if rules.header_line or next(blocks, None):
            raise Invalid(f"There is no row at line {rules.header_line or 1} or near it. Check --header-line.")
        return
    layout = the_only(layouts)
    spaced = _spaced(sample[layout.header.first - 1], layout.separator)
    rows = Rows(source, chain([Block(1, sample, True)], blocks), layout.header.first, layout.separator, spaced)
    columns = _columns(layout, rows, rules)
    if (units := layout.units) is not None and source.from_line < units.first:
        raise BadLine(units.first, "looks like units, and not like data. If it is data, leave it as it is.", units.last)
    start = max(source.from_line, rows.last + 1)
    held: tuple[int, int, list[str]] | None = None  # totals, unless another row follows
    while (cells := _next_row(rows, columns, held is not None)) is not None:
        if held is not None:
            if len([cell for cell in cells if cell.strip()]) == 1:  # a footer
                raise BadLine(
                    held[0], "looks like totals, and not like data. If it is data, leave it as it is.", rows.last
                )
            yield _entry(columns, held[0], held[1], held[2])
            held = None
        if _is_totals(cells) and rows.first > start:
            held = rows.first, rows.last, cells
        else:
            yield _entry(columns, rows.first, rows.last, cells)
    if held is not None:
        say(f"Left out line {held[0]}, which looks like totals. To store it too, add --from-line {held[0]}.")


def _sample(source: Source, blocks: Iterator[Block], rules: Rules) -> tuple[list[bytes], list[Layout]]:
    """Reads no further than it must, so that a slow pipe's first row is stored when it comes."""
    lines: list[bytes] = []
    layouts: list[Layout] = []
    header_line = rules.header_line or (1 if rules.columns else None)
    try:
        for block in blocks:
            lines += block.lines
            layouts = find_layouts(lines, [] if rules.columns else rules.fields, rules.separator, header_line)
            if layouts and (layouts[0].convincing or len(lines) >= layouts[0].header.last + SAMPLE):
                break
            if source.position > 2 * source.longest:
                break
    except BadLine as bad:
        raise BadLine(bad.number, str(bad)) from None  # the rows before it are not stored, so it cannot be skipped
    return lines, layouts


def _columns(layout: Layout, rows: Rows, rules: Rules) -> Columns:
    header = layout.header
    headless = bool(rules.columns) and not rules.header_line
    names = [] if headless else rows.header()
    try:
        if header.datum and not (rules.header_line or rules.columns):
            raise Invalid(
                f"should name the columns, but has {header.datum[:80]!r}. If the names are on line N, even this one, "
                "add --header-line N. If there are none, add --columns NAME,NAME,..."
            )
        usual = min([len(row.cells) for row in layout.below] or [0])
        columns = Columns(rules.columns or names, 0 if headless else header.first, layout.separator, usual, rules)
    except Invalid as error:
        raise BadLine(header.first, str(error)) from None
    if layout.above:
        say(f"Took the column names from line {header.first}, and left out what is above it.")
    return columns


def _spaced(header: bytes, separator: str) -> bool:
    """Whether a space after a separator is this file's habit, and so no part of a cell."""
    cells = next(csv.reader([header.decode(errors="replace")], delimiter=separator))
    return any(cell.startswith(" ") for cell in cells[1:])


def _next_row(rows: Rows, columns: Columns, holding: bool) -> list[str] | None:
    try:
        while (cells := rows.take()) is not None:
            if any(cell.strip() for cell in cells) and not columns.repeated_in(cells, rows.first):
                break
    except BadLine as bad:
        raise BadLine(bad.number, str(bad), None if holding else bad.last) from None  # skipping would lose the held row
    return cells


def _is_totals(cells: list[str]) -> bool:
    if cells[0].lower() not in _TOTAL_WORDS:
        return False
    return (len(cells) == 2 or "" in cells) and not _LETTER.search("".join(cells[1:]))


def _entry(columns: Columns, first: int, last: int, cells: list[str]) -> Entry:
    try:
        return columns.entry(first, last, cells)
    except Invalid as error:
        raise BadLine(first, str(error), last) from None
