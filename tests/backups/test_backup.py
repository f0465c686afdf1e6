import shutil
import stat
from pathlib import Path

import pytest

import logd
from segments.copies.scan import PIECE
from segments.disk import Disk
from tests.backups.folders import contents, fill, flip, lost, numbers, restored, roll_back, verify
from tests.cli.running import objects, run


def test_records_offsets_jobs_dead_letters_tokens_and_settings_come_back(client):
    fill(client, 0, 5)
    client.set_topic("t", retention="400d")
    with client.consumer("t", group="readers", limit=2) as records:
        list(records)

    def handler(job):
        if job.offset == 1:
            raise logd.Reject("no such number")

    client.work("t", group="workers", handler=handler, follow=False)
    fill(client, 5, 6)
    secret = client.create_token("operator", "admin").secret
    with logd.connect(token=secret) as operator:
        operator.backup("backup")
        fill(operator, 6, 7)
        settings = operator.topics()[0].settings
    with restored() as log:
        assert numbers(log) == list(range(6)) and log.topics()[0].settings == settings
        with log.consumer("t", group="readers", follow=False) as records:
            assert [each.offset for each in records] == [2, 3, 4, 5]
        done = []
        log.work("t", group="workers", handler=done.append, follow=False)
        assert [each.offset for each in done] == [5]
        assert ["no such number" in each.error for each in log.dead_letters("workers")] == [True]
        assert [each.name for each in log.tokens()] == ["operator"]
    modes = {stat.S_IMODE(each.stat().st_mode) for each in (Path("backup"), *Path("backup").rglob("*"))}
    assert modes == {0o600, 0o700}


def test_only_new_bytes_travel_also_after_a_restart_or_a_restore(client, virtual):
    fill(client, 0, 3, size=PIECE - 1000)
    first = client.backup("backup")
    assert first.copied == first.size > 2 * PIECE
    virtual.restart()
    assert client.backup("backup").copied == 0
    roll_back(virtual)
    virtual.start()
    with logd.connect() as log:
        fill(log, 3, 4)
        assert 100 < log.backup("backup").copied < 300
    with restored() as log:
        assert numbers(log) == [0, 1, 2, 3]


def test_a_file_that_goes_during_the_copy_makes_it_capture_again(client, monkeypatch):
    monkeypatch.setattr("logd.client.backups._ASKED", 1)
    fill(client, 0, 2, "doomed", size=PIECE)
    fill(client, 0, 2)

    def meanwhile(done, total):
        if done == PIECE:
            with logd.connect() as other:
                other.delete_topic("doomed")
                fill(other, 2, 3)

    client.backup("backup", progress=meanwhile)
    assert len(list(Path("backup/partitions").iterdir())) == 1
    with restored() as log:
        assert [each.name for each in log.topics()] == ["t"] and numbers(log) == [0, 1, 2]


def test_a_second_backup_to_the_same_folder_is_refused_and_an_interrupted_one_harms_nothing(client):
    fill(client, 0, 2)
    client.backup("backup")
    fill(client, 2, 4, size=PIECE)

    def meanwhile(done, total):
        with logd.connect() as other, pytest.raises(logd.Error, match="Another backup"):
            other.backup("backup")
        if done > PIECE:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.backup("backup", progress=meanwhile)
    with restored() as log:
        assert numbers(log) == [0, 1]
    client.backup("backup")
    with restored() as log:
        assert numbers(log) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["notes.txt", "partitions/theirs.log", "lock"])
def test_a_folder_that_holds_something_else_is_left_alone(name):
    (path := Path("mine", name)).parent.mkdir(parents=True)
    path.write_text("precious")
    assert "no part of a backup" in run("backup", "mine", code=1).stderr
    assert contents("mine") == {name: b"precious"}


def test_an_empty_broker_does_not_wipe_the_backup_of_another(client):
    fill(client, 0, 1)
    client.backup("backup")
    with logd.connect("file:other") as other, pytest.raises(logd.Conflict, match="another log"):
        other.backup("backup")
    with restored() as log:
        assert numbers(log) == [0]


