"""Data goes to standard output, and everything else to standard error."""

import json
import os
import re
import select
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec

from logd.protocol.errors import Error
from logd.protocol.units import format_time, to_timestamp

Cell = str | int | datetime | None

# Control characters other than tab, and those that reorder the text around them.
_ACTIVE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """Text that a terminal shows and does not obey. The escapes are JSON's, so JSON keeps its meaning."""
    return _ACTIVE.sub(lambda match: json.dumps(match[0])[1:-1], text)


def excerpt(data: bytes | None, width: int) -> str:
    """The beginning of a key or a value, as visible text."""
    text = "-" if data is None else visible(data[: 4 * width + 1].decode(errors="backslashreplace"))
    return text if len(text) <= width else f"{text[: width - 1]}…"


def say(*lines: str) -> None:
    print(*map(visible, lines), sep="\n", file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    write([line.encode() for line in lines])


def show_json(result: msgspec.Struct, **totals: object) -> None:
    write([msgspec.json.encode(msgspec.structs.asdict(result) | totals)])


def write(lines: list[bytes]) -> None:
    """When this returns, the lines have left the process: byte for byte, unless they went to a terminal."""
    if _to_terminal():
        lines = [visible(line.decode(errors="backslashreplace")).encode() for line in lines]
    _flush(b"\n".join([*lines, b""]))


def write_joined(lines: bytes) -> None:
    """As `write`, for lines that each end at their only line feed."""
    if _to_terminal():
        write(lines.split(b"\n")[:-1])
    else:
        _flush(lines)


def reader_has_gone() -> bool:
    """Whether standard output is a pipe whose other end is closed."""
    poll = select.poll()
    poll.register(1, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def _to_terminal() -> bool:
    if sys.stdout is None:
        raise Error("Standard output is closed, so there is nowhere to print.")
    return sys.stdout.isatty()


def _flush(data: bytes) -> None:
    try:
        unwritten = memoryview(data)
        while unwritten:  # under PYTHONUNBUFFERED, a signal cuts a write short
            unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
        sys.stdout.buffer.flush()
    except (OSError, KeyboardInterrupt) as error:
        # Python flushes at exit, which would fail or block all over again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError | KeyboardInterrupt):
            raise
        raise Error(f"Cannot write to standard output: {error.strerror}.") from None


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[str]:
    """Lines in aligned columns, with numbers to the right."""
    columns = []
    for column in zip(headings, *rows, strict=True):
        texts = [as_text(cell) for cell in column]
        align = str.rjust if any(isinstance(cell, int) for cell in column) else str.ljust
        width = max(map(len, texts))
        columns.append([align(text, width) for text in texts])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def as_text(cell: Cell) -> str:
    """Numbers get no separators, so that an offset can be pasted into a command."""
    if isinstance(cell, datetime):
        return format_time(to_timestamp(cell))
    return "-" if cell is None or cell == "" else str(cell)
