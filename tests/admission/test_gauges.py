"""What a group measures, and how that is put into words."""

import pytest

from logd.cli.pressure import pressure_lines
from tests.admission.filling import add, drain, limited
from tests.jobs.hands import GROUP, TOPIC, Hand


def serve(hand, count, seconds):
    while count:
        hand.take(confirm=False)
        done = [hand.jobs.pop(value)[0] for value in list(hand.jobs)[:count]]
        hand.report(done=done, seconds=[seconds] * len(done))
        count -= len(done)


def test_120_in_and_90_out_leave_300_after_ten_minutes_and_need_a_third_more(virtual, client):
    limited(client, work=True, max_backlog=660)
    hand = Hand(virtual, 3)
    for half_minute in range(20):
        add(client, range(60 * half_minute, 60 * half_minute + 60))
        serve(hand, 45, seconds=2)
        virtual.now += 30_000
        client.group(GROUP)
    assert pressure_lines(client.group(GROUP)) == [
        "senders is falling behind: 120/min in, 90/min out; full in 12 min; needs 4 workers, has 3",
        "backlog: 300 jobs; the oldest has waited 2 min",
        "limit: a backlog of 660, then reject",
        "a job takes: 2 s (p50), 2 s (p99)",
        "to keep up: a third more capacity",
    ]


def test_a_stream_group_is_measured_while_nobody_asks_and_forgets_an_old_burst(virtual, client):
    limited(client)
    add(client, range(1000))
    for _ in range(3):
        virtual.now += 60_000
        virtual.run_for(1.1)
        add(client, range(50))
        drain(virtual, client, 150)
    virtual.now += 60_000
    info = client.group(GROUP)
    assert info.pressure.oldest_seconds == 240
    assert pressure_lines(info)[0].startswith("senders is catching up: 50/min in, 150/min out; drained in 7 min")


def test_a_seek_is_neither_arrival_nor_service(virtual, client):
    limited(client)
    add(client, range(100))
    client.seek(GROUP, "end")
    virtual.now += 60_000
    assert pressure_lines(client.group(GROUP))[0] == "senders is up to date: 0/min in, 0/min out"


def test_shed_and_delayed_jobs_are_not_service(virtual, client):
    limited(client, work=True, max_backlog=10, when_full="shed")
    add(client, range(60), priority="low")
    add(client, range(60), delay="1h")
    virtual.now += 60_000
    assert pressure_lines(client.group(GROUP))[0] == "senders is full: 60/min in, 0/min out; no worker is running"


def test_a_group_with_workers_to_spare_is_judged_by_how_long_its_jobs_take(virtual, client):
    limited(client, work=True)
    hand = Hand(virtual, 10)
    add(client, range(100))
    serve(hand, 90, seconds=1)
    serve(hand, 10, seconds=11)
    virtual.now += 100_000
    pressure = client.group(GROUP).pressure
    assert (pressure.p50_seconds, pressure.p99_seconds, pressure.workers_needed, pressure.workers) == (1, 11, 2, 10)


def test_a_stalled_group_reaches_its_age_when_its_oldest_record_does(virtual, client):
    limited(client, max_age="5m")
    client.append(TOPIC, 0)
    virtual.now += 60_000
    assert client.group(GROUP).pressure.full_seconds == pytest.approx(240)
