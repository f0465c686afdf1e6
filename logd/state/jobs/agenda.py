"""Stretches of jobs in the order of their times, at 24 bytes each. Compiled."""

from array import array
from typing import Final, final

from mypy_extensions import mypyc_attr

_WORDS: Final = 3
_LENGTH_BITS: Final = 31
MAX_RANK: Final = 255


@final
@mypyc_attr(acyclic=True)
class Stretch:
    """Consecutive batches with one priority. Their records stay in the log until a worker is near them."""

    def __init__(self, due: int, priority: int, first: int, end: int, position: int, rank: int = 0) -> None:
        self.due: Final = due
        self.rank: Final = (
            rank  # among its source's with the same time, so that the sources, and their keys, take turns
        )
        self.priority: Final = priority
        self.first: Final = first  # an id
        self.end = end
        self.position: Final = position  # in its segment, unless compaction has moved it


@final
class Agenda:
    """A binary heap in one array, since heapq would take ten times the memory."""

    def __init__(self) -> None:
        self._words: Final = array("q")
        self.count = 0

    def first(self) -> Stretch | None:
        if not self.count:
            return None
        time, first, rest = self._words[:_WORDS]
        end = first + rest % (1 << _LENGTH_BITS)
        return Stretch(time >> 10, time & 3, first, end, rest >> _LENGTH_BITS, time >> 2 & MAX_RANK)

    def push(self, stretch: Stretch) -> None:
        rest = stretch.position << _LENGTH_BITS | stretch.end - stretch.first
        self._words.extend((stretch.due << 10 | stretch.rank << 2 | stretch.priority, stretch.first, rest))
        at, self.count = self.count, self.count + 1
        while at and self._order((at - 1) // 2, at):
            at = (at - 1) // 2

    def pop(self) -> None:
        self._words[:_WORDS] = self._words[-_WORDS:]
        del self._words[-_WORDS:]
        at, self.count = 0, self.count - 1
        while (child := 2 * at + 1) < self.count:
            if child + 1 < self.count and self._before(child + 1, child):
                child += 1
            if not self._order(at, child):
                break
            at = child

    def _before(self, one: int, other: int) -> bool:
        words = self._words
        time, other_time = words[one * _WORDS], words[other * _WORDS]
        return time < other_time or (time == other_time and words[one * _WORDS + 1] < words[other * _WORDS + 1])

    def _order(self, parent: int, child: int) -> bool:
        """Swap the two if the child is earlier, and say whether it was."""
        if not self._before(child, parent):
            return False
        words = self._words
        for word in range(_WORDS):
            one, other = parent * _WORDS + word, child * _WORDS + word
            words[one], words[other] = words[other], words[one]
        return True
