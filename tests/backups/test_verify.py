import re
from pathlib import Path

import pytest

import logd
from segments.disk import Disk
from segments.errors import Unusable
from tests.backups.folders import contents, fill, flip, lost, numbers, verify
from tests.cli.running import run
from tests.segments.folder import tear


def repair(virtual):
    """Verifying changes nothing. Repairing finds the same, and leaves a folder that verifies and starts."""
    before = contents(virtual.data)
    found = verify(virtual.data, code=1)
    verify(virtual.data, "--repair", "--dry-run", code=1)
    assert "add --yes" in run("verify", "--data", virtual.data, "--repair", code=1).stderr
    assert contents(virtual.data) == before
    repaired = verify(virtual.data, "--repair", "--yes")
    assert repaired["damage"] == found["damage"] and lost(verify(virtual.data)) == lost(found)
    virtual.start()
    return repaired


def set_aside(virtual):
    return b"".join(each.read_bytes() for each in virtual.data.glob("damaged-*"))


def test_a_folder_in_use_is_refused_and_a_crashed_one_is_sound(client, virtual):
    fill(client, 0, 3)
    assert "is in use" in run("verify", "--data", virtual.data, code=1).stderr
    virtual.crash()
    report = verify(virtual.data)
    assert report["size"] > 300 and not report["damage"]


def test_a_damaged_batch_is_set_aside_and_readers_are_still_told(client, virtual):
    fill(client, 0, 3)
    virtual.restart("stop")
    fill(client, 3, 4)
    virtual.crash()
    flip(virtual.data, "partitions/*.log", b"<1>")
    assert lost(repair(virtual)) == [("t", 1, 2)]
    assert b"=1>" in set_aside(virtual) and b"<2>" not in set_aside(virtual)
    fill(client, 4, 5)
    assert numbers(client, start=2) == [2, 3, 4]
    with pytest.raises(logd.RecordsGone, match="offsets 1 to 1"):
        numbers(client)


def test_the_offsets_of_a_missing_segment_are_not_given_out_again(client, virtual):
    fill(client, 0, 3)
    virtual.stop()
    next(virtual.data.glob("partitions/*.log")).unlink()
    assert lost(repair(virtual)) == [("t", 0, 3)]
    assert client.append("t", b"").offset == 3


@pytest.mark.parametrize(
    ("pattern", "at"),
    [("snapshot-0", 3), ("snapshot-1", 90), ("journal-1", 3), ("partitions/*.log", 3), ("partitions/*.index", 70)],
)
def test_other_damage_costs_no_records(client, virtual, pattern, at):
    fill(client, 0, 3, size=50_000)
    virtual.stop()
    flip(virtual.data, pattern, at)
    report = repair(virtual)
    assert [Path(each["file"]).match(pattern) for each in report["damage"]] == [True]
    assert numbers(client, start=1) == [1, 2]


@pytest.mark.parametrize(("written_out", "at", "gone"), [(True, b"<1>", []), (False, b"<1>", [1]), (False, None, [])])
def test_a_damaged_frame_before_a_good_one_costs_only_what_is_nowhere_else(client, virtual, written_out, at, gone):
    fill(client, 0, 1)
    client.create_group("workers", topic="t", work=True)
    fill(client, 1, 3)
    if written_out:
        virtual.run_for(1)
    virtual.crash()
    frame = (virtual.data / "journal-0").read_bytes().find(b"<1>") // 4096 * 4096
    flip(virtual.data, "journal-0", at or frame)
    with pytest.raises(Unusable, match="damaged"):
        virtual.start()
    report = repair(virtual)
    assert lost(report) == [("t", each, each + 1) for each in gone] and report["changes_lost"]
    assert b"<2>" in set_aside(virtual)
    done = []
    client.work("t", group="workers", handler=done.append, follow=False)
    assert sorted(each.offset for each in done) == [each for each in range(3) if each not in gone]
    assert len(list(client.dead_letters("workers"))) == len(gone)
    assert client.append("t", b"").offset == 3


def test_a_compacted_segment_is_kept_when_its_swap_is_lost_and_the_journal_runs_past_it(client, virtual):
    fill(client, 0, 2)
    client.set_topic("t", compact=True)
    client.append("t", b"<2>", key=b"k0")
    virtual.restart("stop")
    virtual.age(hours=1)
    client.append("t", b"<3>", key=b"k3")
    virtual.run_for(1)
    client.append("t", b"<4>", key=b"k4")
    virtual.crash()
    flip(virtual.data, "journal-0", b"\x94\x04\xd9\x20")
    assert lost(repair(virtual)) == [] and numbers(client) == [1, 2, 3, 4]


