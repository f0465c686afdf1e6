"""Verifying a segment's bytes as they stream past."""

import errno
from collections.abc import Callable, Iterator
from typing import NamedTuple

from segments import index, stored
from segments.disk import SECTOR, Disk
from segments.header import SIZE, header
from segments.partition import Partition
from segments.segment import Segment
from segments.span import Span
from segments.stored import FILLER, Found, Head
from segments.tailed import TailedFile

PIECE = 512 * 1024

Advance = Callable[[int], object]  # is told of each number of bytes that is done


class Hole(NamedTuple):
    """Bytes that are in no intact batch, and the offsets that they held."""

    first: int
    end: int
    position: int
    size: int
    filled: bool


class Scan:
    """Takes a segment's bytes in order, in pieces of any size, from the start of a batch to the segment's end."""

    def __init__(self, segment: Segment, offset: int | None = None, position: int = 0) -> None:
        self.holes: list[Hole] = []
        self.offset = segment.base if offset is None else offset
        self.position = position  # everything before it has been judged
        self._segment = segment
        self._rest = b""
        self._open: Hole | None = None

    def feed(self, piece: bytes) -> list[Head]:
        """The intact batches that this piece completes."""
        data, found, last, seed = self._rest + piece, Found(True), self._segment.last, self._segment.seed
        final = self.position + len(data) >= last.position
        while data:
            if self._open:
                data = self._pass_damage(self._open, data, final)
                if self._open:
                    break
            passed, offset, needed = stored.select(data, seed, self.offset, Span(0), self.position, found)
            if passed and offset == self.offset:  # the batches of an earlier segment
                passed = needed = 0
            self.offset = offset
            data, self.position = data[passed:], self.position + passed
            if not data or (needed > len(data) and not final):
                break
            self._open = Hole(self.offset, last.end, self.position, 0, True)
        self._rest = data
        if final and self._open:
            self._close(self._open, last.end)
        return found.heads

    def _pass_damage(self, hole: Hole, data: bytes, final: bool) -> bytes:
        """Widen the hole up to the next intact batch, or as far as can be judged. Returns what follows."""
        at, resumes = 0 if hole.size else 1, None
        while (marker := data.find(stored.MARKER, at + stored.MARKER_AT)) >= 0:
            at = marker - stored.MARKER_AT
            size = stored.claimed_size(data, at)
            first = Head(data, at, 0).first if stored.intact(data, at, size, self._segment.seed) else -1
            if self.offset <= first < self._segment.last.end:
                resumes = first
                break
            if at + size > len(data) and not final:
                break
            at += 1
        else:
            at = len(data) if final else max(at, len(data) - stored.PREFIX)
        self._open = hole._replace(size=hole.size + at, filled=hole.filled and data.count(FILLER, 0, at) == at)
        self.position += at
        if resumes is not None:
            self._close(self._open, resumes)
        return data[at:]

    def _close(self, hole: Hole, end: int) -> None:
        self.holes.append(hole._replace(end=end))
        self.offset, self._open = end, None


def pieces(file: TailedFile, position: int, end: int) -> Iterator[tuple[int, bytes]]:
    """A stretch of a file, with each piece's position. Sectors that the disk cannot read come as zeros."""
    for at in range(position, end, PIECE):
        yield at, _read(file, at, min(PIECE, end - at))


def _read(file: TailedFile, position: int, size: int) -> bytes:
    try:
        return file.read(position, size)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
    if size <= SECTOR:
        return bytes(size)
    return _read(file, position, size // 2) + _read(file, position + size // 2, size - size // 2)


def header_of(kind: str, partition: Partition, segment: Segment) -> bytes:
    return header(kind, partition.topic, partition.number, segment.base)


def fill(disk: Disk, name: str, holes: list[Hole]) -> None:
    for hole in holes:
        for at in range(0, hole.size, PIECE):
            disk.write(name, SIZE + hole.position + at, FILLER * min(PIECE, hole.size - at))


def copy(partition: Partition, old: Segment, new: Segment, advance: Advance) -> list[Hole]:
    """Make a durable copy of a segment, with its holes filled, and give it an index."""
    disk, scan = new.file.disk, Scan(old)

    def heads() -> Iterator[Head]:
        for position, piece in pieces(old.file, 0, old.last.position):
            disk.write(new.file.name, SIZE + position, piece)
            yield from scan.feed(piece)
            advance(len(piece))

    disk.write(new.file.name, 0, header_of("segment", partition, new))
    new.index_file.rewrite(index.rebuild(heads(), old.base, old.last, new.index_seed))
    fill(disk, new.file.name, scan.holes)
    disk.sync(new.file.name)
    return scan.holes
