import csv
import io
import json
import re
import signal
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.cli.running import finish, run, values
from tests.processes import until

HEADER = "id,account,amount,at\n"
BODY = '007,Íñigo,"1,50",2027-03-09\n008,"Ana ""A""\nRuiz",,2027-03-10\n'
CLEAN = HEADER + BODY
ROWS = [
    {"id": "007", "account": "Íñigo", "amount": "1,50", "at": "2027-03-09"},
    {"id": "008", "account": 'Ana "A"\nRuiz', "amount": "", "at": "2027-03-10"},
]
FIELDS = ["--key-field", "account", "--time-field", "at", "--id-field", "id"]


def saved(delimiter=",", quoting=csv.QUOTE_MINIMAL, padding=0):
    out = io.StringIO()
    rows = [[*row, *[""] * padding] for row in (ROWS[0], *(row.values() for row in ROWS))]
    csv.writer(out, delimiter=delimiter, quoting=quoting).writerows(rows)
    return out.getvalue()


@pytest.fixture
def append(log, topic):
    """Appends a file to a topic with one partition, and returns the messages."""
    log.create_topic(topic, partitions=1, max_record_size=200_000)

    def append(content, *options, code=0, name="march.csv"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return run("append", topic, name, *options, code=code).stderr

    return append


@pytest.fixture
def stored(log, topic):
    return lambda: [json.loads(value) for value in values(log, topic)]


SAVED = {
    "clean": CLEAN,
    "semicolons": saved(";"),
    "tabs": saved("\t"),
    "bars": saved("|"),
    "sep line": "sep=:\n" + saved(":"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "bom": "\ufeff" + saved(quoting=csv.QUOTE_ALL),
    "utf-16": saved("\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "spaces around names": "id ,account ,amount ,at \n" + BODY,
    "spaces after separators": saved(";", csv.QUOTE_ALL).replace(";", ", "),
    "empty rows": "\n" * 60 + HEADER + ",,,\n  \n" + BODY + ",,,\n\n",
    "empty columns": saved(padding=2),
    "a separator after each row only": HEADER + saved(padding=1).partition("\n")[2],
    "title": "Movements\n" + CLEAN,
    "title with a comma": "Movements, March\n\n" + saved(";"),
    "padded title": "Movements,,,\n,,,\n" + CLEAN,
    "export details": "Account,Main\nExported,2027-04-01\n\n" + CLEAN,
    "totals": CLEAN + 'Total,,"1,50",\n',
    "joined files": CLEAN.replace("008", "\ufeff" + HEADER + "008"),
}


@pytest.mark.parametrize("fields", [[], FIELDS], ids=["plain", "with fields"])
@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it_gives_the_same_records(append, stored, content, fields):
    append(content, *fields)
    assert stored() == ROWS


@pytest.mark.parametrize("name", ["MARCH.CSV", "march.Tsv"])
def test_the_files_name_chooses_the_format(append, stored, name):
    append(saved("\t"), name=name)
    assert stored() == ROWS


def test_where_a_read_ends_does_not_change_the_rows(append, stored, monkeypatch):
    monkeypatch.setattr("logd.cli.source._BLOCK", 1)
    append("Movements\r\n\r\n" + saved(";"))
    assert stored() == ROWS


def test_columns_are_found_in_any_case_and_keep_their_spelling(append, log, topic):
    content = "ID,Account Name, At\n7,ana ,9 Mar 2027\n7 ,ben,9 Mar 2027\n"
    append(content, "--key-field", "account_name", "--time-field", " AT ", "--id-field", "id", "--tz", "Europe/Madrid")
    [record] = log.read(topic)
    assert record.json() == {"ID": "7", "Account Name": "ana ", "At": "9 Mar 2027"}
    assert (record.key, record.time) == (b"ana", datetime(2027, 3, 8, 23, tzinfo=UTC))


def test_what_is_left_out_is_said_and_totals_can_be_stored_after_all(append, stored):
    content = "Fees\n\nname,fee\nTotal,1\nana,2\nTotal,3\n"
    message = append(content)
    assert "column names from line 3" in message and "Left out line 6" in message and "--from-line 6" in message
    append(content, "--from-line", 6)
    assert [row["fee"] for row in stored()] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("content", "cause", "options", "rows"),
    [
        ("a,a\n1,2\n", 'two columns named "a"', "--header-line 1 --columns a,b", [{"a": "1", "b": "2"}]),
        (",b\n1,2\n", "column 1, which has no name", "--header-line 1 --columns a,b", [{"a": "1", "b": "2"}]),
        ("1,x\n", "should name the columns", "--columns a,b", [{"a": "1", "b": "x"}]),
        ("a,2027\nx,1\n", "should name the columns", "--header-line 1", [{"a": "x", "2027": "1"}]),
        ("a;b,c\nx;y,z\n", "more than one way", "--separator ;", [{"a": "x", "b,c": "y,z"}]),
        ("fee\n1,50\n", "has 2 cells for 1 column", "--separator tab", [{"fee": "1,50"}]),
        ("x,,y\na,b,c\n1,2,3\n", "so may line 2", "--header-line 2", [{"a": "1", "b": "2", "c": "3"}]),
        ("Fees\n\nfee\n1\n", "so may line 3", "--header-line 3", [{"fee": "1"}]),
        ("a,b\n,kg\nx,1\ny,2\n", "like units", "--from-line 3", [{"a": "x", "b": "1"}, {"a": "y", "b": "2"}]),
        ("año,b\n1,2\n".encode("cp1252"), "not utf-8 text", "--encoding cp1252", [{"año": "1", "b": "2"}]),
    ],
)
def test_an_unclear_table_stores_nothing_and_names_the_option_that_settles_it(
    append, stored, content, cause, options, rows
):
    message = append(content, code=1)
    assert cause in message and stored() == []
    assert all(option in message for option in options.split()[::2])
    append(content, *options.split())
    assert stored() == rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,acount\n1,a\n", 'has no column "account". Did you mean "acount"?'),
        ("Account,ACCOUNT\na,b\n", 'has both "Account" and "ACCOUNT"'),
        ('account,"note\na,b\n', "opens a quote that is never closed"),
    ],
)
def test_a_bad_header_cannot_be_skipped_and_keeps_the_line_to_go_on_from(append, content, cause):
    message = append(content, "--key-field", "account", "--from-line", 2, code=1)
    assert f"Line 1 of march.csv {cause}" in message and message.endswith("correct it and add --from-line 2.\n")


