"""Which records of a partition a reader wants."""

from typing import Final, NamedTuple

EARLIEST: Final = -(2**62)
LATEST: Final = 2**62


class Span(NamedTuple):
    """The records from `offset` up to `until` whose time, in milliseconds, is from `since` up to `before`."""

    offset: int
    until: int = LATEST
    since: int = EARLIEST
    before: int = LATEST

    @property
    def timed(self) -> bool:
        return self.since != EARLIEST or self.before != LATEST

    def touches(self, low: int, high: int) -> bool:
        """Whether any time from `low` to `high` is wanted."""
        return high >= self.since and low < self.before

    def covers(self, low: int, high: int) -> bool:
        """Whether every time from `low` to `high` is wanted."""
        return low >= self.since and high < self.before
