"""Each key's latest offset, in a fixed amount of memory. Compiled."""

import mmap
import os
from typing import Any, Final, final

_WORDS: Final = 3  # in a slot: two halves of a hash, and an offset plus one
_SLOT: Final = _WORDS * 8


@final
class Latest:
    """A key is known by 128 bits of salted SipHash, so long ones take no more room, and none can be made to collide."""

    def __init__(self, memory: int, most_keys: int) -> None:
        self._slots: Final = max(min(memory // _SLOT, 2 * most_keys), 2)
        self._room = self._slots * 3 // 4
        self._words: Final[Any] = memoryview(mmap.mmap(-1, self._slots * _SLOT, mmap.MAP_PRIVATE)).cast("q")
        self._salt: Final = os.urandom(8)
        self._other_salt: Final = os.urandom(8)

    def get(self, key: bytes) -> int:
        """-1 for a key that was never put."""
        stored: int = self._words[self._find(hash(self._salt + key), hash(self._other_salt + key)) + 2]
        return stored - 1

    def put(self, key: bytes, offset: int) -> bool:
        """False if the key is new and there is no room."""
        first, second, words = hash(self._salt + key), hash(self._other_salt + key), self._words
        at = self._find(first, second)
        if not words[at + 2]:
            if not self._room:
                return False
            self._room -= 1
            words[at], words[at + 1] = first, second
        words[at + 2] = offset + 1
        return True

    def _find(self, first: int, second: int) -> int:
        words, at = self._words, first % self._slots * _WORDS
        while words[at + 2] and (words[at] != first or words[at + 1] != second):
            at = (at + _WORDS) % (self._slots * _WORDS)
        return at
