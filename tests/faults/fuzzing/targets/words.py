"""What people type: positions, units, filters and addresses. Each comes as bytes, as a command's argument does."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from logd.client.terms import parse_when, terms_of
from logd.protocol import addresses as places
from logd.protocol import units as measures
from logd.protocol.errors import Invalid
from logd.protocol.filters import matcher
from logd.protocol.positions import Position, parse_position
from segments.record import MAX_TIME, Record, pack_headers
from tests.faults.fuzzing.target import Refusal, attempt, target

NOW = datetime(2027, 3, 1, tzinfo=UTC)
ZONES = [measures.parse_zone(each) for each in (None, "Europe/Madrid", "Pacific/Kiritimati", "America/Adak")]

_TIMES = [b"2027-03-01", b"2027-03-28T02:30", b"0001-01-01T00:00:00.5+23:59", b"9999-12-31 23:59:59.999", b"2027-W09-1"]
_DURATIONS = [b"1h30m", b"1.5 d", b"999999999999999w", b"250ms", "٣s".encode(), 3600, 0.25]
_SIZES = [b"10GB", b"1.5 KiB", b"999999999999999999TiB", b"9007199254740993", 1000]


def _typed(value):
    return os.fsdecode(value) if isinstance(value, bytes) else value


@target(lambda: [(each, zone) for each in [b"start", b"-10", b"42", 7, b"-2h", -0.5, *_TIMES] for zone in (0, 1)])
def positions(where: bytes | int | float, zone: int):
    if isinstance(where, float):
        where = timedelta(days=where) if abs(where) < timedelta.max.days else timedelta.min
    position = attempt(Invalid, parse_position, _typed(where), NOW, ZONES[zone % len(ZONES)])
    if isinstance(position, Position):
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(position), type=Position) == position
    return position


@target(lambda: [(each,) for each in [*_DURATIONS, *_SIZES, *_TIMES, b"Europe/Madrid"]])
def units(value: bytes | int | float):
    value = _typed(value)
    duration, size = attempt(Invalid, measures.parse_duration, value), attempt(Invalid, measures.parse_size, value)
    if isinstance(duration, int) and duration <= MAX_TIME:
        assert measures.parse_duration(measures.format_duration(duration)) == duration
    if isinstance(size, int):
        measures.format_size(size)
        assert not str(value).isdecimal() or size == int(value)
    when = attempt(Invalid, lambda: terms_of(None, parse_when("delay", str(value), "Europe/Madrid"), None))
    return duration, size, when, attempt(Invalid, measures.parse_zone, str(value))


def _filters():
    yield ["key=a*", "key=[!b-d]?"], b"ana", b"", b""
    yield ["header.kind=*x*y*", "value.a.b=1"], None, b'{"a": {"b": 1}, "a.c": [1.5, "\\ud83d"]}', b"xy"
    yield ["value.a=[[]*"], None, b'{"a":' + b"[" * 900 + b"]" * 900 + b"}", None
    yield ["key=" + "*a" * 200 + "b"], b"a" * 2000, None, None


@target(_filters)
def filters(conditions: list[str], key: bytes | None, value: bytes | None, header: bytes | None):
    matches = attempt(Invalid, matcher, conditions)
    if matches is None or isinstance(matches, Refusal):
        return matches
    return matches(Record("t", 0, 0, 0, key, value, pack_headers([(b"kind", header)]), False))


_URLS = [b"logd://a:1,[::1]:2/", b"logds://\xc3\xa9.example", b"file:/a/b", b"file://localhost/a%20b", b"file:~/a"]


@target(lambda: [(each,) for each in [*_URLS, b":80", b"80", b"[fe80::1%eth0]:1"]])
def addresses(text: bytes):
    """They are only parsed: nothing is looked up or connected to."""
    address = attempt(Invalid, places.parse_address, _typed(text))
    if isinstance(address, places.Address):
        assert places.parse_address(str(address)) == address
    url = attempt(Invalid, places.parse_url, _typed(text))
    if isinstance(url, places.Brokers):
        assert places.parse_url(str(url)) == url
    return address, url.is_absolute() if isinstance(url, Path) else url