def test_a_wiped_frames_offsets_are_known_from_a_later_commit(client, virtual):
    fill(client, 0, 2)
    with client.consumer("t", group="readers", follow=False) as records:
        list(records)
    virtual.crash()
    journal = bytearray((path := virtual.data / "journal-0").read_bytes())
    frame = journal.find(b"<1>") // 4096 * 4096
    journal[frame : frame + 4096] = bytes(4096)
    path.write_bytes(journal)
    assert lost(repair(virtual)) == [("t", 1, 2)]
    assert client.append("t", b"").offset == 2


def test_records_of_a_topic_whose_creation_is_lost_are_kept_in_a_new_topic(client, virtual):
    fill(client, 0, 2, "forgotten")
    with client.consumer("forgotten", group="readers", follow=False) as records:
        list(records)
    virtual.crash()
    flip(virtual.data, "journal-0", b"forgotten")
    [name] = repair(virtual)["recovered"]
    assert numbers(client, name) == [0, 1] and [each.name for each in client.groups()] == ["readers"]


@pytest.mark.parametrize("removed", [True, False])
def test_the_records_outlive_both_snapshots(client, virtual, removed):
    fill(client, 0, 2)
    virtual.restart("stop")
    fill(client, 2, 3)
    virtual.crash()
    for name in "snapshot-0", "snapshot-1":
        (virtual.data / name).unlink() if removed else flip(virtual.data, name, 90)
    report = repair(virtual)
    assert report["state_lost"] and numbers(client, *report["recovered"]) == [0, 1, 2]
    nameless = [each for each in report["recovered"] if each.startswith("recovered-")]
    assert [each.topic for each in client.status().findings if each.kind == "recovered"] == nameless != []


def test_a_broker_that_needed_tokens_still_does_when_the_journal_has_lost_the_first(client, virtual):
    client.create_token("operator", "admin")
    virtual.crash()
    flip(virtual.data, "journal-0", b"operator")
    repair(virtual)
    with pytest.raises(logd.Denied):
        logd.connect(virtual.url).topics()


@pytest.mark.parametrize("pattern", ["journal-?", "snapshot-?", "partitions/*.log"])
def test_a_running_broker_outlives_the_deletion_of_its_files(client, virtual, pattern):
    fill(client, 0, 1, "other")
    virtual.run_for(1)
    for path in list(virtual.data.glob(pattern)):
        path.unlink()
    virtual.run_for(3)
    fill(client, 0, 1)
    virtual.restart("stop" if pattern.endswith("log") else "crash")
    assert numbers(client) == [0]


def test_dead_letters_tell_of_what_damage_has_destroyed(client, virtual):
    client.create_topic("t", partitions=1)
    client.create_group("workers", topic="t", work=True, attempts=1)
    fill(client, 0, 1)
    client.work("t", group="workers", handler=lambda job: 1 / 0, follow=False)
    virtual.stop()
    flip(virtual.data, "partitions/*.log", b"division")
    virtual.start()
    told = run("dead", "retry", "--group", "workers", "--all", "--yes").stderr
    assert "destroyed 1 dead letter" in told and "cannot run again" in told
    assert client.drop_dead("workers", all=True) == 1 and not client.dead_letters("workers")


def test_a_refused_restore_or_backup_leaves_nothing(client, virtual):
    fill(client, 0, 1)
    client.backup("backup")
    flip("backup", "partitions/*.log", b"<0>")
    run("restore", "backup", "--data", "restored", code=1)
    token = client.create_token("reader", "read").secret
    with logd.connect(virtual.url, token=token) as reader, pytest.raises(logd.Denied):
        reader.backup("denied")
    assert not Path("restored").exists() and not Path("denied").exists()


def test_a_torn_last_frame_is_no_damage(client, virtual):
    fill(client, 0, 2)
    virtual.crash()
    tear(Disk(virtual.data), (virtual.data / "journal-0").read_bytes().find(b"<1>"))
    assert ["torn" in each["what"] for each in verify(virtual.data)["damage"]] == [True]


def test_the_pages_examples_print_what_it_shows(client, virtual, pytestconfig):
    page = (pytestconfig.rootpath / "docs/backups.md").read_text()
    fill(client, 0, 3, "movements")
    for number, block in enumerate(re.findall(r"```console\n(.*?)```", page, re.S)):
        if number == 2:
            flip("restored", "partitions/*.log", b"<1>")
        for command, shown in re.findall(r"^\$ logd (.*)\n((?:[^$].*\n)*)", block, re.M):
            printed = run(*command.split(), code=int("Error: " in shown)).output
            assert re.fullmatch(re.escape(shown).replace("…", ".+"), printed), printed
    assert number == 2
