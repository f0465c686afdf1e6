"""A file or a pipe as numbered lines, in constant memory."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import NamedTuple

from logd.protocol.errors import Invalid

_BLOCK = 128 * 1024
UNDECODABLE = b"\xff"  # UTF-8 never has this byte, so it can stand for whatever the encoding refused
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or a zip file, not text. Save the sheet as CSV, or unzip it.",
    b"\xd0\xcf\x11\xe0": "a workbook (.xls), not text. Save the sheet as CSV.",
    b"\x1f\x8b": "a gzip file, not text. Pipe it in through gunzip -c.",
}

codecs.register_error("logd.mark", lambda error: ("\udcff", getattr(error, "end", 0)))


class BadLine(Invalid):
    """The message goes on from "Line 7 of march.jsonl". `last` ends the record, and is None if it cannot be skipped."""

    def __init__(self, number: int, problem: str, last: int | None = None) -> None:
        super().__init__(problem)
        self.number = number
        self.last = last


class Block(NamedTuple):
    """The lines that one read completes, as UTF-8, with no line end and no byte-order mark."""

    first: int
    lines: list[bytes]
    undecodable: bool


class Source:
    def __init__(self, file: io.BufferedIOBase, encoding: str | None, from_line: int, longest: int, limit: str) -> None:
        """`longest` keeps an endless line out of memory, and `limit` explains that to the user."""
        self.position = 0  # bytes read
        self.from_line = from_line
        self.longest = longest
        self.limit = limit
        self._number = 1  # of the next line
        self._file = file
        self._encoding = encoding
        self._stopped = False
        self._waiting = False

    def stop(self) -> None:
        """For a signal handler: raise KeyboardInterrupt now if that is between lines, and else at the next read."""
        self._stopped = True
        if self._waiting:
            raise KeyboardInterrupt

    def wanted(self) -> Iterator[tuple[int, list[bytes]]]:
        """For a format whose lines stand alone: those from `from_line` on, in lists that come with a first number."""
        for block in self.blocks():
            first = max(block.first, self.from_line)
            lines = block.lines[first - block.first :]
            for index, line in enumerate(lines if block.undecodable else ()):
                if UNDECODABLE in line:
                    yield first, lines[:index]
                    raise self.undecodable(first + index, first + index)
            yield first, lines

    def blocks(self) -> Iterator[Block]:
        """Every line. This never waits for more input while it holds a whole one."""
        unfinished = bytearray()
        for data in self._pieces():
            *lines, rest = data.split(b"\n")
            if lines:
                lines[0] = bytes(unfinished) + lines[0]
                yield self._block(lines, data)
                unfinished.clear()
            unfinished += rest
            if len(unfinished) > self.longest + len(codecs.BOM_UTF8):
                if self._number >= self.from_line:
                    raise BadLine(self._number, f"is too long: {self.limit}", self._number)
                del unfinished[self.longest :]
        if unfinished:
            yield self._block([bytes(unfinished)], b"")

    def undecodable(self, number: int, last: int | None) -> BadLine:
        advice = "Name its encoding, as in --encoding cp1252 for a file from Windows."
        return BadLine(number, f"is not {self._encoding} text. {advice}", last)

    def _block(self, lines: list[bytes], data: bytes) -> Block:
        """All of `lines` but the first lie within `data`, which is quicker to search than they are."""
        first = self._number
        self._number += len(lines)
        if data.isascii() and lines[0].isascii():
            return Block(first, lines, False)
        if codecs.BOM_UTF8 in data or codecs.BOM_UTF8 in lines[0]:  # not only on line 1: files get joined with cat
            lines = [line.removeprefix(codecs.BOM_UTF8) for line in lines]
        return Block(first, lines, UNDECODABLE in data or UNDECODABLE in lines[0])

    def _pieces(self) -> Iterator[bytes]:
        data = self._read()
        for signature, kind in _NOT_TEXT.items():
            if data.startswith(signature):
                raise BadLine(1, f"is the start of {kind}")
        self._encoding = self._encoding or json.detect_encoding(data)
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)("logd.mark"), True)
        while True:
            try:
                yield decoder.decode(data, final=not data).encode(errors="surrogateescape")
            except UnicodeError:
                raise self.undecodable(self._number, None) from None
            if not data:
                return
            data = self._read()

    def _read(self) -> bytes:
        try:
            self._waiting = True
            if self._stopped:
                raise KeyboardInterrupt
            data = self._file.read1(_BLOCK)
        except OSError as error:
            raise BadLine(self._number, f"cannot be read: {error.strerror}.") from None
        finally:
            self._waiting = False
        self.position += len(data)
        return data
