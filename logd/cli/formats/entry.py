"""What every format takes and gives."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from decimal import Decimal

from logd.client.bundle import Headers
from logd.protocol.errors import Invalid
from logd.protocol.units import parse_time
from segments.record import to_datetime

Lines = Iterable[tuple[int, bytes]]
# A line's number, then the record's value, key, headers, time, id and partition.
# Nothing is as quick to make as a plain tuple.
Entries = Iterator[tuple[int, bytes | None, bytes | None, Headers | None, datetime | None, bytes | None, int | None]]

TIME_UNITS = {"s": 1000, "ms": 1}
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


@dataclass(frozen=True)
class Rules:
    """Where each record's key, time, id and headers come from."""

    key: bytes | None
    key_field: str | None
    time_field: str | None
    id_field: str | None
    headers: Headers | None
    zone: tzinfo
    time_unit: str | None

    def time(self, text: str) -> datetime:
        if not _NUMBER.fullmatch(text):
            return parse_time(text, self.zone)
        if self.time_unit is None:
            raise Invalid(f"{text:.80} could be seconds or milliseconds since 1970. Say which: --time-unit s or ms.")
        try:
            return to_datetime(int(Decimal(text) * TIME_UNITS[self.time_unit]))
        except OverflowError:
            raise Invalid(f"{text:.80} {self.time_unit} is outside the years 1 to 9999. Check --time-unit.") from None
