import os
import signal
from datetime import UTC, datetime

import pytest

from tests.cli.running import fill, finish, objects, run
from tests.processes import until


@pytest.mark.parametrize(
    ("options", "printed"),
    [("", "01234"), ("--from -2", "34"), ("--partition 0 --from 1 --until 3", "12"), ("--max 1", "0")],
)
def test_read_prints_the_range_and_moves_no_group(log, topic, options, printed):
    fill(log, topic, 5)
    assert run("read", topic, *options.split()).stdout.split() == list(printed)
    assert log.topic(topic).groups == []


def test_read_says_which_instants_its_times_came_to(log, topic):
    for hour in 22, 23:
        log.append(topic, str(hour), time=datetime(2027, 2, 28, hour, tzinfo=UTC))
    result = run("read", topic, "--from", "2027-03-01", "--tz", "Europe/Madrid")
    assert result.stdout == "23\n" and "from 2027-02-28T23:00:00Z" in result.stderr


def test_json_prints_the_envelope(log, topic):
    stored = log.append(topic, b"\xff", key="ana", headers={"a": "b"}, time=datetime(2027, 3, 1, tzinfo=UTC))
    place = {"topic": topic, "partition": stored.partition, "offset": 0, "time": "2027-03-01T00:00:00Z"}
    assert objects("read", topic) == [place | {"key": "ana", "value_base64": "/w==", "headers": {"a": "b"}}]


def test_piped_output_is_byte_exact(log, topic):
    log.append(topic, b"\x1b[31m\xff\r")
    assert run("read", topic).stdout_bytes == b"\x1b[31m\xff\r\n"


def test_consume_goes_on_where_max_stopped_it(log, topic, group):
    fill(log, topic, 5)
    assert "would get 5 records" in run("consume", topic, "--group", group, "--dry-run").stderr
    assert run("consume", topic, "--group", group, "--max", 2).stdout == "0\n1\n"
    assert run("consume", topic, "--group", group).stdout == "2\n3\n4\n"


@pytest.mark.parametrize("command", ["consume {topic} --group {group}", "replay --group {group} --from 0 --print"])
def test_a_programs_records_are_not_taken_without_consent(log, topic, group, command):
    fill(log, topic, 2)
    log.consumer(topic, group=group).close()
    arguments = command.format(topic=topic, group=group).split()
    refusal = run(*arguments, code=1)
    assert refusal.stdout == "" and "will miss" in refusal.stderr and "--yes" in refusal.stderr
    assert run(*arguments, "--yes").stdout == "0\n1\n"


def test_a_closed_pipe_is_quiet_and_what_was_not_written_comes_again(log, start, topic, group):
    fill(log, topic, 3)
    reader, writer = os.pipe()
    os.close(reader)
    assert finish(start("read", topic, stdout=writer))[1] == ""
    assert "Error" not in finish(start("consume", topic, "--group", group, stdout=writer))[1]
    os.close(writer)
    assert log.group(group).lag == 3


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_fails_consume_and_stores_no_offset(log, start, topic, group):
    fill(log, topic, 3)
    with open("/dev/full", "wb") as full:
        message = finish(start("consume", topic, "--group", group, stdout=full), 1)[1]
    assert message.endswith("Cannot write to standard output: No space left on device.\n")
    assert log.group(group).lag == 3


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_follower_prints_at_once_and_ends_cleanly(log, start, topic, group, how):
    fill(log, topic, 1)
    process = start("consume", topic, "--group", group, "--follow")
    assert process.stdout.readline() == b"0\n"
    log.append(topic, "later")
    assert process.stdout.readline() == b"later\n"
    process.send_signal(how)
    finish(process)
    assert (log.group(group).lag, log.group(group).members) == (0, [])


def test_an_interrupted_consume_neither_loses_nor_repeats(log, start, topic, group):
    lines = fill(log, topic, 20_000, size=100)
    process = start("consume", topic, "--group", group, bufsize=0)
    first = process.stdout.read(10)
    process.terminate()
    first += finish(process, 1)[0]
    assert (first + run("consume", topic, "--group", group).stdout_bytes).splitlines() == lines


def test_consume_ends_even_if_nobody_reads_its_output(log, start, topic, group):
    fill(log, topic, 20_000, size=100)
    process = start("consume", topic, "--group", group, bufsize=0)
    first = process.stdout.read(10)
    until(lambda: process.terminate() or process.poll() is not None)
    written = (first + process.stdout.read()).count(b"\n")
    assert log.group(group).partitions[0].offset <= written < 20_000
