from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import logd
from logd.protocol.positions import Position, parse_position

NOW = datetime(2027, 4, 3, 12, tzinfo=UTC)


def at(*fields):
    return Position("time", int(datetime(*fields, tzinfo=UTC).timestamp()) * 1000)


@pytest.mark.parametrize(
    ("where", "position"),
    [
        ("start", Position("start")),
        (" END ", Position("end")),
        (0, Position("start")),
        ("0", Position("start")),
        (42, Position("offset", 42)),
        ("42", Position("offset", 42)),
        (-10, Position("last", 10)),
        ("-10", Position("last", 10)),
        ("-2h", at(2027, 4, 3, 10)),
        ("-30d", at(2027, 3, 4, 12)),
        (timedelta(hours=-2), at(2027, 4, 3, 10)),
        ("-99999999d", at(1, 1, 1)),
        ("2027-03-01", at(2027, 3, 1)),
        (date(2027, 3, 1), at(2027, 3, 1)),
        ("2027-03-01T09:30+01:00", at(2027, 3, 1, 8, 30)),
        (datetime(2027, 3, 1, tzinfo=UTC), at(2027, 3, 1)),
    ],
)
def test_every_way_to_write_a_position_is_understood(where, position):
    assert parse_position(where, NOW) == position


def test_a_zone_applies_to_dates_and_not_to_times_ago():
    madrid = ZoneInfo("Europe/Madrid")
    assert parse_position("2027-03-01", NOW, madrid) == at(2027, 2, 28, 23)
    assert parse_position("-2h", NOW, madrid) == at(2027, 4, 3, 10)


@pytest.mark.parametrize(
    "where",
    ["", "yesterday", "2h", "-2x", "2027-13-01", "01/03/2027", 1.5, 10**19, None, timedelta(1), datetime(2027, 3, 1)],
)
def test_anything_else_is_refused(where):
    with pytest.raises(logd.Invalid):
        parse_position(where, NOW)
