"""What goes in comes out."""

import pickle
from datetime import UTC, datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from kafka.partitioner import murmur2

import logd

AN_ID = UUID(int=7)


def round_trip(log, topic, value, **fields):
    stored = log.append(topic, value, **fields)
    [record] = log.read(topic)
    assert (record.topic, record.partition, record.offset) == (stored.topic, stored.partition, stored.offset)
    return record


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (bytes(range(256)), bytes(range(256))),
        (b"", b""),
        (bytearray(b"ab"), b"ab"),
        (memoryview(b"ab"), b"ab"),
        ("año", "año".encode()),
        ("", b""),
        (None, None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bytes_text_and_none_are_stored_as_they_are(log, topic, value, stored):
    assert round_trip(log, topic, value).value == stored


@pytest.mark.parametrize("value", [{"amount": -40, "to": ["ñ", None]}, [], 0, 2**70, 1.5, False], ids=str)
def test_any_other_value_is_stored_as_json(log, topic, value):
    decoded = round_trip(log, topic, value).json()
    assert (decoded, type(decoded)) == (value, type(value))


@pytest.mark.parametrize(
    ("key", "stored"),
    [("añá", "añá".encode()), (b"\xff", b"\xff"), ("", b""), (42, b"42"), (AN_ID, str(AN_ID).encode()), (None, None)],
    ids=lambda key: type(key).__name__,
)
def test_keys_and_headers_come_back_as_bytes(log, topic, key, stored):
    record = round_trip(log, topic, "x", key=key, headers={"año": key, "": "nameless"})
    assert (record.key, record.headers) == (stored, {"año": stored, "": b"nameless"})


def test_times_come_back_in_utc_to_the_millisecond_whatever_shares_their_batch(log, topic):
    times = [
        datetime(2027, 3, 1, 9, 30, 0, 123_000, ZoneInfo("Europe/Madrid")),
        datetime(1, 1, 1, tzinfo=UTC),
        datetime(9999, 12, 31, 23, 59, 59, 999_000, UTC),
        datetime(1969, 12, 31, 23, 59, 59, 999_000, UTC),
    ]
    with log.producer(topic) as out:
        for time in times:
            out.send("x", key="ana", time=time)
    assert [(record.time, record.time.tzinfo) for record in log.read(topic)] == [(time, UTC) for time in times]


def test_a_record_has_the_present_time_and_no_headers_unless_they_are_given(log, topic):
    before = datetime.now(UTC) - timedelta(milliseconds=2)
    record = round_trip(log, topic, "x")
    assert before <= record.time <= datetime.now(UTC)
    assert (record.headers, record.replayed, record.text()) == ({}, False, "x")


@pytest.mark.parametrize(
    "fields",
    [
        {"value": object()},
        {"value": "\ud800"},
        {"key": 1.5},
        {"key": True},
        {"headers": [("a", "b")]},
        {"headers": {"a": {}}},
        {"time": datetime(2027, 3, 1)},
        {"time": "2027-03-01"},
        {"time": 1_800_000_000},
        {"id": ""},
        {"id": "n" * 257},
    ],
    ids=lambda fields: " ".join(f"{name} {type(each).__name__}" for name, each in fields.items()),
)
def test_a_record_that_cannot_be_stored_is_refused_alone(log, topic, fields):
    fields = {"value": "bad", "key": "ana"} | fields
    with log.producer(topic) as out:
        out.send("before", key="ana")
        for attempt in out.send, lambda **fields: log.append(topic, **fields):
            with pytest.raises(logd.Invalid):
                attempt(**fields)
        out.send("after", key="ana")
    assert [record.text() for record in log.read(topic)] == ["before", "after"]


def test_a_value_that_cannot_be_decoded_names_its_record(log, topic):
    record = round_trip(log, topic, b"\xff")
    for decode in record.text, record.json:
        with pytest.raises(logd.Invalid, match=f'{record.partition}:0 of "{topic}"'):
            decode()


def test_a_record_can_be_handed_to_another_process(log, topic):
    record = round_trip(log, topic, "x", key="ana", headers={"a": "b"})
    copy = pickle.loads(pickle.dumps(record))
    assert (repr(copy), copy.time, copy.headers) == (repr(record), record.time, record.headers)


def test_a_key_goes_to_kafkas_partition_and_keeps_its_order(log, topic):
    with log.producer(topic) as out:
        for number in range(5000):
            out.send(number, key=f"account-{number % 50}")
    by_key = {}
    for record in log.read(topic):
        assert record.partition == (murmur2(record.key) & 0x7FFFFFFF) % 8
        by_key.setdefault(record.key, []).append(record.json())
    assert by_key == {b"account-%d" % first: list(range(first, 5000, 50)) for first in range(50)}


def test_records_with_no_key_are_spread_over_the_partitions(log, topic):
    assert {log.append(topic, "x").partition for _ in range(16)} == set(range(8))


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_records_take_less_room_and_read_the_same(log, topic, compression):
    values = [b"%200d" % number for number in range(1000)]
    with log.producer(topic, compression=compression) as out:
        for value in values:
            out.send(value, key="ana")
    assert [record.value for record in log.read(topic)] == values
    assert log.topic(topic).size < 100_000


def test_a_record_may_have_one_mebibyte_with_its_key_and_no_more(log, topic):
    with pytest.raises(logd.Invalid, match=r"1,048,577 bytes.* at most 1 MiB.*--max-record-size"):
        log.append(topic, bytes(2**20), key="k")
    assert len(round_trip(log, topic, bytes(2**20 - 1), key="k").value) == 2**20 - 1


def test_a_running_client_follows_a_change_of_the_size_limit(log, topic):
    log.append(topic, "x")
    log.set_topic(topic, max_record_size="10MiB")
    with log.producer(topic) as out:
        for size in 4_190_000, 10 << 20, 10 << 20:  # more than one request can hold
            out.send(bytes(size))
    log.append(topic, bytes(2**21))
    log.set_topic(topic, max_record_size=100)
    with pytest.raises(logd.Invalid, match="at most 100 B"):
        log.append(topic, bytes(101))
    log.append(topic, bytes(100))
    assert sorted(len(record.value) for record in log.read(topic)) == [1, 100, 2**21, 4_190_000, 10 << 20, 10 << 20]
    log.delete_topic(topic)


def test_a_record_with_no_key_can_be_given_its_partition(log, topic):
    assert [log.append(topic, "x", partition=number).partition for number in (5, 0, 5)] == [5, 0, 5]
    with pytest.raises(logd.Invalid, match="no partition 8"):
        log.append(topic, "x", partition=8)
    with pytest.raises(logd.Invalid, match="Give it no partition"):
        log.append(topic, "x", key="ana", partition=1)


@pytest.mark.parametrize("value", [float("nan"), {"a": [None, (float("inf"),)]}, {float("-inf")}])
def test_a_number_that_json_cannot_hold_is_refused_and_not_stored_as_null(log, topic, value):
    with pytest.raises(logd.Invalid, match="NaN and infinity"):
        log.append(topic, value)
    log.append(topic, {"a": [None, 1.5, "null"]})
    assert [record.json() for record in log.read(topic)] == [{"a": [None, 1.5, "null"]}]
