"""`log.work`, in threads and in tasks, against a real broker."""

import signal
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from random import Random

import pytest

import logd
from tests.event_loops import under_each_loop
from tests.jobs.hands import work, working
from tests.numbered import fill
from tests.processes import until


def errors(log, group):
    return {each.json(): (each.attempts, each.error) for each in log.dead_letters(group)}


def test_every_job_runs_once_and_each_keys_in_order(log, topic, group):
    random, by_key, running = Random(0), defaultdict(list), set()
    with log.producer(topic) as out:
        for number in range(20_000):
            out.send(f"{number:600}", key=random.randrange(40) if number % 5 else None)

    def handler(job):
        assert job.key is None or job.key not in running
        running.add(job.key)
        by_key[job.key].append(job.json())
        running.discard(job.key)

    with working(log, topic, group, handler, concurrency=3):
        work(log, topic, group, handler, concurrency=2)
    assert sorted(number for each in by_key.values() for number in each) == list(range(20_000))
    assert all(each == sorted(each) for key, each in by_key.items() if key)
    assert work(log, topic, group) == []


def test_however_a_handler_fails_it_is_bounded_and_costs_no_other_job(log, topic, group, caplog):
    caplog.set_level("ERROR", "logd")  # xdist cannot carry a log that has a lone surrogate
    fill(log, topic, range(7))
    log.create_group(group, topic=topic, work=True, attempts=2, backoff=0, timeout="200ms")
    over = threading.Event()

    async def hidden():
        pass

    def handler(job):
        failures = [ValueError("bad \udc80"), logd.Retry(after="10ms"), logd.Reject("no such number"), SystemExit(3)]
        if job.json() < 4:
            raise failures[job.json()]
        return over.wait(30) if job.json() == 4 else hidden() if job.json() == 5 else None

    started = Counter()
    log.work(topic, group=group, handler=lambda job: (started.update([job.json()]), handler(job))[1], follow=False)
    over.set()
    assert started == {0: 2, 1: 2, 2: 1, 3: 2, 4: 2, 5: 2, 6: 1}
    found = errors(log, group)
    assert "something to await" in found.pop(5)[1]
    assert found == {
        0: (2, "ValueError: bad \\udc80"),
        1: (2, "The handler asked for a retry."),
        2: (1, "no such number"),
        3: (2, "SystemExit: 3"),
        4: (2, "It timed out after 200ms."),
    }


def test_a_handler_that_would_not_run_is_refused(log, topic, group):
    async def coroutine(job):
        pass

    for handler in coroutine, lambda job: (yield), "send":
        with pytest.raises(logd.Invalid):
            log.work(topic, group=group, handler=handler)


def test_jobs_taken_ahead_of_a_slow_one_go_to_another_worker_on_their_first_attempt(log, topic, group):
    fill(log, topic, range(3000))
    slow, over, attempts = threading.Event(), threading.Event(), Counter()

    def handler(job):
        attempts[job.json()] += job.attempt
        if job.json() == 2000:
            slow.set()
            over.wait(30)

    with working(log, topic, group, handler):
        assert slow.wait(30)
        with working(log, topic, group, handler):
            until(lambda: len(attempts) == 3000)
        over.set()
    assert set(attempts.values()) == {1}


def test_a_stuck_key_with_many_jobs_behind_it_stops_no_other(log, topic, group):
    log.create_topic(topic, partitions=1)
    with log.producer(topic) as out:
        for number in range(100_000):
            out.send(f"{number:100}", key="stuck")
        out.send(-1, key="free")
    freed = threading.Event()
    started = []

    def handler(job):
        started.append(job.json())
        if job.key == b"free":
            freed.set()
        elif not freed.is_set():
            raise logd.Retry(after="1h")

    with working(log, topic, group, handler):
        assert freed.wait(30)
    assert started == [0, -1]


def test_a_worker_waits_for_its_topic_and_is_told_of_its_deletion(log, topic, group):
    with pytest.raises(logd.NotFound):
        work(log, topic, group)
    timer = threading.Timer(0.05, log.append, [topic, 0])
    timer.start()
    with pytest.raises(logd.NotFound, match="was deleted"):
        log.work(topic, group=group, handler=lambda job: log.delete_topic(topic))
    assert log.group(group).members == []


def test_workers_carry_on_through_a_kill_of_the_broker(broker):
    with logd.connect(broker.url) as log:
        fill(log, "sms", range(2000), partitions=3)

        def handler(job):
            if job.json() == 1000:
                broker.crash_and_restart()

        assert sorted(work(log, "sms", "senders", handler, concurrency=4)) == list(range(2000))


WORKER = """
import logd, os, sys
def handler(job):
    print(job.json(), job.attempt, flush=True)
    {}
logd.connect(sys.argv[1]).work(sys.argv[2], group=sys.argv[3], handler=handler, concurrency=2, follow={})
"""


