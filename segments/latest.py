"""Each key's latest offset, in a fixed amount of memory. Compiled."""

import mmap
import os
from typing import Any, Final, final

from mypy_extensions import i64

_WORDS: Final = 3  # in a slot: two halves of a hash, and an offset plus one
_SLOT: Final = _WORDS * 8


def room_in(memory: int) -> int:
    """How many keys fit."""
    return max(memory // _SLOT, 2) * 3 // 4


@final
class Latest:
    """A key is known by 128 bits of salted SipHash, so long ones take no more room, and none can be made to collide."""

    def __init__(self, memory: int, most_keys: int) -> None:
        self._slots: Final = max(min(memory // _SLOT, 2 * most_keys), 2)
        self._room = room_in(self._slots * _SLOT)
        self._words: Final[Any] = memoryview(mmap.mmap(-1, self._slots * _SLOT, mmap.MAP_PRIVATE)).cast("q")
        self._salt: Final = os.urandom(8)
        self._other_salt: Final = os.urandom(8)

    def get(self, key: bytes) -> int:
        """-1 for a key that was never put."""
        return self._find(hash(self._salt + key), hash(self._other_salt + key))[1] - 1

    def replaced(self, key: bytes, offset: int) -> bool:
        return self.get(key) > offset

    def put(self, key: bytes, offset: int) -> bool:
        """False if the key is new and there is no room."""
        first, second, words = hash(self._salt + key), hash(self._other_salt + key), self._words
        at, stored = self._find(first, second)
        if not stored:
            if not self._room:
                return False
            self._room -= 1
            words[at], words[at + 1] = first, second
        words[at + 2] = offset + 1
        return True

    def _find(self, first: i64, second: i64) -> tuple[int, int]:
        """A key's slot, or the empty one that it would take, and that slot's last word."""
        slots: i64 = self._slots
        words, slot = self._words, first % slots
        while True:
            at = int(slot * _WORDS)
            stored: int = words[at + 2]
            if not stored or (i64(words[at]) == first and i64(words[at + 1]) == second):
                return at, stored
            slot = (slot + 1) % slots