GOOD = '3,eva,"two\nlines",2027-03-11'
BAD_ROWS = {
    "has 3 cells for 4 columns": b'3,eva,"two\nlines"',
    "has 5 cells for 4 columns": b"3,eva,1,50,2027-03-11",
    "between quotes": b"3,eva,1,50,",
    'has nothing in column "account"': b'3, ,"two\nlines",2027-03-11',
    "is ambiguous": b'3,eva,"two\nlines",03/04/2027',
    "is not utf-8 text": b'3,eva,"two\ncaf\xe9\nlines",2027-03-11',
    "has text after a closing quote": b'3,"Big" Eva,1,2027-03-11',
    "--max-record-size": b'3,eva,"' + b"long\n" * 50_000 + b'",2027-03-11',
}
UNENDING_ROWS = {
    "opens a quote that is never closed.": b'3,eva,"open,2027-03-11',
    "not properly closed by line 7": b'3,eva,"open,2027-03-11\n5,"ben",1,2027-03-11',
    "or a row that is too long": b'3,eva,"' + (b"x" * 99 + b"\n") * 20_000,
    "is too long": b'3,eva,"two\n' + b"x" * 2_000_000,
}


def around(row):
    return b"Movements\n" + CLEAN.encode() + row + b"\n4,ben,1,2027-03-12\n"


@pytest.mark.parametrize("cause", BAD_ROWS | UNENDING_ROWS)
def test_correcting_a_bad_row_as_advised_stores_each_row_once(append, stored, cause):
    message = append(around((BAD_ROWS | UNENDING_ROWS)[cause]), *FIELDS[:4], code=1)
    assert "Line 6 of march.csv" in message and cause in message
    assert "Stored 2 records, from lines 1 to 5." in message and stored() == ROWS
    assert ("skip it" in message) == (cause in BAD_ROWS)
    append(around(GOOD.encode()), *FIELDS[:4], *re.search(r"correct it and add (\S+) (\d+)", message).groups())
    assert [row["id"] for row in stored()] == ["007", "008", "3", "4"]


