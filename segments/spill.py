"""Which records a later one of their key replaces, when the keys do not fit in memory. Compiled."""

import errno
import os
from collections.abc import Callable
from typing import Final, final

from crc32c import crc32c
from librt.strings import BytesWriter, read_i64_le, write_i64_le

from segments.latest import Latest, room_in
from segments.partition import Partition
from segments.segment import FOLDER, REWRITTEN

_DIGEST: Final = 16
_ENTRY: Final = _DIGEST + 8
_LARGEST_PIECE: Final = 256 * 1024
_AT_ONCE: Final = 64 * _ENTRY  # between two pauses


def can_spill(partition: Partition, memory: int) -> bool:
    """Half of the memory is for a bit for each offset, and half of the disk's free space is left to appends."""
    offsets = partition.end - partition.start.offset
    return offsets // 8 <= memory // 2 and _ENTRY * offsets <= partition.disk.space()[0] // 2


@final
class Spill:
    """`put` deals the keys' hashes into piles on the disk, and `settle` goes through one pile at a time in memory.

    So each record is handled a fixed number of times. Recovery removes the file, as it does an unfinished copy.
    """

    def __init__(self, partition: Partition, memory: int) -> None:
        self.first: Final = partition.start.offset
        self.end: Final = partition.end
        self._disk: Final = partition.disk
        self._name: Final = f"{FOLDER}/{partition.topic}-{partition.number}{REWRITTEN}keys"
        self._memory: Final = memory // 2
        piles = 5 * (self.end - self.first) // (4 * room_in(self._memory)) + 1
        self._piece: Final = min(self._memory // piles // 2, _LARGEST_PIECE)
        self._unwritten: Final = [BytesWriter() for _ in range(piles)]
        self._pieces: Final[list[list[tuple[int, int, int]]]] = [[] for _ in range(piles)]  # place, size and checksum
        self._size = 0
        self._replaced: Final = bytearray((self.end - self.first) // 8 + 1)
        self._salt: Final = os.urandom(8)
        self._other_salt: Final = os.urandom(8)

    def put(self, key: bytes, offset: int) -> bool:
        pile = crc32c(key) % len(self._pieces)
        entries = self._unwritten[pile]
        write_i64_le(entries, hash(self._salt + key))
        write_i64_le(entries, hash(self._other_salt + key))
        write_i64_le(entries, offset - self.first)
        if len(entries) >= self._piece:
            self._write(pile)
        return True

    def settle(self, pause: Callable[[], object]) -> bool:
        """False if one pile has too many keys, as it may when they were chosen for that."""
        for pile in range(len(self._pieces)):
            self._write(pile)
        return all(self._settle(pieces, pause) for pieces in self._pieces)

    def replaced(self, key: bytes, offset: int) -> bool:
        at = offset - self.first
        return bool(self._replaced[at >> 3] & 1 << (at & 7))

    def remove(self) -> None:
        self._disk.remove(self._name)

    def _write(self, pile: int) -> None:
        if data := self._unwritten[pile].getvalue():
            self._disk.write(self._name, self._size, data)
            self._pieces[pile].append((self._size, len(data), crc32c(data)))
            self._size += len(data)
            self._unwritten[pile] = BytesWriter()

    def _settle(self, pieces: list[tuple[int, int, int]], pause: Callable[[], object]) -> bool:
        latest = Latest(self._memory, sum(size for _, size, _ in pieces) // _ENTRY + 1)
        for place, size, checksum in pieces:
            data = self._disk.read(self._name, place, size)
            if crc32c(data) != checksum:
                raise OSError(errno.EIO, os.strerror(errno.EIO), self._name)
            for at in range(0, size, _ENTRY):
                digest = data[at : at + _DIGEST]
                if (earlier := latest.get(digest)) >= 0:
                    self._replaced[earlier >> 3] |= 1 << (earlier & 7)
                if not latest.put(digest, read_i64_le(data, at + _DIGEST)):
                    return False
                if at % _AT_ONCE == 0:
                    pause()
        return True
