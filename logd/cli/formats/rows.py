"""A source's lines as the rows of a CSV file, each with the lines that it covers. Compiled."""

import csv
from collections.abc import Iterable, Iterator
from typing import Final, final

from logd.cli.source import UNDECODABLE, BadLine, Block, Source
from logd.protocol.errors import Invalid

_QUOTING: Final = 'A cell that begins with " must end with ", and a quote within it is written "".'


@final
class Rows:
    """Rows before `from_line` are parsed too, since nothing else can tell that it is not within a cell."""

    def __init__(self, source: Source, blocks: Iterable[Block], start: int, separator: str, spaced: bool) -> None:
        self.first = start
        self.last = start - 1
        self._size = 0
        self._undecodable = False
        self._ended = False
        self._source: Final = source
        self._from_line: Final = source.from_line
        self._longest: Final = source.longest
        self._reader: Final = csv.reader(self._lines(blocks), delimiter=separator, skipinitialspace=spaced, strict=True)

    def header(self) -> list[str]:
        try:
            return [cell.strip() for cell in self._take(0) or []]
        except BadLine as bad:
            raise BadLine(bad.number, str(bad)) from None  # it cannot be skipped

    def take(self) -> list[str] | None:
        """The next row from `from_line` on, or None at the end."""
        return self._take(self._from_line)

    def _take(self, from_line: int) -> list[str] | None:
        while True:
            self.first, self._size, self._undecodable = self.last + 1, 0, False
            try:
                cells = next(self._reader, None)
            except csv.Error:
                if self.last < from_line and not self._ended:
                    continue
                raise self._misquoted() from None
            if cells is not None and self.last < from_line:
                continue
            if cells is not None and self.first < from_line:
                advice = f"Use --from-line {self.first} to store it, or --from-line {self.last + 1} to skip it."
                raise Invalid(f"Line {from_line} is within the row that begins on line {self.first}. {advice}")
            if self._undecodable:
                raise self._source.undecodable(self.first, self.last)
            return cells

    def _lines(self, blocks: Iterable[Block]) -> Iterator[str]:
        try:
            for block in blocks:
                suspect = block.undecodable
                for line in block.lines[self.last + 1 - block.first :]:
                    self.last += 1
                    self._size += len(line) + 1
                    if self._size > self._longest and self.last > self.first:
                        problem = f"opens a quote that is never closed, or a row that is too long: {self._source.limit}"
                        raise BadLine(self.first, problem)
                    if suspect and UNDECODABLE in line:
                        self._undecodable = True
                        line = line.replace(UNDECODABLE, b"?")
                    yield line.decode() + "\n"
        except BadLine as bad:
            raise BadLine(self.first, str(bad)) from None  # nobody knows where this row ends
        self._ended = True

    def _misquoted(self) -> BadLine:
        if self._ended:
            return BadLine(self.first, f"opens a quote that is never closed. {_QUOTING}")
        if self.last > self.first:
            return BadLine(self.first, f"opens a quote that is not properly closed by line {self.last}. {_QUOTING}")
        return BadLine(self.first, f"has text after a closing quote. {_QUOTING}", self.last)