@pytest.mark.parametrize("cause", BAD_ROWS)
def test_skipping_a_bad_row_as_advised_stores_each_other_row_once(append, stored, cause):
    message = append(around(BAD_ROWS[cause]), *FIELDS[:4], code=1)
    append(around(BAD_ROWS[cause]), *FIELDS[:4], *re.search(r"skip it with (\S+) (\d+)", message).groups())
    assert [row["id"] for row in stored()] == ["007", "008", "4"]


def test_a_row_that_looks_like_totals_is_not_lost_to_a_bad_row_after_it(append, stored):
    message = append('a,b\nx,1\nTotal,2\n"y"y,3\n', code=1)
    append("a,b\nx,1\nTotal,2\ny,3\n", "--from-line", re.findall(r"--from-line (\d+)", message)[-1])
    assert [row["b"] for row in stored()] == ["1", "2", "3"]


def test_a_second_table_with_its_columns_in_another_order_is_not_misread(append, stored):
    content = "a,b\n1,2\nb,a\n4,3\n"
    assert "Add --header-line 3." in append(content, code=1)
    append(content, "--header-line", 3, "--from-line", 3)
    assert stored() == [{"a": "1", "b": "2"}, {"a": "3", "b": "4"}]


def test_going_on_from_within_a_cell_is_refused(append, stored):
    assert "within the row that begins on line 3" in append(CLEAN, "--from-line", 4, code=1)
    assert stored() == []


def test_a_cell_may_be_as_large_as_a_record(append, stored):
    append("a,b\n1," + "x" * 190_000)
    assert stored() == [{"a": "1", "b": "x" * 190_000}]


@pytest.mark.parametrize("content", ["", "\n\n", HEADER])
def test_a_table_with_no_rows_appends_nothing(append, content):
    assert "Appended 0 records" in append(content)


@pytest.mark.parametrize("name", ["march.xlsx", "march.csv"])
def test_a_workbook_is_explained(append, stored, name):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    assert "Save the sheet as CSV" in append(workbook.getvalue(), name=name, code=1)
    assert stored() == []


def test_a_table_on_standard_input_needs_its_format_and_says_so(topic):
    assert "add --format csv" in run("append", topic, "--key-field", "account", input=CLEAN, code=1).stderr
    assert "--format csv" in run("append", topic, input=CLEAN).stderr
    assert "CSV" not in run("append", topic, "--format", "lines", input=CLEAN).stderr
    assert "CSV" not in run("append", topic, input='{"a": 1, "b": 2}\n' * 3).stderr


def test_a_slow_pipes_rows_are_stored_at_once_and_a_signal_within_a_cell_says_where_to_go_on(
    append, stored, start, topic
):
    process = start("append", topic, "--format", "csv", stdin=PIPE, bufsize=0)
    process.stdin.write(CLEAN.encode() + b'3,eva,"two\n')
    until(lambda: stored() == ROWS)
    process.send_signal(signal.SIGINT)
    process.wait(60)
    assert "To go on, add --from-line 5." in finish(process, 1)[1]


@pytest.mark.parametrize(
    ("text", "cause", "stored"),
    [
        ("account,,\nana,Madrid,vip\nben,Rome,late\n", "--header-line 1 or --header-line 2", 0),
        ("account,amount\nana,12\nTotal,12\nExported today\n", "Line 3 of standard input looks like totals", 1),
    ],
)
def test_a_row_that_may_be_data_or_not_is_asked_about(log, topic, text, cause, stored):
    assert cause in run("append", topic, "--format", "csv", input=text, code=1).stderr
    assert log.topic(topic).records == stored


def test_one_file_cannot_have_two_orders_of_day_and_month(topic):
    text = "n,at\n1,15/04/2027\n2,04/16/2027\n"
    failure = run("append", topic, "--format", "csv", "--time-field", "at", input=text, code=1).stderr
    assert "Line 3" in failure and "order mdy, and an earlier date in the order dmy" in failure
