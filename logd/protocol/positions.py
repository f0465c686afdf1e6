"""Places in a topic, as people name them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated, Literal

from msgspec import Meta, Struct

from logd.protocol.errors import Invalid
from logd.protocol.units import Duration, parse_duration, parse_time, to_timestamp
from segments.record import MIN_TIME
from segments.span import LATEST

Where = str | int | datetime | timedelta


class Position(Struct, frozen=True, array_like=True):
    """`value` is an offset, a count of last records, or a time in milliseconds.

    `available` is for moving a group: it stays where it is, except to pass what retention has deleted.
    """

    kind: Literal["start", "end", "offset", "last", "time", "available"]
    value: Annotated[int, Meta(ge=MIN_TIME, le=LATEST)] = 0


START = Position("start")
_WORDS = {"start": START, "end": Position("end"), "available": Position("available")}


def parse_position(where: Where, now: datetime, zone: tzinfo = UTC) -> Position:
    """From "start", "end", 42, -10, "-2h", a negative timedelta, an aware datetime, or an ISO date or time."""
    if isinstance(where, datetime):
        return Position("time", to_timestamp(where))
    if isinstance(where, timedelta) and where <= timedelta(0):
        return _ago(-where, now)
    text = str(where).strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        number = int(text)
        return Position("offset" if number > 0 else "last", abs(number)) if number else START
    if text.startswith("-"):
        return _ago(text[1:], now)
    if re.match(r"[0-9]{4}-[0-9]{2}-", text):
        return Position("time", to_timestamp(parse_time(text, zone)))
    raise Invalid(
        f"{text!r:.80} is not a position. Use start, end, an offset (42), the last records (-10), "
        "a time ago (-2h) or an ISO date or time (2027-03-01)."
    )


def _ago(duration: Duration, now: datetime) -> Position:
    return Position("time", max(to_timestamp(now) - parse_duration(duration), MIN_TIME))
