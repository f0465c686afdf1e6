"""A file or a pipe as numbered lines, in constant memory."""

import codecs
import io
from collections.abc import Iterator

from logd.protocol.errors import Invalid

_BLOCK = 128 * 1024
_UNDECODABLE = b"\xff"  # UTF-8 never has this byte, so it can stand for whatever the encoding refused

codecs.register_error("logd.mark", lambda error: ("\udcff", getattr(error, "end", 0)))


class BadLine(Invalid):
    """The message goes on from "Line 7 of march.jsonl"."""

    def __init__(self, number: int, problem: str) -> None:
        super().__init__(problem)
        self.number = number


class Source:
    """Lines come out as UTF-8, with no line end and no byte-order mark."""

    def __init__(self, file: io.BufferedIOBase, encoding: str, from_line: int) -> None:
        self.position = 0  # bytes read
        self.from_line = from_line
        self._number = 1  # of the next line
        self._file = file
        self._encoding = encoding
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("logd.mark"), True)
        self._stopped = False
        self._waiting = False

    def stop(self) -> None:
        """For a signal handler: raise KeyboardInterrupt now if that is between lines, and else at the next read."""
        self._stopped = True
        if self._waiting:
            raise KeyboardInterrupt

    def blocks(self, longest: int, too_long: str) -> Iterator[Iterator[tuple[int, bytes]]]:
        """The lines that each read completes. It never waits for more input while it holds a whole line."""
        unfinished = bytearray()
        for data in self._pieces():
            whole, newline, rest = data.rpartition(b"\n")
            if newline:
                yield from self._split(bytes(unfinished) + whole)
                unfinished.clear()
            if self._number >= self.from_line:
                unfinished += rest
            if len(unfinished) > longest + len(codecs.BOM_UTF8):
                raise BadLine(self._number, too_long)
        if unfinished:
            yield from self._split(bytes(unfinished))

    def _split(self, text: bytes) -> Iterator[Iterator[tuple[int, bytes]]]:
        lines = text.split(b"\n")
        first = max(self._number, self.from_line)
        wanted = lines[first - self._number :]
        self._number += len(lines)
        if codecs.BOM_UTF8 in text:  # not only on line 1: files get joined with cat
            wanted = [line.removeprefix(codecs.BOM_UTF8) for line in wanted]
        bad = [index for index, line in enumerate(wanted) if _UNDECODABLE in line] if _UNDECODABLE in text else []
        yield enumerate(wanted[: bad[0]] if bad else wanted, first)
        if bad:
            raise self._undecodable(first + bad[0])

    def _pieces(self) -> Iterator[bytes]:
        while True:
            data = self._read()
            self.position += len(data)
            try:
                yield self._decoder.decode(data, final=not data).encode(errors="surrogateescape")
            except UnicodeError:
                raise self._undecodable(self._number) from None
            if not data:
                return

    def _read(self) -> bytes:
        try:
            self._waiting = True
            if self._stopped:
                raise KeyboardInterrupt
            return self._file.read1(_BLOCK)
        except OSError as error:
            raise BadLine(self._number, f"cannot be read: {error.strerror}.") from None
        finally:
            self._waiting = False

    def _undecodable(self, number: int) -> BadLine:
        return BadLine(number, f"is not {self._encoding} text. Name its encoding, as in --encoding utf-16 or cp1252.")