@pytest.mark.parametrize("how", ["restore", "cp"])
def test_a_log_that_was_put_back_and_has_diverged_does_not_mix_with_its_later_backup(client, virtual, how):
    fill(client, 0, 1)
    client.backup("older")
    virtual.stop()
    shutil.copytree(virtual.data, "copy")
    virtual.start()
    fill(client, 1, 2)
    client.backup("backup")
    roll_back(virtual, "older")
    if how == "cp":
        shutil.rmtree(virtual.data)
        shutil.copytree("copy", virtual.data)
    virtual.start()
    with logd.connect() as log:
        fill(log, 7, 9)
        with pytest.raises(logd.Conflict, match="has changes that this log does not"):
            log.backup("backup")
    with restored() as log:
        assert numbers(log) == [0, 1]


def test_damage_on_the_brokers_disk_is_reported_and_the_rest_is_backed_up(client, virtual):
    fill(client, 0, 3)
    virtual.restart("stop")
    flip(virtual.data, "partitions/*.log", b"<1>")
    for _ in range(2):  # for as long as the backup lacks them
        assert lost(objects("backup", "backup", code=1)[0]) == [("t", 1, 2)]
    with restored() as log:
        assert numbers(log, start=2) == [2]
        with pytest.raises(logd.RecordsGone, match="offsets 1 to 1"):
            numbers(log)


def test_a_damaged_backup_is_not_restored_until_repaired_and_the_next_backup_heals_it(client):
    fill(client, 0, 3)
    client.backup("backup")
    flip("backup", "partitions/*.log", b"<1>")
    assert "Lost offsets 1 to 1" in run("restore", "backup", "--data", "restored", code=1).stderr
    assert lost(verify("backup", "--repair", "--yes")) == [("t", 1, 2)]
    run("restore", "backup", "--data", "restored")
    client.backup("backup")
    assert not verify("backup")["damage"] and not list(Path("backup").glob("damaged-*"))
    with restored() as log:
        assert numbers(log) == [0, 1, 2]


def test_a_backup_within_a_data_folder_is_refused(client, virtual):
    with pytest.raises(logd.Error, match="within the data folder"):
        client.backup(virtual.data / "backups" / "nightly")
    assert not (virtual.data / "backups").exists()


def test_restore_overwrites_nothing_and_wants_a_backup(client, virtual):
    client.backup("backup")
    virtual.stop()
    before = contents(virtual.data)
    assert "never overwrites" in run("restore", "backup", "--data", virtual.data, code=1).stderr
    assert "is not a backup" in run("restore", virtual.data, "--data", "new", code=1).stderr
    assert "no folder" in run("restore", "bakcup", "--data", "new", code=1).stderr
    assert "within the backup" in run("restore", "backup", "--data", "backup/new", code=1).stderr
    assert contents(virtual.data) == before and not Path("new").exists()


def test_the_old_members_hold_no_partition_or_job(client, virtual):
    fill(client, 0, 2)
    with client.consumer("t", group="readers") as records:
        next(iter(records))
        client.backup("backup")
    roll_back(virtual)
    virtual.start()  # its clock stands still, so a member that it waited for would never time out
    with logd.connect() as log, log.consumer("t", group="readers", follow=False) as records:
        assert [each.offset for each in records] == [0, 1]


async def test_the_async_client_backs_up_too(client):
    fill(client, 0, 2)
    async with logd.connect_async() as log:
        assert (await log.backup("backup")).copied == verify("backup")["size"] > 0


def test_a_full_disk_is_one_sentence(client, monkeypatch):
    class Full(Disk):
        def write(self, name, position, data):
            if name.endswith(".log"):
                raise OSError(28, "No space left on device")
            super().write(name, position, data)

    fill(client, 0, 1)
    monkeypatch.setattr("logd.client.backups.Disk", Full)
    assert "No space left on device" in run("backup", "backup", code=1).stderr
    assert "never finished" in run("restore", "backup", "--data", "new", code=1).stderr


def test_the_next_backup_keeps_no_trace_of_an_erased_key(client, virtual):
    client.create_topic("t", partitions=1, retention="1d")
    client.append("t", b"expired secret", key="ana-secret")
    virtual.age(hours=20)
    client.append("t", b"<0>")
    client.append("t", b"kept secret", key="ana-secret")
    client.backup("backup")
    virtual.age(hours=5)
    client.erase("t", key="ana-secret")
    assert any(b"secret" in each for each in contents("backup").values())
    client.backup("backup")
    assert not any(b"secret" in each for each in contents("backup").values())
    with restored() as log:
        assert numbers(log) == [0]
