from datetime import UTC, datetime, timedelta, timezone

import pytest

import logd
from logd.protocol import units

MADRID = units.parse_zone("Europe/Madrid")


@pytest.mark.parametrize(
    ("duration", "milliseconds"),
    [
        ("35d", 35 * 86_400_000),
        ("1h30m", 5_400_000),
        (" 1H 30m ", 5_400_000),
        ("2w", 14 * 86_400_000),
        ("1.5s", 1500),
        ("250ms", 250),
        (0.25, 250),
        (timedelta(minutes=2), 120_000),
    ],
)
def test_a_duration_is_text_seconds_or_a_timedelta(duration, milliseconds):
    assert units.parse_duration(duration) == milliseconds


@pytest.mark.parametrize(
    "duration", ["", "35", "d", "-1h", "1h x", "1y", "6M", -1, float("nan"), float("inf"), timedelta(-1), None, True]
)
def test_a_duration_is_never_guessed(duration):
    with pytest.raises(logd.Invalid, match="is not a duration"):
        units.parse_duration(duration)


@pytest.mark.parametrize(
    ("size", "count"), [("10GB", 10**10), ("128MiB", 2**27), ("1.5 kb", 1500), ("512", 512), (512, 512)]
)
def test_a_size_has_decimal_or_binary_units(size, count):
    assert units.parse_size(size) == count


def test_a_large_size_is_not_rounded():
    assert units.parse_size(2**53 + 1) == 2**53 + 1


@pytest.mark.parametrize("size", ["", "GB", "10G", "-1MB", "1MB 2KB", -1, None, True])
def test_a_size_is_never_guessed(size):
    with pytest.raises(logd.Invalid, match="is not a size"):
        units.parse_size(size)


@pytest.mark.parametrize("text", ["1ms", "1500ms", "90s", "90m", "36h", "35d"])
def test_a_duration_is_shown_as_it_was_written(text):
    assert units.format_duration(units.parse_duration(text)) == text


@pytest.mark.parametrize("text", ["0 B", "999 B", "1 KB", "1.5 MB", "1 MiB", "128 MB", "10 GB", "2 GiB"])
def test_a_size_is_shown_as_it_was_written(text):
    assert units.format_size(units.parse_size(text)) == text


def test_a_time_is_in_utc_unless_it_or_the_caller_names_a_zone():
    assert units.parse_time("2027-03-01") == datetime(2027, 3, 1, tzinfo=UTC)
    assert units.parse_time("2027-03-01", MADRID) == datetime(2027, 2, 28, 23, tzinfo=UTC)
    assert units.parse_time("2027-04-01", MADRID) == datetime(2027, 3, 31, 22, tzinfo=UTC)
    assert units.parse_time("2027-03-01t09:30z", MADRID) == datetime(2027, 3, 1, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize("text", ["2027-03-28T02:30", "2027-10-31T02:30"])
def test_a_local_time_that_is_skipped_or_repeated_is_refused(text):
    with pytest.raises(logd.Invalid, match="when the clocks change"):
        units.parse_time(text, MADRID)


@pytest.mark.parametrize("zone", ["Europe/Madird", "", "Europe"])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(logd.Invalid, match="is not a time zone"):
        units.parse_zone(zone)


@pytest.mark.parametrize(
    ("time", "complaint"),
    [
        (datetime(2027, 3, 1), "has no zone"),
        ("2027-03-01", "must be a datetime"),
        (datetime(1, 1, 1, tzinfo=timezone(timedelta(hours=1))), "outside the years"),
    ],
)
def test_a_timestamp_needs_an_aware_datetime_that_utc_can_hold(time, complaint):
    with pytest.raises(logd.Invalid, match=complaint):
        units.to_timestamp(time)


def test_a_time_is_shown_in_utc_with_milliseconds_only_if_it_has_some():
    assert units.format_time(0) == "1970-01-01T00:00:00Z"
    assert units.format_time(-1) == "1969-12-31T23:59:59.999Z"
