import sqlite3
from contextlib import closing

import pytest

import logd
from tests.backups.folders import fill, roll_back


def restore_and_reuse_offsets(virtual):
    roll_back(virtual)
    with logd.connect(f"file:{virtual.data}") as log:
        fill(log, 10, 13)
    virtual.start()


@pytest.mark.parametrize("group", [None, "readers"])
def test_a_reader_whose_offsets_were_given_to_other_records_is_told(client, virtual, group):
    fill(client, 0, 1)
    client.backup("backup")
    fill(client, 1, 3)
    with client.consumer("t", group=group) if group else client.read("t", follow=True) as reader:
        records = iter(reader)
        assert [next(records).offset for _ in range(3)] == [0, 1, 2]
        restore_and_reuse_offsets(virtual)
        with pytest.raises(logd.Conflict, match="fetched offsets 1 to 2"):
            next(records)


def test_a_reader_that_was_not_ahead_reads_on(client, virtual):
    fill(client, 0, 1)
    client.backup("backup")
    with client.read("t", follow=True) as reader:
        records = iter(reader)
        next(records)
        restore_and_reuse_offsets(virtual)
        fill(client, 13, 14)
        assert [next(records).offset for _ in range(4)] == [1, 2, 3, 4]
        fill(client, 14, 15)
        assert next(records).offset == 5


def test_a_database_that_is_ahead_is_told(client, virtual):
    def consume():
        with closing(sqlite3.connect("db")) as db, client.consumer("t", group="g", database=db, follow=False) as found:
            return [each.offset for each in found]

    fill(client, 0, 1)
    consume()
    client.backup("backup")
    fill(client, 1, 3)
    assert consume() == [1, 2]
    restore_and_reuse_offsets(virtual)
    with pytest.raises(logd.Conflict, match="older backup"):
        consume()