def spawn(body, follow, *arguments):
    command = [sys.executable, "-c", WORKER.format(body, follow), *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_on_sigterm_running_jobs_finish_and_no_other_starts(log, shared_broker, topic, group):
    fill(log, topic, range(6))
    with spawn("os.read(0, 1)", True, shared_broker.url, topic, group) as process:
        until(lambda: group in log.topic(topic).groups and log.group(group).jobs.running == 2)
        process.stdout.readline(), process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.2)
        assert (process.communicate("..", timeout=60)[0], process.returncode) == ("", 0)
    attempts = []
    assert work(log, topic, group, lambda job: attempts.append(job.attempt)) == [2, 3, 4, 5]
    assert attempts == [1] * 4


def test_a_job_that_crashes_its_process_ends_as_the_only_dead_letter(log, shared_broker, topic, group):
    fill(log, topic, range(300))
    log.create_group(group, topic=topic, work=True, attempts=3, backoff=0)
    for _ in range(8):
        with spawn("job.json() == 150 and os._exit(9)", False, shared_broker.url, topic, group) as process:
            process.communicate(timeout=30)
        if not process.returncode:
            break
    assert errors(log, group) == {150: (3, "Its worker died: its connection closed.")}
    assert log.group(group).lag == 0


@under_each_loop
async def test_async_handlers_run_side_by_side_and_are_cancelled_at_their_timeout(loop, shared_broker, topic, group):
    async with logd.connect_async(shared_broker.url) as log:
        for number in range(4):
            await log.append(topic, number)
        await log.create_group(group, topic=topic, work=True, attempts=1, timeout="300ms")
        together, cancelled = threading.Barrier(3), []

        async def handler(job):
            if job.json() < 3:
                await loop.in_thread(together.wait, 5)
                return
            try:
                await loop.forever()
            finally:
                cancelled.append(job.json())

        await log.work(topic, group=group, handler=handler, concurrency=4, follow=False)
        assert cancelled == [each.json() for each in await log.dead_letters(group)] == [3]


@under_each_loop
async def test_cancelling_async_work_hands_its_job_back_with_no_attempt_spent(loop, log, shared_broker, topic, group):
    fill(log, topic, range(2))
    async with logd.connect_async(shared_broker.url) as client, loop.cancellable() as cancel:

        async def handler(job):
            if job.json() == 1:
                cancel()
                await loop.forever()

        await client.work(topic, group=group, handler=handler)
    jobs = []
    work(log, topic, group, jobs.append)
    assert [(job.json(), job.attempt) for job in jobs] == [(1, 1)]


@pytest.mark.parametrize("busy", [False, True])
def test_closing_the_client_ends_its_worker_with_an_error(shared_broker, log, topic, group, busy):
    fill(log, topic, range(1))
    client, started, closed = logd.connect(shared_broker.url), threading.Event(), threading.Event()

    def close():
        started.wait(30)
        until(lambda: busy or not log.group(group).lag)
        client.close()
        closed.set()

    threading.Thread(target=close).start()
    with pytest.raises(logd.Error, match="closed"):
        client.work(topic, group=group, handler=lambda job: (started.set(), busy and closed.wait(30)))


def test_a_job_that_crashes_the_process_which_hosts_the_broker_is_bounded_too(tmp_path):
    url = f"file:{tmp_path / 'data'}"
    with logd.connect(url) as log:
        fill(log, "sms", range(50))
        log.create_group("senders", topic="sms", work=True, attempts=3, backoff=0)
    for _ in range(8):
        with spawn("job.json() == 25 and os._exit(9)", False, url, "sms", "senders") as process:
            process.communicate(timeout=30)
        if not process.returncode:
            break
    with logd.connect(url) as log:
        assert errors(log, "senders") == {25: (3, "Its worker died: its process ended.")}


@under_each_loop
async def test_a_job_that_blocks_the_loop_times_out_no_other(loop, log, shared_broker, topic, group):
    fill(log, topic, range(3))
    log.create_group(group, topic=topic, work=True, attempts=1, timeout="500ms")
    together = threading.Barrier(3)

    async def handler(job):
        await loop.in_thread(together.wait, 5)
        if job.json() == 0:
            threading.Event().wait(0.7)
        for _ in range(2):
            await loop.in_thread(together.wait, 5)

    async with logd.connect_async(shared_broker.url) as client:
        await client.work(topic, group=group, handler=handler, concurrency=3, follow=False)
    assert errors(log, group) == {}


def test_a_signal_that_lands_on_a_jobs_thread_stops_the_worker_too(log, shared_broker, topic, group):
    fill(log, topic, range(1))
    body = "import signal, threading, time; time.sleep(0.1); signal.pthread_kill(threading.get_ident(), 15)"
    with spawn(body, True, shared_broker.url, topic, group) as process:
        try:
            assert process.wait(60) == 0
        finally:
            process.kill()
