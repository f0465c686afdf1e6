"""What counts towards a group's limits, and what each policy does at them."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import trio

import logd
from tests.admission.filling import add, drain, limited, room, stored
from tests.jobs.hands import GROUP, TOPIC, Hand
from tests.processes import until
from tests.relay import Relay

both_kinds = pytest.mark.parametrize("work", [False, True], ids=["stream", "work"])


@both_kinds
def test_a_group_with_no_members_takes_exactly_its_limit_and_then_what_it_drains(virtual, client, work):
    limited(client, work=work, max_backlog=5)
    assert room(client) == 5
    with pytest.raises(logd.Overloaded, match=f'"{GROUP}" has a backlog of 5 records and a limit of 5'):
        client.append(TOPIC, 99)
    assert stored(client) == [0, 1, 2, 3, 4]
    client.append("another", 0)
    drain(virtual, client, 2)
    virtual.restart()
    assert room(client) == 2


@both_kinds
def test_a_limit_can_be_set_later_and_goes_with_its_group(client, work):
    limited(client, work=work)
    add(client, range(3))
    client.set_group(GROUP, max_backlog=5)
    assert room(client) == 2
    client.set_group(GROUP, max_backlog=None)
    assert room(client, 3) == 3
    client.set_group(GROUP, max_backlog=1)
    client.delete_group(GROUP)
    assert room(client, 3) == 3


@both_kinds
def test_a_producer_stores_the_first_records_that_fit_and_no_later_one(client, work):
    limited(client, partitions=4, work=work, max_backlog=777)
    with pytest.raises(logd.Overloaded, match="777 records stored"), client.producer(TOPIC) as out:
        for number in range(5000):
            out.send(number, key=number)
    assert out.stored == 777
    assert sorted(stored(client)) == list(range(777))


def test_a_retry_of_the_append_that_filled_the_group_is_recognised(virtual, client):
    limited(client, max_backlog=1)
    with Relay(virtual.port) as relay, logd.connect(relay.url) as remote:
        relay.lose_replies["Append"] = 1
        assert remote.append(TOPIC, 0, id="first").offset == 0
    assert client.append(TOPIC, 0, id="first").duplicate
    assert room(client) == 0


async def test_appends_that_share_a_request_are_refused_one_by_one(virtual, client):
    limited(client, partitions=4, work=True, max_backlog=3, where="key=ours*")
    outcomes = {}

    async def append(name, **options):
        try:
            outcomes[name] = await log.append(TOPIC, name, **options)
        except logd.Overloaded:
            outcomes[name] = None

    async with logd.connect_async(virtual.url) as log, trio.open_nursery() as nursery:
        for number in range(10):
            nursery.start_soon(lambda n=number: append(f"due {n}", key=f"ours{n}"))
            nursery.start_soon(lambda n=number: append(f"delayed {n}", key=f"ours{n}", delay="1h"))
            nursery.start_soon(lambda n=number: append(f"other {n}", key=f"theirs{n}"))
    kept = {name: (each.partition, each.offset) for name, each in outcomes.items() if each}
    assert sorted(name.split()[0] for name in kept) == ["delayed"] * 10 + ["due"] * 3 + ["other"] * 10
    assert kept == {each.text(): (each.partition, each.offset) for each in client.read(TOPIC)}


@both_kinds
def test_records_that_where_passes_over_are_neither_counted_nor_refused(virtual, client, work):
    limited(client, work=work, max_backlog=3, max_age="1m", where="key=ours")
    add(client, range(50), key="theirs")
    virtual.now += 120_000
    assert room(client, 2, key="ours") == 2
    virtual.restart()
    assert room(client, key="ours") == 1
    assert room(client, 5, key="theirs") == 5


def test_delayed_jobs_count_once_they_are_due(virtual, client):
    limited(client, work=True, max_backlog=3)
    add(client, range(50), delay="1h")
    virtual.restart()
    assert room(client, 2) == 2
    virtual.now += 3_600_000
    assert room(client) == 0


@both_kinds
def test_a_newcomer_is_held_only_to_what_it_adds_to_its_lowest_backlog(virtual, client, work):
    client.create_topic(TOPIC, partitions=1)
    add(client, range(100))
    virtual.age(days=30)
    limited(client, work=work, max_backlog=5, max_age="1m")
    virtual.restart()
    virtual.age(days=1)
    assert room(client) == 5
    drain(virtual, client, 50)
    assert room(client) == 5
    virtual.restart("stop")
    assert room(client) == 0
    drain(virtual, client, 60)
    assert room(client) == 5
    assert client.group(GROUP).pressure.counted == 5


@both_kinds
def test_a_backward_seek_does_not_count_and_forgives_nothing_else(virtual, client, work):
    limited(client, work=work, max_backlog=5, max_age="1m")
    add(client, range(5))
    drain(virtual, client, 5)
    virtual.now += 3_600_000
    add(client, range(5, 7))
    client.seek(GROUP, "start")
    virtual.restart()
    assert room(client) == 3


@both_kinds
def test_neither_a_replay_nor_what_builds_up_behind_it_counts(virtual, client, work):
    limited(client, work=work, max_backlog=5)
    add(client, range(5))
    drain(virtual, client, 5)
    client.replay(GROUP, 0)
    add(client, range(100, 120))
    virtual.restart()
    add(client, range(120, 140))
    drain(virtual, client, 6)
    assert client.group(GROUP).replay is None
    assert room(client) == 5


@both_kinds
def test_a_record_that_has_waited_too_long_holds_appends_back_until_it_is_done(virtual, client, work):
    limited(client, work=work, max_age="5m")
    client.append(TOPIC, 0)
    virtual.now += 300_000
    client.append(TOPIC, 1)
    virtual.now += 1
    virtual.restart()
    with pytest.raises(logd.Overloaded, match="more than 5m"):
        client.append(TOPIC, 2)
    drain(virtual, client, 1)
    client.append(TOPIC, 2)


def test_a_job_that_waits_for_its_retry_has_no_age(virtual, client):
    limited(client, work=True, max_age="1m", backoff="1h")
    client.append(TOPIC, 0)
    hand = Hand(virtual)
    hand.fail(*hand.take())
    virtual.now += 600_000
    assert room(client, 1) == 1


@both_kinds
def test_retry_after_is_the_time_that_the_group_takes_to_make_room(virtual, client, work):
    limited(client, work=work, max_backlog=30)
    add(client, range(30))
    drain(virtual, client, 20)
    virtual.now += 60_000
    client.set_group(GROUP, max_backlog=7)
    with pytest.raises(logd.Overloaded) as refusal:
        client.append(TOPIC, 0)
    assert refusal.value.retry_after == pytest.approx(4 * 60 / 20)


@both_kinds
def test_a_waiting_append_goes_on_when_there_is_room_and_holds_up_none_that_fits(virtual, client, work):
    limited(client, work=work, max_backlog=1, when_full="wait", where="key=ours")
    client.append(TOPIC, 0, key="ours")
    with Relay(virtual.port) as relay, logd.connect(relay.url) as remote, ThreadPoolExecutor() as pool:
        waiting = pool.submit(remote.append, TOPIC, 2, key="ours")
        until(lambda: relay.passed["Append"] > 2)
        remote.append(TOPIC, 1, key="theirs")
        assert not waiting.done()
        drain(virtual, client, 1)
        assert waiting.result().offset == 2


def test_waiting_ends_in_overloaded_after_few_tries(virtual, client):
    limited(client, max_backlog=2, when_full="wait")
    with Relay(virtual.port) as relay, logd.connect(relay.url) as remote:
        remote._core.session.timeout = 0.5
        with pytest.raises(logd.Overloaded, match="2 records stored"):
            add(remote, range(5))
        with pytest.raises(logd.Overloaded):
            remote.append(TOPIC, 9)
        assert relay.passed["Append"] < 25
    assert stored(client) == [0, 1]


def test_closing_a_client_ends_its_waiting_appends(virtual, client):
    limited(client, max_backlog=1, when_full="wait")
    client.append(TOPIC, 0)
    with Relay(virtual.port) as relay, ThreadPoolExecutor() as pool:
        with logd.connect(relay.url, timeout="1h") as remote:
            waiting = pool.submit(remote.append, TOPIC, 1)
            until(lambda: relay.passed["Append"] > 1)
        assert isinstance(waiting.exception(30), logd.Overloaded)


def test_a_waiting_producer_stores_everything_in_order_and_never_passes_the_limit(virtual, client):
    limited(client, max_backlog=100, when_full="wait")
    with logd.connect(virtual.url) as other, ThreadPoolExecutor() as pool:
        sending = pool.submit(add, other, range(500))
        for _ in range(5):
            assert until(lambda: (lag := client.group(GROUP).lag) >= 100 and lag) == 100
            drain(virtual, client, 100)
        sending.result()
    assert stored(client) == list(range(500))


def shed(client, group=GROUP):
    return [letter.json() for letter in client.dead_letters(group)]


def test_shedding_takes_the_oldest_low_jobs_and_then_rejects(virtual, client):
    limited(client, work=True, max_backlog=4, when_full="shed")
    add(client, [100])
    add(client, [101, 102, 103], priority="low")
    client.append(TOPIC, 104, priority="high")
    assert shed(client) == [101]
    assert "shed" in client.dead_letters(GROUP)[0].error
    assert room(client) == 2
    virtual.restart()
    assert shed(client) == [101, 102, 103]
    assert Hand(virtual, 10).take() == [104, 100, 0, 1]


def test_a_running_job_is_not_shed(virtual, client):
    limited(client, work=True, max_backlog=1, when_full="shed")
    add(client, [100], priority="low")
    hand = Hand(virtual)
    assert hand.take() == [100]
    assert (room(client), shed(client)) == (0, [])


def test_a_large_bundle_sheds_exactly_what_it_needs(client):
    limited(client, work=True, max_backlog=1000, when_full="shed")
    add(client, range(1000), priority="low")
    add(client, range(700))
    assert shed(client) == list(range(700))


@pytest.mark.parametrize("other", [{}, {"work": True, "when_full": "shed", "where": "key=urgent"}])
def test_nothing_is_shed_for_an_append_that_another_group_rejects(client, other):
    limited(client, work=True, max_backlog=3, when_full="shed")
    limited(client, "other", max_backlog=1 if other else 3, **other)
    add(client, [100, 101], priority="low")
    add(client, [102], key="urgent")
    assert (room(client, key="urgent"), shed(client)) == (0, [])


def test_age_sheds_only_overdue_low_jobs_and_only_if_that_is_enough(virtual, client):
    limited(client, work=True, max_age="1m", when_full="shed")
    add(client, [100], priority="low")
    virtual.now += 40_000
    add(client, [101], priority="low")
    virtual.now += 40_000
    assert (room(client, 1), shed(client)) == (1, [100])
    virtual.now += 120_000
    assert (room(client, 1), shed(client)) == (0, [100])
