"""No job stays with a worker that does not have it."""

import pytest

from tests.jobs.hands import GROUP, TOPIC, Hand
from tests.numbered import fill


@pytest.fixture(autouse=True)
def senders(client):
    client.create_topic(TOPIC, partitions=1)
    client.create_group(GROUP, topic=TOPIC, work=True, backoff=0)


def test_a_job_is_taken_back_from_a_worker_that_says_it_has_only_others(virtual, client):
    fill(client, TOPIC, range(2))
    first, second = Hand(virtual, 2), Hand(virtual, 2)
    first.take()
    first.fail(0)
    assert first.take() == [0]
    client.seek(GROUP, 1)
    first.fail(0)  # its attempt is no longer known, so this report changes nothing
    client.seek(GROUP, "start")
    assert second.take() == []
    assert first.take(holding=[first.jobs[1][0]]) + second.take() == [0]


def test_a_late_request_from_an_earlier_turn_gets_no_job(virtual, client):
    hand = Hand(virtual)
    assert hand.take() == hand.take() == []
    fill(client, TOPIC, [0])
    hand.turn -= 1
    assert hand.ask_again() == {}
    assert hand.take() == [0]


def test_a_late_copy_of_a_report_returns_no_job_that_the_worker_has_got_again(virtual, client):
    fill(client, TOPIC, [0])
    first, second = Hand(virtual), Hand(virtual)
    first.take()
    first.report(returned=[first.jobs[0][0]], number=1)
    assert first.take() == [0]
    first.report(returned=[first.jobs[0][0]], number=1)
    assert second.take() == []
