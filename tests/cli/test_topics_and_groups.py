import pytest

from tests.cli.running import fill, objects, run, without_gauges


def test_a_topic_has_the_settings_that_it_was_given(topic):
    settings = "--partitions 2 --retention 1d --retention-size 1GB --segment-size 1MB --max-record-size 2KiB"
    run("topic", "create", topic, *settings.split(), "--id-window", 5)
    [shown] = objects("topic", "show", topic)
    assert list(shown["settings"].values()) == [2, 86_400_000, 10**9, 10**6, 2048, 5, False, 86_400_000]
    assert shown in objects("topic", "list")
    assert "retention: 1d\n" in run("topic", "show", topic).stdout
    assert "exists already" in run("topic", "create", topic).stderr
    assert "logd topic set" in run("topic", "create", topic, "--partitions", 3, code=1).stderr


def test_a_change_that_loses_nothing_is_shown_and_not_asked_about(log, topic):
    log.create_topic(topic, retention="1d")
    result = run("topic", "set", topic, "--retention", "forever", "--max-record-size", "2MiB")
    assert result.stderr == "retention: 1d -> forever\nmax record size: 1 MiB -> 2 MiB\n"
    assert log.topic(topic).settings.retention_ms is None


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("topic delete {topic}", "deleted, with 3 records"),
        ("topic set {topic} --retention 35d", "more than 35d ago will be deleted"),
        ("topic set {topic} --retention-size 1GB", "Past 1 GB"),
        ("topic set {topic} --partitions 2", "Keys will move"),
        ("group delete {group}", "deleted with its offsets"),
        ("group set {group} --topic {topic}-other", "will lose its offsets"),
        ("group seek {group} --to end", "will never receive 3 records"),
        ("group seek {group} --topic {topic} --partition 0 --to 1", "will never receive 1 record"),
    ],
)
def test_what_deletes_or_skips_says_so_and_needs_consent(log, topic, group, command, warning):
    fill(log, topic, 3)
    log.create_topic(f"{topic}-other", partitions=1)
    log.create_group(group, topic=topic)
    arguments, before = command.format(topic=topic, group=group).split(), everything(log)
    refusal = run(*arguments, input="y\n", code=1).stderr
    assert warning in refusal and "--yes" in refusal
    assert warning in run(*arguments, "--dry-run", "--yes").stderr
    assert everything(log) == before
    assert len(objects(*arguments, "--yes")) == 1
    assert everything(log) != before


def test_a_group_starts_where_it_is_told_and_seeks_back_without_asking(log, topic, group):
    fill(log, topic, 3)
    run("group", "create", group, "--topic", topic, "--from", "end")
    assert objects("group", "show", group)[0]["lag"] == 0
    run("group", "seek", group, "--to", -2)
    assert [group, "stream", topic, "0", "2", "0", "-"] in map(str.split, run("group", "list").stdout.splitlines())
    assert run("consume", topic, "--group", group).stdout == "1\n2\n"


def everything(log):
    return log.topics(), [without_gauges(each) for each in log.groups() if not each.jobs]
