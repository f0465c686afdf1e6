"""Several processes on one folder, whose host comes and goes."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

import pytest

import logd
from logd.broker.shared import SharedDisk
from logd.client import commands
from segments.disk import holder_of
from tests.event_loops import under_each_loop
from tests.numbered import Follower, consume, fill, numbers
from tests.processes import BrokerProcess, until


@pytest.mark.parametrize(
    "end",
    [lambda host: host.do("log.close()"), lambda host: host.exit(), lambda host: host.kill()],
    ids=["close", "exit", "kill"],
)
def test_producers_and_consumers_carry_on_with_no_loss_and_no_repeat(program, folder, end):
    host, done = program(), threading.Event()

    def produce():
        with log.producer("t") as out:
            for number in takewhile(lambda _: not done.is_set(), range(1_000_000)):
                out.send(number)
                if number % 20 == 0:
                    out.flush()
        return out.stored

    with logd.connect() as log, logd.connect() as other, ThreadPoolExecutor() as pool:
        log.create_topic("t", partitions=1)
        with Follower(other.consumer("t", group="g")) as member:
            producing = pool.submit(produce)
            try:
                member.wait_for(100)
                assert holder_of(folder).process == host.pid
                end(host)
                until(lambda: holder_of(folder).process == os.getpid())
                member.wait_for(len(member.records) + 100)
            finally:
                done.set()
            stored = producing.result()
            assert member.wait_for(stored) == list(range(stored))


def test_processes_that_start_together_and_keep_reconnecting_store_everything_once(program):
    writers = [program("") for _ in range(3)]
    for writer in writers:
        writer.begin("""
            for number in range(12):
                with logd.connect() as log:
                    log.append("t", number, key=os.getpid())
                    log.create_group(f"g{os.getpid()}", topic="t")
                    log.delete_group(f"g{os.getpid()}")  # which a client may not repeat on a guess
        """)
    for writer in writers:
        writer.answer()
        writer.exit()
    with logd.connect() as log:
        assert [numbers(log.read("t", key=writer.pid)) for writer in writers] == [list(range(12))] * 3


def test_a_request_that_may_not_be_repeated_survives_a_clean_handover(program):
    host = program()
    with logd.connect() as log, logd.connect() as mover:
        fill(log, "t", range(3))
        log.create_group("g", topic="t")
        flow = commands.seek(mover._core.session, "g", "end")
        with mover._driver.lock:
            mover._driver.result(next(flow))  # the greeting, after which the host is taken to be there
            host.do("log.close()")
            mover._driver.drive(flow)
        assert log.group("g").lag == 0


def test_a_process_hosts_until_its_last_client_closes(folder, program):
    first, second = logd.connect(), logd.connect()
    other = program()
    first.close()
    other.do("log.append('t', 1)")
    assert holder_of(folder).process == os.getpid()
    second.close()
    other.do("log.append('t', 2)")
    assert holder_of(folder).process == other.pid


def test_members_that_died_with_the_host_are_not_waited_for(program):
    joining = "log = logd.connect(); records = log.consumer('t', group='g')"
    host = program(f"{joining}; log.append('t', 1)")
    other = program(joining)
    other.process.send_signal(signal.SIGSTOP)  # so that it sees nothing of the host's end
    os.waitpid(other.pid, os.WUNTRACED)
    host.kill()
    with logd.connect() as log:
        assert [member.id.partition("-")[0] for member in log.group("g").members] == [str(other.pid)]
        other.process.kill()
        other.process.wait()
    with logd.connect() as log:
        assert log.group("g").members == []
        assert consume(log, "t", "g") == [1]


def test_a_suspended_host_is_named_and_serves_again_when_resumed(program):
    host = program()
    with logd.connect() as log:
        log.append("t", 1, key="ana")
        host.process.send_signal(signal.SIGSTOP)
        os.waitpid(host.pid, os.WUNTRACED)
        for attempt in lambda: logd.connect(timeout=0.1), lambda: log.append("t", 2, key="ana", id=2, timeout=0.1):
            with pytest.raises(logd.Unavailable, match=rf"\(process {host.pid}\), which .* suspended"):
                attempt()
        host.process.send_signal(signal.SIGCONT)
        log.append("t", 2, key="ana", id=2)
        assert numbers(log.read("t")) == [1, 2]


def test_logd_serve_shares_its_folder_and_is_taken_over_from(tmp_path, folder):
    broker = BrokerProcess(tmp_path).start()
    try:
        with logd.connect() as log:
            log.append("t", 1, key="ana")
            with logd.connect(broker.url) as remote:
                assert numbers(remote.read("t")) == [1]
            assert broker.stop() == 0
            log.append("t", 2, key="ana")
            assert numbers(log.read("t")) == [1, 2]
    finally:
        broker.kill()


@under_each_loop
async def test_an_async_client_takes_over_and_lets_go(loop, program, folder):
    host = program()
    async with logd.connect_async() as log:
        await log.append("t", 1, key="ana")
        host.kill()
        await log.append("t", 2, key="ana")
        assert [record.json() async for record in log.read("t")] == [1, 2]
        assert holder_of(folder).process == os.getpid()
    assert not (folder / "socket").exists()


@under_each_loop
async def test_the_event_loop_runs_while_the_folder_opens_and_closes(loop, monkeypatch, caplog):
    """Each sync of the folder waits for a turn of the loop, so a loop that waited for them would never end."""
    turn, closed, sync = threading.Event(), False, SharedDisk.sync_folder

    def sync_after_a_turn(*arguments):
        turn.clear()
        assert turn.wait(10)
        sync(*arguments)

    async def use():
        nonlocal closed
        try:
            async with logd.connect_async() as log:
                await log.append("t", 1)
        finally:
            closed = True

    async def take_turns():
        while not closed:
            await loop.in_thread(int)
            turn.set()

    monkeypatch.setattr(SharedDisk, "sync_folder", sync_after_a_turn)
    await loop.gather(use(), take_turns())
    assert not caplog.records
