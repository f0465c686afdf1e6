import shlex
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

import logd
from logd.cli.group_facts import describe, show_group_json
from logd.protocol.results import GroupSettings
from tests.cli.running import fill, objects, run, without_gauges


@pytest.fixture
def worked(log, topic, group):
    """A work group with two finished jobs, a dead letter, a waiting job and a delayed one."""

    def handle(job):
        if job.offset == 2:
            raise logd.Reject("no number")

    fill(log, topic, 3)
    log.work(topic, group=group, handler=handle, follow=False)
    log.append(topic, "waiting")
    log.append(topic, "delayed", delay="1h")


def fail_on(log, topic, group, bad):
    """Returns the values that came before it."""
    seen = []
    with pytest.raises(ValueError), log.consumer(topic, group=group, follow=False) as records:
        for record in records:
            if record.value == bad:
                raise ValueError("bad\x1b amount")
            seen.append(record.value)
    return seen


def test_a_group_has_the_settings_that_it_was_given_until_they_are_removed(log, topic, group):
    log.create_topic(topic)
    settings = "--attempts 3 --backoff 1s --timeout 2m --where key=a* --where key=b* --max-backlog 9 --max-age 5m"
    run("group", "create", group, "--topic", topic, "--work", *settings.split(), "--when-full", "shed")
    assert log.group(group).settings == GroupSettings(True, 3, 1000, 120_000, ("key=a*", "key=b*"), 9, 300_000, "shed")
    assert "timeout: 2m\nwhere: key=a*, key=b*\nmax backlog: 9\n" in run("group", "show", group).stdout
    result = run("group", "set", group, "--where", "none", "--max-backlog", "none", "--max-age", "none")
    assert result.stderr == "where: key=a*, key=b* -> none\nmax backlog: 9 -> none\nmax age: 5m -> none\n"
    assert log.group(group).settings == GroupSettings(True, 3, 1000, 120_000, when_full="shed")
    assert log.group(group).topics == [topic]


@pytest.mark.parametrize(
    ("new", "asks"),
    [
        ("key=a* key=b* header.x=1", False),
        ("key=a*", False),
        ("key=* header.x=1", False),
        ("key=b* header.x=1", True),
        ("key=a* header.x=1 value.y=*", True),
    ],
)
def test_changing_where_asks_only_if_it_may_leave_records_out(log, topic, group, new, asks):
    log.create_topic(topic)
    log.create_group(group, topic=topic, where=["key=a*", "header.x=1"])
    run("group", "set", group, *(f"--where={each}" for each in new.split()), code=int(asks))
    assert (log.group(group).settings.where == tuple(new.split())) != asks


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("group delete {group}", "2 unfinished jobs and 1 dead letter"),
        ("topic delete {topic}", "2 unfinished jobs and 1 dead letter"),
        ("group set {group} --topic {topic}-other", "2 unfinished jobs and 1 dead letter"),
        ("group set {group} --where key=a", "never run the jobs that do not match"),
        ("group seek {group} --to end", "never run 2 jobs"),
        ("group seek {group} --to 0", "run 2 finished jobs again"),
        ("replay --group {group} --from 0", "run 2 finished jobs again"),
    ],
)
def test_what_drops_or_reruns_jobs_says_so_and_needs_consent(log, worked, topic, group, command, warning):
    log.create_topic(f"{topic}-other")
    arguments, before = command.format(topic=topic, group=group).split(), without_gauges(log.group(group))
    refusal = run(*arguments, code=1).stderr
    assert warning in refusal and "--yes" in refusal
    assert warning in run(*arguments, "--dry-run").stderr
    assert without_gauges(log.group(group)) == before
    run(*arguments, "--yes")
    assert before not in map(without_gauges, log.groups())


