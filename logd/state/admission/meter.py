"""How fast records join a backlog and leave it."""

from collections import deque
from typing import NamedTuple

_SPACING_MS = 5000
_KEPT = 121  # ten minutes
_WINDOW_MS = 60_000
_ENOUGH = 20  # records served. A slower group is measured over more than the window
_SHORTEST_MS = 1000


class Sample(NamedTuple):
    time: int
    size: int
    served: int
    dropped: int


class Meter:
    def __init__(self) -> None:
        self._samples: deque[Sample] = deque(maxlen=_KEPT)
        self.moved = 0  # when it last saw records leave, or none there

    def due(self, now: int) -> bool:
        return not self._samples or not 0 <= now - self._samples[-1].time < _SPACING_MS

    def note(self, sample: Sample) -> None:
        if self._samples and (sample.time < self._samples[-1].time or sample.served < self._samples[-1].served):
            self._samples.clear()
        if not self._samples or not self._samples[-1].size or sample[2:] != self._samples[-1][2:]:
            self.moved = sample.time
        self._samples.append(sample)

    def rates(self, now: Sample) -> tuple[float, float] | None:
        """The records that arrive and that are served each second, once there is enough to go by."""
        then = now
        for then in reversed(self._samples):
            if now.time - then.time >= _WINDOW_MS and now.served - then.served >= _ENOUGH:
                break
        if now.time - then.time < _SHORTEST_MS:
            return None
        seconds, served = (now.time - then.time) / 1000, max(now.served - then.served, 0)
        return max(now.size - then.size + served + now.dropped - then.dropped, 0) / seconds, served / seconds
