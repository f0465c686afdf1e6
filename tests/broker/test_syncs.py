"""Nothing is told to anyone until it is on disk."""

import errno
import os
import threading
from contextlib import ExitStack, contextmanager

import pytest

import logd
from segments.disk import Disk
from tests.numbered import numbers
from tests.virtual import PATIENCE, virtual_broker
from tests.wire import Wire, batch, values_in

SIZES = pytest.mark.parametrize("size", [10, 500_000], ids=["small", "large"])


class WatchedDisk(Disk):
    def __init__(self, root):
        super().__init__(root)
        self.syncs = 0
        self.syncing = threading.Event()
        self._allowed = threading.Event()
        self._allowed.set()

    @contextmanager
    def stalled(self):
        self.syncing.clear()
        self._allowed.clear()
        try:
            yield
        finally:
            self._allowed.set()

    def sync(self, name):
        self.syncs += 1
        self.syncing.set()
        self._allowed.wait(PATIENCE)
        super().sync(name)


@pytest.fixture
def watched(tmp_path):
    with virtual_broker(tmp_path, WatchedDisk) as broker:
        with Wire(broker.port) as wire:
            wire.ask("CreateTopic", topic="movements", partitions=1)
        yield broker


@SIZES
def test_a_record_is_not_acknowledged_read_or_counted_before_its_sync(watched, size):
    with Wire(watched.port) as writer, Wire(watched.port) as waiting, Wire(watched.port) as late:
        cursors = waiting.cursors("movements")
        fetch = waiting.send("Fetch", wait_ms=60_000, cursors=cursors, size=1)
        with watched.disk.stalled():
            append = writer.send_append("movements", [0, 0, batch(bytes(size))])
            assert watched.disk.syncing.wait(PATIENCE)
            late.send("Fetch", cursors=cursors, size=1)
            late.send("DescribeTopics")
            assert [each.silent_for(0.05) for each in (late, waiting, writer)] == [True] * 3
        assert writer.result(append) == [[0, {}]]
        assert values_in(waiting.result(fetch)) == [bytes(size)]


def test_a_retry_is_not_acknowledged_before_the_sync_of_the_first_try(watched):
    part = [0, 0, batch(bytes(500_000))]
    with Wire(watched.port) as first, Wire(watched.port) as second:
        with watched.disk.stalled():
            first.send_append("movements", part)
            assert watched.disk.syncing.wait(PATIENCE)
            retry = second.send_append("movements", [0, 0, batch(b"the sequence is what counts")])
            assert second.silent_for(0.1)
        assert second.result(retry) == [[0, {}]]


def test_a_change_of_settings_is_not_acknowledged_before_its_sync(watched):
    with Wire(watched.port) as wire:
        with watched.disk.stalled():
            id = wire.send("CreateGroup", group="g", topics=["movements"])
            assert watched.disk.syncing.wait(PATIENCE)
            assert wire.silent_for(0.1)
        assert wire.result(id)["name"] == "g"


def test_appends_that_queue_up_behind_a_sync_share_the_next(watched):
    with ExitStack() as stack:
        wires = [stack.enter_context(Wire(watched.port)) for _ in range(40)]
        before = watched.disk.syncs
        with watched.disk.stalled():
            ids = [wire.send_append("movements", [0, 0, batch(b"x")], producer=n) for n, wire in enumerate(wires)]
        offsets = [wire.result(id)[0][0] for wire, id in zip(wires, ids, strict=True)]
    assert sorted(offsets) == list(range(40))
    assert watched.disk.syncs - before <= 5


class FaultyDisk(Disk):
    """Its next sync fails once, in the system call, so that `Disk` handles the failure as it would a real one."""

    failing = False

    def sync(self, name):
        failing, self.failing = self.failing, False
        with pytest.MonkeyPatch.context() as patch:
            if failing:
                patch.setattr("os.fdatasync", _fail, raising=False)
                patch.setattr("fcntl.fcntl", _fail)
            super().sync(name)


def _fail(*_):
    raise OSError(errno.EIO, os.strerror(errno.EIO))


@SIZES
def test_after_a_failed_sync_nothing_is_acknowledged_until_recovery(tmp_path, size):
    with virtual_broker(tmp_path, FaultyDisk) as broker, logd.connect(broker.url) as log:
        log.create_topic("movements", partitions=1)
        log.append("movements", 0)
        part = [0, 0, batch(b"1".rjust(size))]
        with Wire(broker.port) as wire:
            broker.disk.failing = True
            wire.send_append("movements", part)
            assert wire.reply() is None
        failure = broker.ended.exception(PATIENCE)
        assert pytest.RaisesGroup(pytest.RaisesExc(match="failed a sync"), flatten_subgroups=True).matches(failure)
        broker.start()
        with Wire(broker.port) as wire:
            assert wire.append("movements", part) == [[1, {}]]
        assert numbers(log.read("movements")) == [0, 1]