@pytest.mark.parametrize("command", ["consume {topic}", "consume {topic} --dry-run", "replay --from 0 --print"])
def test_printing_as_a_work_group_is_refused_before_anything_changes(log, worked, topic, group, command):
    before = without_gauges(log.group(group))
    result = run(*command.format(topic=topic).split(), "--group", group, "--yes", code=1)
    assert result.stderr.startswith("Error:") and f"logd work {topic} --group {group}" in result.stderr
    assert without_gauges(log.group(group)) == before


def test_a_work_group_shows_its_jobs_and_dead_letters(worked, topic, group):
    assert (
        "jobs: 1 waiting, 0 running, 0 to retry, 1 delayed\n"
        f"dead letters: 1. See: logd dead list --group {group}\nlast error: no number\n"
    ) in run("group", "show", group).stdout
    assert [group, "work", topic, "0", "2", "0", "1"] in map(str.split, run("group", "list").stdout.splitlines())
    assert objects("group", "show", group)[0]["jobs"]["dead"] == 1


@pytest.mark.parametrize(
    ("key", "text", "member"), [(b"ana", "ana", '"stuck_key":"ana"'), (b"\xff", r"\xff", '"stuck_key_base64":"/w=="')]
)
def test_a_stuck_key_is_named(log, worked, group, capfd, key, text, member):
    info = log.group(group)
    info = replace(info, jobs=replace(info.jobs, stuck_key=key))
    assert any(line.startswith(f'stuck key: "{text}"') for line in describe(info))
    show_group_json(info)
    assert member in capfd.readouterr().out


@pytest.mark.parametrize("replaying", [False, True])
def test_the_command_that_is_shown_for_a_poison_record_skips_only_it(log, topic, group, replaying):
    fill(log, topic, 4)
    if replaying:
        run("consume", topic, "--group", group)
        log.replay(group, 0)
    assert fail_on(log, topic, group, b"1") == [b"0"]
    *_, failure, see, skip = run("group", "show", group).stdout.splitlines()
    assert "0:1" in failure and failure.endswith(r"ValueError: bad\u001b amount")
    assert run(*shlex.split(see.partition(": logd ")[2])).stdout == "1\n"
    asked = run(*shlex.split(skip.partition(": logd ")[2]), "--yes").stderr
    assert "never receive 1 record" in asked and "replay" not in asked
    assert run("consume", topic, "--group", group, "--yes").stdout == "2\n3\n"


def test_no_seek_is_offered_that_would_skip_other_records(log, topic, group):
    fill(log, topic, 4)
    with pytest.raises(ValueError), log.consumer(topic, group=group, follow=False) as records:
        for _ in records.batches():
            raise ValueError("one of these")
    shown = run("group", "show", group).stdout
    assert "batch of 4 records" in shown and "single records" in shown and "logd group seek" not in shown
    info = log.group(group)
    behind = replace(info.partitions[0], poison=replace(info.partitions[0].poison, count=1, next=False))
    shown = "\n".join(describe(replace(info, partitions=[behind])))
    assert "records before it" in shown and "logd group seek" not in shown


def test_an_append_gives_its_jobs_a_priority_a_delay_and_an_expiry(log, topic, group):
    log.create_topic(topic, partitions=1)
    in_an_hour = (datetime.now(UTC) + timedelta(hours=1)).replace(tzinfo=None).isoformat()
    for value, options in {
        "expired": "--expires 1ms",
        "low": "--priority low",
        "plain": "",
        "high": "--priority high --expires 1h",
        "later": "--delay 1h",
        "due in Tokyo": f"--delay {in_an_hour} --tz Asia/Tokyo",
        "not due in UTC": f"--delay {in_an_hour}",
    }.items():
        run("append", topic, *options.split(), input=value)
    ran = []
    log.work(topic, group=group, handler=lambda job: ran.append(job.text()), follow=False)
    assert ran == ["high", "plain", "due in Tokyo", "low"]
    assert [each.text() for each in log.dead_letters(group)] == ["expired"]
    assert log.group(group).jobs.delayed == 2
