import pytest

import logd
from tests.cli.running import Terminal, objects, run, values


def bury(log, topic, group, keys, error="no number"):
    def reject(job):
        raise logd.Reject(error)

    log.create_topic(topic, partitions=1)
    with log.producer(topic) as producer:
        for number, key in enumerate(keys):
            producer.send(str(number), key=key)
    log.work(topic, group=group, handler=reject, follow=False)


def test_a_dead_letter_is_an_envelope_that_append_reads_back(log, topic, group):
    bury(log, topic, group, [b"\xff"])
    [letter], [record] = objects("dead", "list", "-g", group), objects("read", topic)
    assert letter.pop("died").endswith("Z")
    assert letter == record | {"attempts": 1, "error": "no number"}
    lines = run("dead", "list", "-g", group, "--json").stdout
    run("append", f"{topic}-copy", "--format", "envelope", input=lines)
    assert values(log, f"{topic}-copy") == [b"0"]


def test_a_long_list_is_printed_whole_a_page_at_a_time(log, topic, group, monkeypatch):
    bury(log, topic, group, [None] * 100)
    pages, fetch = [], logd.Client.dead_letters
    monkeypatch.setattr(logd.Client, "dead_letters", lambda *a, **k: pages.append(fetch(*a, **k)) or pages[-1])
    heading, *places = [line.split()[0] for line in run("dead", "list", "-g", group).stdout.splitlines()]
    assert heading == "PLACE" and sorted(places) == sorted(f"0:{offset}" for offset in range(100))
    assert max(map(len, pages)) < 100
    assert len(objects("dead", "list", "-g", group, "--max", 20)) == 20


def test_a_key_or_an_error_is_one_harmless_line(log, topic, group):
    bury(log, topic, group, ["\x1b[2J\n"], error="one\ntwo\x07")
    _, row = run("dead", "list", "-g", group).stdout.splitlines()
    assert row.isprintable() and r"\u001b[2J\n" in row and row.endswith(r"one\ntwo\u0007")
    assert "last error: one\\ntwo\\u0007\n" in run("group", "show", group).stdout


@pytest.mark.parametrize(("choice", "left"), [("0:1", [0, 2]), ("--key ana", [1]), ("--all", [])])
@pytest.mark.parametrize(("verb", "ended"), [("retry", "retried"), ("drop", "dropped")])
def test_only_the_chosen_end_and_only_with_consent(log, topic, group, verb, ended, choice, left):
    bury(log, topic, group, ["ana", "ben", "ana"])
    arguments, count = ("dead", verb, "-g", group, *choice.split()), 3 - len(left)
    assert len(objects("dead", "list", "-g", group, *choice.split())) == count
    refusal = run(*arguments, code=1).stderr
    assert refusal.count("no number") == count and "--yes" in refusal
    assert objects(*arguments, "--dry-run", "--yes") == [{"group": group, "dry_run": True, ended: count}]
    assert len(log.dead_letters(group)) == 3
    assert objects(*arguments, "--yes") == [{"group": group, "dry_run": False, ended: count}]
    assert sorted(each.offset for each in log.dead_letters(group)) == left
    assert log.group(group).jobs.waiting == (count if verb == "retry" else 0)


def test_a_yes_does_not_cover_what_died_after_the_preview(log, start, topic, group):
    bury(log, topic, group, ["ana"])
    terminal = Terminal(start, "dead", "drop", "-g", group, "--all")
    terminal.expect(b"Go ahead?")
    bury(log, topic, group, ["ben"])
    terminal.type(b"y\n")
    assert terminal.finish()[0] == 1 and len(log.dead_letters(group)) == 2


def test_a_place_with_no_dead_letter_changes_nothing(log, topic, group):
    bury(log, topic, group, ["ana"])
    assert "no dead letter at 0:7" in run("dead", "drop", "-g", group, "0:0", "0:7", "--yes", code=1).stderr
    assert "no such dead letters" in run("dead", "drop", "-g", group, "--key", "ben").stderr
    assert len(log.dead_letters(group)) == 1
