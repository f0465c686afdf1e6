"""What a client makes of a refusal: which records to send all the same, and how long to pause."""

import random

from logd.protocol.errors import Overloaded

_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.5


def fitting(places: list[tuple[int, int]], refusal: Overloaded) -> list[bool]:
    """Whether each record fits, if the room goes to the first ones. A place is a partition and an index there."""
    indexes = range(max((index + 1 for _, index in places), default=0))
    spared = {(partition, index) for partition, first, end in refusal.spared for index in indexes[first:end]}
    room, fits = refusal.room, []
    for place in places:
        room -= place not in spared
        fits.append(place in spared or room >= 0)
    return [False] * len(fits) if all(fits) else fits  # the same request would get the same answer


def pause_after(refusal: Overloaded, tries: int) -> float:
    """A rate's `retry_after` is exact. A backlog's is a forecast, so room is looked for sooner."""
    if refusal.cause == "rate":
        return min(refusal.retry_after, 2 * _LONGEST_PAUSE) * random.uniform(1, 1.25)
    return min(_FIRST_PAUSE * 2.0 ** min(tries, 10), _LONGEST_PAUSE, refusal.retry_after) * random.uniform(0.5, 1)
