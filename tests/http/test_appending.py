from datetime import UTC, datetime

import pytest

from tests.broker.test_syncs import FaultyDisk, WatchedDisk
from tests.http.web import LINES, answer, web_broker
from tests.processes import until
from tests.virtual import PATIENCE


def test_a_body_is_stored_as_it_is_with_its_key_headers_and_time(web, log, topic):
    query = {"key": b"\xffana", "header": ["a=1=2", "b="], "time": "2027-03-01T10:00", "tz": "Europe/Madrid"}
    stored = web.post(topic, b"\x00\xff\n", **query).json
    [record] = log.read(topic)
    assert stored == {"topic": topic, "partition": record.partition, "offset": 0, "duplicate": False}
    assert (record.key, record.value, record.time) == (b"\xffana", b"\x00\xff\n", datetime(2027, 3, 1, 9, tzinfo=UTC))
    assert record.header_pairs == [(b"a", b"1=2"), (b"b", b"")]


def test_keys_and_ids_go_where_the_python_client_puts_them(web, log, topic):
    for name in "ana", "bruno", "Zoë", "4711":
        assert web.post(topic, b"", key=name).json["partition"] == log.append(topic, b"", key=name).partition
        first = log.append(topic, b"", id=name)
        again = web.post(topic, b"", {"Idempotency-Key": name.encode()}).json
        assert (again["partition"], again["offset"], again["duplicate"]) == (first.partition, first.offset, True)


def test_what_is_read_can_be_appended_again_exactly(web, log, topic):
    log.append(topic, b"\xff", key=b"\xfe", headers={"a": b"\xfd"})
    log.append(topic, None, key="gone")
    log.append(topic, "keyless")
    records = web.get(topic).json["records"]
    stored = web.post_many(f"{topic}-copy", records).json["stored"]
    assert [(each["partition"], each["offset"]) for each in stored] == [(r["partition"], r["offset"]) for r in records]
    assert [each | {"topic": topic} for each in web.get(f"{topic}-copy").json["records"]] == records


def test_lines_that_are_sent_again_with_their_id_are_stored_once(web, topic):
    lines, id = [{"value": "same"}] * 3, {"Idempotency-Key": "upload"}
    first, again = (web.post_many(topic, lines, id).json["stored"] for _ in range(2))
    assert again == [each | {"duplicate": True} for each in first]
    assert web.get(topic).values == ["same"] * 3


def test_priority_and_delay_reach_a_work_group(web, log, topic, group):
    log.create_topic(topic, partitions=1)
    for value, terms in ("low", {"priority": "low"}), ("later", {"delay": "1d"}), ("high", {"priority": "high"}):
        assert web.post(topic, value, **terms).status == 200
    web.post(topic, "expired", expires="2020-01-01")
    done = []
    log.work(topic, group=group, handler=lambda job: done.append(job.text()), follow=False)
    assert done == ["high", "low"]


@pytest.mark.parametrize(
    ("body", "headers", "query", "status", "words"),
    [
        ('{"value":"1"}\n\n{"amount":2}', LINES, {}, 400, "line 3 is not an envelope"),
        ('{"value":"1"}\n{"value":"2","time":"soon"}', LINES, {}, 400, "line 2 is refused. 'soon' is not an ISO"),
        (b'{"value":"\xff"}', LINES, {}, 400, "line 1 is not an envelope"),
        ('{"value":""}\n' * 10_001, LINES, {}, 413, "more than 10,000 lines"),
        ('{"value":""}\n' * 10_000, LINES, {"header": "a=" + "x" * 50_000}, 400, "line 1 is refused"),
        ('{"value":"1"}', LINES, {"key": "ana"}, 400, "no parameter 'key'"),
        ("x" * 2001, {}, {}, 413, "--max-record-size"),
        ([b"x" * 1500] * 2, {}, {}, 413, "more than 2,000 bytes"),
        ("1", {}, {"prority": "high"}, 400, 'Did you mean "priority"?'),
        ("1", {}, {"priority": b"\xff"}, 400, "A priority is"),
        ("1", {}, {"delay": "10"}, 400, '"delay" takes a duration'),
        ("1", {}, {"header": "a"}, 400, "NAME=VALUE"),
        ("1", {}, {"partition": 8}, 400, "no partition 8"),
        ("1", {"Idempotency-Key": ""}, {}, 400, "is empty"),
        ("1", {"Content-Encoding": "gzip"}, {}, 400, "uncompressed"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_a_bad_request_is_explained_and_stores_nothing(web, log, topic, body, headers, query, status, words):
    log.create_topic(topic, max_record_size=2000)
    refusal = web.post(topic, body, headers, **query)
    assert (refusal.status, refusal.json["error"]) == (status, "Invalid")
    assert words in refusal.json["message"]
    assert list(log.read(topic)) == []


def test_overload_is_429_with_retry_after_and_stores_none_of_the_lines(web, log, topic, group):
    log.create_group(group, topic=log.create_topic(topic).name, max_backlog=3)
    assert web.post_many(topic, [{"value": "fits"}] * 2).status == 200
    refusal = web.post_many(topic, [{"value": "too many"}] * 2)
    assert (refusal.status, refusal.json["error"]) == (429, "Overloaded")
    assert int(refusal.headers["Retry-After"]) >= 1
    assert web.get(topic).values == ["fits"] * 2


def test_while_the_disk_stalls_no_append_is_answered_and_healthz_says_so(tmp_path):
    with web_broker(tmp_path, WatchedDisk) as broker:
        web, held = broker.web, lambda: len(broker.broker.commits._held)
        web.post("movements", "first")
        assert web.call("GET", "/healthz").json == {"commits": True, "appends": True}
        with broker.disk.stalled():
            append = web.begin("POST", "/topics/movements/records", bytes(500_000))
            assert broker.disk.syncing.wait(PATIENCE)
            probe = web.begin("GET", "/healthz")
            until(lambda: held() == 2)
            broker.jump(2)
            assert answer(probe).status == 503
            append.sock.setblocking(False)
            with pytest.raises(BlockingIOError):
                append.sock.recv(1)
            append.sock.settimeout(PATIENCE)
        assert answer(append).status == 200


def test_a_failed_sync_acknowledges_nothing_more_and_ends_the_broker(tmp_path):
    with web_broker(tmp_path, FaultyDisk) as broker:
        broker.web.post("movements", "first")
        broker.disk.failing = True
        with pytest.raises(ConnectionError):
            broker.web.post("movements", "second")
        assert "Input/output error" in repr(broker.ended.exception(PATIENCE))
