"""Which folder a file: URL names, and the folders that cannot be used."""

import fcntl
import os
import shutil
import stat

import pytest

import logd
from tests.numbered import numbers
from tests.processes import until


def test_every_spelling_of_a_folder_is_one_log(tmp_path, monkeypatch):
    folder = tmp_path / "my log"
    (tmp_path / "link").symlink_to(folder)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    urls = ["file:my log", f"file:{folder}/", folder.as_uri(), f"file://{folder}", "file:~/my log", "file:link"]
    with logd.connect(urls[0]) as log:
        for number, url in enumerate(urls):
            with logd.connect(url) as other:
                other.append("t", number, key="ana")
        assert numbers(log.read("t")) == list(range(len(urls)))
    assert sorted(os.listdir()) == ["link", "my log"]


def test_a_path_too_long_for_a_socket_is_shared_all_the_same(tmp_path, program):
    url = f"file:{tmp_path}/{'é' * 100}/{'x' * 200}"
    links = tmp_path / "tmp"
    links.mkdir()
    with logd.connect(url) as log:
        program(f"os.environ['TMPDIR'] = {str(links)!r}; logd.connect({url!r}).append('t', 1)").exit()
        assert numbers(log.read("t")) == [1]
    assert os.listdir(links) == []


def test_only_the_owner_can_reach_the_socket_whatever_the_umask(folder, program):
    folder.mkdir(0o755)
    program("os.umask(0); log = logd.connect()")
    assert stat.filemode((folder / "socket").stat().st_mode) == "srw-------"


def test_a_closed_folder_can_be_copied_and_opened(folder, tmp_path):
    with logd.connect() as log:
        log.append("t", 1)
    with logd.connect(f"file:{shutil.copytree(folder, tmp_path / 'copy')}") as log:
        assert numbers(log.read("t")) == [1]


def test_a_folder_of_other_files_is_refused_and_left_alone(folder):
    folder.mkdir()
    (folder / "notes.txt").touch()
    with pytest.raises(logd.Invalid, match=r"holds other files, such as 'notes.txt'"):
        logd.connect()
    assert os.listdir(folder) == ["notes.txt"]
    (folder / "notes.txt").rename(folder / ".gitkeep")
    logd.connect().close()


def test_a_file_in_the_folders_place_is_named(folder):
    folder.touch()
    with pytest.raises(logd.Error, match=f"Cannot use the data folder {folder}: Not a directory"):
        logd.connect()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write into another user's folder")
def test_root_does_not_lock_the_owner_out(folder):
    logd.connect().close()
    os.chown(folder / "lock", 54321, -1)
    with pytest.raises(logd.Invalid, match="belongs to user 54321"):
        logd.connect()


def test_damage_is_the_error_and_a_repair_needs_no_restart(folder, caplog):
    with logd.connect() as log:
        log.append("t", 1)
    good = (folder / "snapshot-0").read_bytes()
    for name in "snapshot-0", "snapshot-1":
        (folder / name).write_bytes(b"damage")
    with pytest.raises(logd.Error, match=r"^Both snapshots .* are damaged"):
        logd.connect()
    assert not caplog.records
    (folder / "snapshot-0").write_bytes(good)
    with logd.connect() as log:
        assert numbers(log.read("t")) == [1]


def test_a_failed_sync_is_the_error_and_the_next_call_recovers(monkeypatch, caplog):
    def fail(_):
        raise OSError(5, "Input/output error")

    with logd.connect() as log:
        log.append("t", 1, key="ana")
        with monkeypatch.context() as patch:
            patch.setattr(os, "fdatasync", fail, raising=False)
            patch.setattr(fcntl, "F_FULLFSYNC", -1, raising=False)
            with pytest.raises(logd.Unavailable, match=r"may or may not be stored.* The disk failed a sync"):
                log.append("t", 2, key="ana", id="two")
        assert "The disk failed a sync" in caplog.text
        log.append("t", 2, key="ana", id="two")
        assert numbers(log.read("t")) == [1, 2]


def test_a_folder_that_is_deleted_in_use_is_not_made_again(folder, caplog):
    with logd.connect() as log:
        folder.rename(folder.with_name("trash"))
        until(lambda: "deleted or moved" in caplog.text)
        for _ in range(2):
            with pytest.raises(logd.Unavailable, match="deleted or moved"):
                log.topics()
    assert not folder.exists()


def test_the_host_of_a_deleted_folder_leaves_a_new_one_in_its_place_alone(folder, program):
    old = program("log = logd.connect(); log.append('old', 1)")
    folder.rename(folder.with_name("trash"))
    with logd.connect() as log:
        log.append("new", 1)
        before = (folder / "snapshot-0").read_bytes()
        old.do("log.close()")
        assert (folder / "snapshot-0").read_bytes() == before
        assert (folder / "socket").exists()
