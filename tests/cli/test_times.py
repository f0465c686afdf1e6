import json
from datetime import datetime

import pytest

from tests.cli.running import run


def append(topic, spellings, options="", code=0):
    lines = "\n".join(json.dumps({"at": each}) for each in spellings)
    return run("append", topic, "--key", "k", "--time-field", "at", *options.split(), input=lines, code=code).stderr


@pytest.mark.parametrize(
    ("options", "instant", "spellings"),
    [
        ("", "2027-03-09T00:00Z", ["9 Mar 2027", "2027/03/09", "2027.3.9", " 09-MAR-2027 ", "March 9th, 2027"]),
        ("", "2027-09-09T00:00Z", ["Thursday, 9 September 2027", "9 Sept. 2027", "09/09/2027"]),
        ("", "2027-03-13T00:00Z", ["13/03/2027", "13.03.2027"]),
        ("", "2027-03-13T00:00Z", ["3/13/2027"]),
        ("", "2027-03-09T18:30Z", ["2027-03-09 18:30", "Mar 9, 2027 at 6:30 pm", "20270309T183000Z"]),
        ("", "2027-03-09T00:05Z", ["2027/03/09 12:05 AM", "2027-03-09 0:05", "2027-03-09t00:05:00,000z"]),
        ("--tz Asia/Tokyo", "2027-03-09T18:30Z", ["Tue, 09 Mar 2027 18:30:00 GMT", "2027-03-09 19:30:00 +0100"]),
        ("--tz Europe/Madrid", "2027-07-09T16:30Z", ["9 July 2027 18:30", "2027-07-09T18:30:00"]),
        ("--date-order dmy", "2027-04-03T00:00Z", ["03/04/2027", "3.4.27", "3-Apr-27", "2027-04-03", "Apr 3 2027"]),
        ("--date-order mdy", "2027-03-04T13:00Z", ["03/04/2027 13:00", "3/4/27 1:00 PM"]),
        ("--date-order ymd", "2027-03-04T00:00Z", ["27/03/04", 20270304]),
        ("--time-unit excel --tz Europe/Madrid", "2027-03-09T17:30Z", [46455.77083, "46455,7708333"]),
    ],
)
def test_a_time_as_people_spell_it_gives_the_same_instant(log, topic, options, instant, spellings):
    append(topic, spellings, options)
    assert [record.time for record in log.read(topic)] == [datetime.fromisoformat(instant)] * len(spellings)


@pytest.mark.parametrize(
    ("spelling", "options", "cause"),
    [
        ("03/04/2027", "", "--date-order dmy for 3 April 2027 or --date-order mdy for 4 March 2027"),
        ("09-Mar-27", "", "is ambiguous"),
        ("04/13/2027", "--date-order dmy", "is not in the order dmy"),
        (46455, "", "--time-unit excel"),
        (20270309, "", "--date-order ymd"),
        (1803891600000, "--time-unit s", "Check --time-unit"),
        ("2027-10-31 02:30", "--tz Europe/Madrid", "when the clocks change"),
        *[
            (each, "", "is not a date or time")
            for each in (
                *("2027-03-09 18.30", "2027-03-09+01:00", "2027-03-09 18:30 CET", "2027-03-09 18:30 PM", "2027-02-30"),
                *("March 2027", "9 Mar", "18:30", ""),
            )
        ],
    ],
)
def test_a_time_is_never_guessed(log, topic, spelling, options, cause):
    message = append(topic, [spelling], options, code=1)
    assert 'Line 1 of standard input has a bad time in "at"' in message and cause in message
    assert list(log.read(topic)) == []
