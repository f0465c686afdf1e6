"""Applying a folder's journal to its image, going on past frames that cannot be read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any, Protocol

import msgpack

from segments import journal, store, stored
from segments.batch import HEADER
from segments.copies.image import Flaw, Image, Place
from segments.disk import SECTOR
from segments.header import SIZE
from segments.journal import FILES, Turn
from segments.partition import Partition, Start
from segments.segment import FOLDER, Segment, Summary
from segments.stored import Head

_APPEND = re.compile(rb"\x95\x01\xd9\x20[0-9a-f]{32}")  # how msgpack begins that entry
_SEGMENT = re.compile(r"([0-9a-f]{32})-(\d+)-\d{20}\.log")


class Mendable(store.Application, Protocol):
    def adopt(self, place: Place, first: int, end: int) -> None:
        """These offsets were given out, and the notes about that may be lost."""


class Replay:
    def __init__(self, image: Image, application: Mendable, turn: Turn) -> None:
        self.flaws: list[Flaw] = []
        self.broken = False  # whether changes that were acknowledged may be missing
        self.sequence = turn.sequence  # of the next frame
        self._image = image
        self._disk = image.disk
        self._application = application
        unread = b""  # since the last intact frame
        for name, salt in (FILES[turn.file], turn.salt), (FILES[1 - turn.file], turn.next_salt):
            unread = self._follow(name, salt, unread)
        if missing := [name for name in FILES if (self._disk.size(name) or 0) < SECTOR]:
            self._bridge(missing[0], "the file is missing, and with it any changes since the snapshot", b"")

    def _follow(self, name: str, salt: bytes, unread: bytes) -> bytes:
        data, position, done = self._disk.read(name, 0, self._disk.size(name) or 0), SECTOR, SECTOR
        while position + journal.FRONT <= len(data):
            front = data[position : position + journal.FRONT]
            its_salt, sequence, length = journal.FIELDS.unpack_from(front)
            begins = position + journal.FRONT
            if its_salt != salt or not journal.intact(front, body := data[begins : begins + length]):
                position += SECTOR
                continue
            if sequence != self.sequence:
                frames = f"frame {self.sequence}" + (
                    f" to frame {sequence - 1}" if sequence > self.sequence + 1 else ""
                )
                self._bridge(name, f"{frames} cannot be read, though acknowledged", unread + data[done:position])
            self.flaws = [each for each in self.flaws if not each.settled]
            for entry in msgpack.unpackb(body, use_list=False):
                self._apply_if_it_fits(entry)
            self.sequence, unread = sequence + 1, b""
            position = done = position + journal.padded(length)
        its_salt, sequence, _ = journal.FIELDS.unpack(
            data[done : done + journal.FIELDS.size].ljust(journal.FIELDS.size, b"\0")
        )
        if its_salt != salt and (sequence != self.sequence or not any(its_salt)):
            return unread
        self.flaws.append(Flaw(name, "the last frame is torn, as by a power cut; starting sets it aside", settled=True))
        return unread + data[done:]

    def _apply_if_it_fits(self, entry: tuple[Any, ...]) -> None:
        try:
            self._apply(*entry)
        except (LookupError, ValueError, AssertionError):
            if not self.broken:  # or else it builds on a change that was lost
                raise

    def _apply(self, kind: int, *fields: Any) -> None:
        image = self._image
        if kind == store.APPEND:
            self._append(image.partition(*fields[:2]), *fields[2:])
        elif kind == store.TRIM:
            self._reach(partition := image.partition(*fields[:2]), (start := Start(*fields[2])).offset)
            partition.trim(start)
        elif kind == store.SWAP:
            new = Segment(self._disk, fields[0], fields[1], Summary(*fields[2]))
            self._reach(partition := image.partition(*fields[:2]), new.last.end)
            partition.swap(new)
        elif kind == store.DELETE:
            image.partitions = {place: each for place, each in image.partitions.items() if place[0] != fields[0]}
        else:
            self._application.redo(fields[0])

    def _append(self, partition: Partition, roll: bool, batch: bytes) -> None:
        head = Head(batch, 0, 0)
        self._reach(partition, head.first)
        if head.first == partition.end:
            partition.append(batch, roll or not partition.segments)

    def _reach(self, partition: Partition, end: int) -> None:
        if end > partition.end:
            self._application.adopt((partition.topic, partition.number), partition.end, end)
            self._image.lose(partition, end)

    def _bridge(self, name: str, what: str, unread: bytes) -> None:
        """Batches have checksums of their own, so they can be had from their segments, or from a frame's remains."""
        self.broken = True
        self.flaws.append(Flaw(name, what))
        ends = self._image.ends()
        for place in {
            (found[1], int(found[2])) for found in map(_SEGMENT.fullmatch, self._disk.names(FOLDER)) if found
        }:
            self._read_on(self._image.partition(*place))
        for topic, number, roll, batch in _appends(unread):
            partition = self._image.partition(topic, number)
            if stored.intact(batch, 0, len(batch), partition.seed):
                self._append(partition, roll, batch)
            elif (head := Head(batch, 0, 0)).first == partition.end and not head.gaps:
                self._reach(partition, head.end)
        for place, end in self._image.ends().items():
            if end > ends.get(place, 0):
                self._application.adopt(place, ends.get(place, 0), end)

    def _read_on(self, partition: Partition) -> None:
        """Take the batches that were written out beyond a partition's end."""
        while True:
            new = Segment(self._disk, partition.topic, partition.number, Summary.empty(partition.end, 0, 0))
            for segment in new, *partition.segments[-1:]:
                name, position = segment.file.name, SIZE + segment.last.position
                size = stored.claimed_size(self._disk.read(name, position, SECTOR), 0)
                batch = self._disk.read(name, position, size)
                if stored.intact(batch, 0, size, partition.seed) and Head(batch, 0, 0).first == partition.end:
                    partition.append(batch, segment is new)
                    break
            else:
                return


def _appends(remains: bytes) -> Iterator[tuple[str, int, bool, bytes]]:
    """Whatever still has the form of an append."""
    position, stream = 0, BytesIO(remains)
    while found := _APPEND.search(remains, position):
        position = found.end()
        stream.seek(found.start())
        with suppress(ValueError, msgpack.UnpackException):
            match msgpack.Unpacker(stream, read_size=SECTOR).unpack():
                case [_, str(topic), int(number), bool(roll), bytes(batch)] if 0 <= number < 2**31:
                    if len(batch) >= stored.PREFIX + HEADER:
                        yield topic, number, roll, batch
