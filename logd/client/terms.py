"""A record's priority, delay and expiry, from how users give them."""

from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Literal

from logd.protocol.errors import Invalid
from logd.protocol.operations import Terms
from logd.protocol.units import Duration, parse_duration, parse_time, parse_zone, to_timestamp
from segments.record import MAX_TIME
from segments.stored import NORMAL, PRIORITIES

Priority = Literal["high", "normal", "low"]
When = Duration | datetime


def terms_of(priority: object, delay: object, expires: object) -> Terms | None:
    """None for a plain record."""
    try:
        return _terms(priority, delay, expires)
    except TypeError:
        raise Invalid("A priority is text, and a delay or an expiry is a duration or a datetime.") from None


def parse_when(option: str, text: str | None, tz: str | None) -> When | None:
    """A delay or an expiry that was typed, as a duration or a time."""
    if text is None:
        return None
    with suppress(Invalid):
        parse_duration(text)
        return text
    if "-" not in text[1:]:
        raise Invalid(f"{option} takes a duration such as 10m, or a time such as 2027-03-01T09:30, not {text!r:.80}.")
    return parse_time(text, parse_zone(tz))


@lru_cache(maxsize=256, typed=True)
def _terms(priority: str | None, delay: When | None, expires: When | None) -> Terms | None:
    if priority is not None and priority not in PRIORITIES:
        raise Invalid(f'A priority is "high", "normal" or "low", not {priority!r:.80}.')
    wait, start = _parse(delay)
    lifetime, end = _parse(expires)
    if (lifetime is not None and lifetime <= (wait or 0)) or (end is not None and end <= (start or -1)):
        raise Invalid("This job would expire before it is due. Both count from the append, so make expires the later.")
    terms = Terms(NORMAL if priority is None else PRIORITIES.index(priority), wait or 0, start or 0, lifetime, end)
    return None if terms == Terms(NORMAL) else terms


def _parse(when: When | None) -> tuple[int | None, int | None]:
    """As a period, or else as a time."""
    if isinstance(when, datetime):
        return None, max(to_timestamp(when), 0)
    return None if when is None else min(parse_duration(when), MAX_TIME), None
