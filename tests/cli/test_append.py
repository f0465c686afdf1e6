import io
import os
import re
import signal
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from subprocess import PIPE

import pytest

import logd
from tests.cli.running import finish, objects, run, values
from tests.processes import until

LINES = ['{"account": "Íñigo", "n": 1}', '{"account": "Íñigo", "n": 2}']
CLEAN = "".join(f"{line}\n" for line in LINES)


@pytest.mark.parametrize("fields", [[], ["--key-field", "account"]], ids=["plain", "parsed"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("\ufeff" + CLEAN, "utf-8"),
        ("".join(f"\ufeff{line}\n" for line in LINES), "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        ("\n" + CLEAN.replace("\n", "\n \t\n\n"), "utf-8"),
        (CLEAN.rstrip(), "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-16"),
        (CLEAN, "cp1252"),
    ],
    ids=["bom", "joined files", "crlf", "cr", "blank lines", "no last newline", "utf-16", "cp1252"],
)
def test_lines_as_people_save_them_give_the_same_records(log, topic, text, encoding, fields):
    log.create_topic(topic, partitions=1)
    run(
        "append",
        topic,
        *(["--encoding", encoding] if encoding == "cp1252" else []),
        *fields,
        input=text.encode(encoding),
    )
    assert values(log, topic) == [line.encode() for line in LINES]


def test_where_a_read_ends_changes_neither_records_nor_line_numbers(log, topic, monkeypatch):
    monkeypatch.setattr("logd.cli.source._BLOCK", 1)
    log.create_topic(topic, partitions=1)
    result = run("append", topic, input="\ufeffé\r\n\r\nñu\r\n".encode() + b"\xe9\r\n", code=1)
    assert "Line 4 " in result.stderr
    assert values(log, topic) == ["é".encode(), "ñu".encode()]


@pytest.mark.parametrize(
    ("spelling", "key"),
    [("1.50", "1.50"), ("-0", "-0"), ("1E3", "1E3"), ("9" * 30, "9" * 30), (r'"\u00e9\""', 'é"'), ('""', "")],
)
def test_a_key_keeps_its_spelling(log, topic, spelling, key):
    run("append", topic, "--key-field", "k", input=f'{{"k": {spelling} }}')
    assert [record.key for record in log.read(topic)] == [key.encode()]


@pytest.mark.parametrize(
    ("spelling", "options"),
    [
        ('"2027-03-01T09:00:00"', []),
        ('"2027-03-01 10:00"', ["--tz", "Europe/Madrid"]),
        ('"2027-03-01T14:30:00+05:30"', ["--tz", "Europe/Madrid"]),
        ("1803891600.0", ["--time-unit", "s"]),
        ('"1803891600000"', ["--time-unit", "ms"]),
    ],
)
def test_a_time_field_becomes_the_records_time(log, topic, spelling, options):
    run("append", topic, "--time-field", "at", *options, input=f'{{"at": {spelling}}}')
    assert [record.time for record in log.read(topic)] == [datetime(2027, 3, 1, 9, tzinfo=UTC)]


@pytest.mark.parametrize(
    "line",
    [
        '{"customer": {"id": "ana"}, "id": 1}',
        '{"Customer ": {"ID": "ana"}}',
        '{"customer.id": "ana", "customer": {"id": "ben"}}',
        '{"customer": {"ID": "ben", "id": "ana"}}',
    ],
)
def test_a_field_may_be_nested_or_in_another_case_and_the_exact_name_wins(log, topic, line):
    run("append", topic, "--key-field", "customer.id", input=line)
    assert [(record.key, record.text()) for record in log.read(topic)] == [(b"ana", line)]


@pytest.mark.parametrize(
    ("line", "hint"), [('{"customer": {"name": 1}}', "customer.name"), ('{"customer": 1}', "customer")]
)
def test_a_missing_nested_field_is_named_in_full(topic, line, hint):
    message = run("append", topic, "--key-field", "customer.number", input=line, code=1).stderr
    assert hint in message.partition('has no field "customer.number".')[2]


@pytest.mark.parametrize(
    ("text", "cause", "stored"),
    [
        ('[\n  {"a": 1}\n]', "Line 1 of a.JSONL begins a JSON document", []),
        ('[{"a": 1}, {"a": 2}]', "jq -c '.[]'", []),
        ('[1]\n{"a": 1}\n{"a": ', "Line 3 of a.JSONL is not JSON", [b"[1]", b'{"a": 1}']),
    ],
)
def test_a_file_named_as_json_lines_must_be_that_unless_the_format_says_otherwise(
    log, topic, tmp_path, text, cause, stored
):
    (tmp_path / "a.JSONL").write_text(text)
    log.create_topic(topic, partitions=1)
    message = run("append", topic, "a.JSONL", code=1).stderr
    assert cause in message and "--format lines" in message and values(log, topic) == stored
    run("append", topic, "a.JSONL", "--format", "lines")
    assert values(log, topic) == stored + text.encode().splitlines()


def test_a_closed_standard_input_is_a_wrong_call(start, topic):
    assert "Standard input is closed" in finish(start("append", topic, preexec_fn=partial(os.close, 0)), 2)[1]


def test_a_key_and_headers_go_on_every_record(log, topic):
    run("append", topic, "--key", "ana", "--header", "a=b=c", "--header", "e=", "--compression", "zstd", input="1\n2")
    assert [(each.key, each.headers) for each in log.read(topic)] == [(b"ana", {"a": b"b=c", "e": b""})] * 2


def test_a_file_with_ids_can_be_appended_twice(topic):
    append = partial(objects, "append", topic, "--id-field", "n", "--key-field", "n", input=CLEAN)
    assert append() == [{"topic": topic, "appended": 2, "duplicates": 0}]
    assert append() == [{"topic": topic, "appended": 0, "duplicates": 2}]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"account": "ana",}', "is not JSON (trailing comma"),
        (b"[1]", "is not a JSON object"),
        (b'{"acount": "ana", "at": "2027-03-01"}', 'has no field "account". Did you mean "acount"?'),
        (b'{"Account": "a", "ACCOUNT": "b", "at": "2027-03-01"}', 'has both "Account" and "ACCOUNT"'),
        (b'{"account": null, "at": "2027-03-01"}', '"account" is null'),
        (b'{"account": "\\ud800", "at": "2027-03-01"}', "is not JSON"),
        (b'{"account": "ana", "at": "01/03/2027"}', "'01/03/2027' is ambiguous"),
        (b'{"account": "ana", "at": "1701011200123"}', "--time-unit"),
        (b'{"account": "caf\xe9", "at": "2027-03-01"}', "is not utf-8 text"),
        (b'{"x": ' + b"[" * 3000, "is not JSON"),
        (b'{"account": "ana", "at": "2027-03-01"}' + b" " * 4000, "--max-record-size"),
        (b"x" * 300_000, "--max-record-size"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_line_is_named_and_the_rest_can_follow_without_duplicates(log, topic, line, cause):
    good = [b'{"account": "ana", "at": "2027-03-0%d"}' % day for day in (1, 2, 3)]
    text = b"\n".join([good[0], b"", good[1], line, good[2]])
    log.create_topic(topic, max_record_size=4000)
    append = partial(run, "append", topic, "--key-field", "account", "--time-field", "at", input=text)
    message = append(code=1).stderr
    assert "Line 4 of standard input" in message and cause in message
    assert "Stored 2 records, from lines 1 to 3." in message and "skip it with --from-line 5" in message
    assert values(log, topic) == good[:2]
    append("--from-line", 5)
    assert values(log, topic) == good


def test_an_envelope_copies_every_byte(log, topic):
    time = datetime(1969, 3, 1, 9, 0, 0, 123_000, UTC)
    log.append(topic, bytes(range(256)), key=b"\xff", headers={"b": b"\xfe", "a": "é", "none": None}, time=time)
    log.append(topic, None, key="")
    log.append(topic, "", key="ana", headers={"a": ""})
    log.append(topic, "two\r\nlines\u2028\ufeff", key="ana")
    log.append(topic, bytes(1_000_000), key="ana")
    log.append(topic, b"\xff", headers={b"\xff": "not text", b"\xfe": None})
    log.append(topic, None, headers={"twice": "1", "once": "", b"twice": "2"})
    run("append", f"{topic}-copy", "--format", "envelope", input=run("read", topic, "--json").stdout_bytes)

    def contents(name):
        return sorted((r.partition, r.offset, r.time, r.key, r.value, r.packed_headers) for r in log.read(name))

    assert len(contents(topic)) == 7 and contents(f"{topic}-copy") == contents(topic)


def test_a_header_option_replaces_an_envelopes_header_of_that_name(log, topic):
    log.append(topic, "", key="k", headers={"a": "1", "b": "2"})
    log.append(topic, "", key="k", headers={"a": "1", "b": "2", b"a": "3"})
    envelopes = run("read", topic, "--json").stdout_bytes
    run("append", f"{topic}-copy", "--format", "envelope", "--header", "a=new", input=envelopes)
    assert [sorted(each.header_pairs) for each in log.read(f"{topic}-copy")] == [[(b"a", b"new"), (b"b", b"2")]] * 2


@pytest.mark.parametrize(
    "line", ['{"account": 1}', "{}", '{"value": 1}', '{"value_base64": "*"}', '{"value": "", "value_base64": ""}', "x"]
)
def test_what_is_not_an_envelope_is_refused(log, topic, line):
    message = run("append", topic, "--format", "envelope", input=line, code=1).stderr
    assert "Line 1 of standard input is not an envelope" in message and "No record was stored." in message
    assert values(log, topic) == []


def test_an_endless_line_is_refused_without_reading_it_all(start, topic):
    process, written = start("append", topic, stdin=PIPE, bufsize=0), 0
    with suppress(BrokenPipeError):
        while written < 50_000_000:
            written += process.stdin.write(b"x" * 65536)
    assert written < 2_000_000
    assert "Line 1 of standard input is too long" in finish(process, 1)[1]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_slow_pipes_lines_are_stored_at_once_and_a_signal_says_where_to_go_on(log, start, topic, how):
    log.create_topic(topic, partitions=1)
    process = start("append", topic, stdin=PIPE, bufsize=0)
    process.stdin.write(b"one\ntwo\nthr")
    until(lambda: values(log, topic) == [b"one", b"two"])
    process.send_signal(how)
    process.wait(60)
    assert "To go on, add --from-line 3." in finish(process, 1)[1]


def test_an_append_interrupted_at_full_speed_resumes_with_no_gap_and_no_duplicate(log, start, topic, tmp_path):
    (tmp_path / "numbers").write_bytes(b"".join(b"%d\n\n" % number for number in range(600_000)))
    log.create_topic(topic, partitions=1)
    process = start("append", topic, "numbers")
    until(lambda: log.topic(topic).records)
    process.terminate()
    run("append", topic, "numbers", "--from-line", re.search(r"--from-line (\d+)", finish(process, 1)[1])[1])
    assert values(log, topic) == [b"%d" % number for number in range(600_000)]


def test_a_lost_broker_is_reported_with_the_lines_that_are_in_doubt(broker, monkeypatch, topic):
    class Input(io.BytesIO):
        def read1(self, size):
            if self.tell():
                producers[0].flush()
                self.read1 = super().read1
                broker.kill()
            return super().read1(6)

    def producer(*arguments, producer=logd.Client.producer, **options):
        producers.append(producer(*arguments, **options))
        return producers[0]

    producers = []
    monkeypatch.setattr(logd, "connect", partial(logd.connect, timeout=1))
    monkeypatch.setattr(logd.Client, "producer", producer)
    message = run("append", topic, "--url", broker.url, input=Input(b"a\n\nb\n\nc\nd\n"), code=1).stderr
    assert "Stored 2 records, from lines 1 to 4. The broker did not confirm lines 5 to 6" in message
    assert "--from-line 5" in message


def test_the_locale_does_not_change_the_bytes(start, topic, tmp_path):
    plain = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    (tmp_path / "lines").write_bytes(CLEAN.encode())
    finish(start("append", topic, "lines", "--key-field", "account", env=plain))
    assert finish(start("read", topic, "--key", "Íñigo", env=plain))[0] == CLEAN.encode()


def test_more_ids_than_the_topic_remembers_are_told_of(log, topic):
    log.create_topic(topic, id_window=3)
    lines = "".join(f'{{"id": {number}}}\n' for number in range(4))
    assert "--id-window" in run("append", topic, "--id-field", "id", input=lines).stderr


def test_known_ids_do_not_count_as_stored_before_a_bad_line(topic):
    for told in "Stored 2 records", "Stored 0 records, from lines 1 to 2. Left out 2":
        assert told in run("append", topic, "--id-field", "id", input='{"id":1}\n{"id":2}\nbad\n', code=1).stderr


@pytest.mark.parametrize("partitions", [1, 8])
def test_a_copy_says_if_records_changed_partitions(log, topic, partitions):
    log.create_topic(topic, partitions=partitions)
    for key in range(20):
        log.append(topic, key, key=key)
    told = run("append", f"{topic}-copy", "--format", "envelope", input=run("read", topic, "--json").stdout).stderr
    assert ("another partition" in told) == (partitions != 8)
