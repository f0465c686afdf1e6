from datetime import UTC, datetime

import pytest

from logd.dashboard import reading
from logd.dashboard.bookmarks import mark
from logd.protocol.operations import Cursor
from tests.http.web import answer


def fill(log, topic, count, **options):
    with log.producer(topic) as out:
        for number in range(count):
            out.send(number, key=f"k{number % 10}", **options)


def waiting(virtual, **query):
    request = virtual.web.begin("GET", "/topics/movements/records", **query)
    virtual.await_a_waiting_call()
    return request


def test_pages_give_each_record_once_and_each_partition_in_order(web, log, topic):
    fill(log, topic, 100)
    pages = web.pages(topic, max=7)
    places = [(each["partition"], each["offset"]) for page in pages for each in page.json["records"]]
    assert [len(page.values) for page in pages] == [7] * 14 + [2]
    assert sorted(places, key=lambda place: place[0]) == sorted((r.partition, r.offset) for r in log.read(topic))


def test_the_last_bookmark_goes_on_with_new_records_and_new_partitions(web, log, topic):
    log.create_topic(topic, partitions=1)
    log.append(topic, "old")
    after = web.get(topic, from_="end").json["next"]
    log.set_topic(topic, partitions=2)
    for partition in 0, 1:
        web.post(topic, f"in {partition}", partition=partition)
    assert web.get(topic, from_="end", after=after).values == ["in 0", "in 1"]


def test_positions_keys_and_zones_select_as_on_the_command_line(web, log, topic):
    log.create_topic(topic, partitions=1)
    for hour in 22, 23, 21, 23:
        log.append(topic, hour, key=f"k{hour}", time=datetime(2027, 2, 28, hour, tzinfo=UTC))
    march = web.pages(topic, from_="2027-03-01", until="2027-04-01", tz="Europe/Madrid", max=1)
    assert [value for page in march for value in page.values] == ["23", "23"]
    assert web.get(topic, from_=1, until=3, partition=0).values == ["23", "21"]
    assert web.get(topic, from_=-2).values == ["21", "23"]
    assert web.get(topic, key="k21").values == ["21"]


def test_until_end_stays_where_the_end_was_for_the_first_page(web, log, topic):
    fill(log, topic, 3)
    after = web.get(topic, until="end", max=2).json["next"]
    fill(log, topic, 3)
    assert len(web.get(topic, until="end", after=after).values) == 1


def test_a_search_and_a_page_are_bounded_and_can_go_on(virtual, client, monkeypatch):
    monkeypatch.setattr(reading, "MAX_SEARCH", 50_000)
    monkeypatch.setattr(reading, "PAGE_SIZE", 25_000)
    client.create_topic("movements", partitions=1)
    for key in ["other"] * 12 + ["ana"]:
        client.append("movements", "x" * 10_000, key=key)
    assert [len(page.values) for page in virtual.web.pages("movements", key="ana")] == [0, 0, 1]
    assert [len(page.values) for page in virtual.web.pages("movements")] == [3, 3, 3, 3, 1]


def test_a_wait_ends_with_the_first_record_that_matches_or_else_on_time(virtual, client):
    client.create_topic("movements")
    request = waiting(virtual, wait="20s", key="ana")
    client.append("movements", "other", key="bruno")
    virtual.run_for(2)
    client.append("movements", "hers", key="ana")
    assert answer(request).values == ["hers"]
    request = waiting(virtual, wait="2s", from_="end")
    virtual.run_for(2.5)
    assert answer(request).values == []


def test_records_that_retention_took_are_410_with_a_way_past_them(virtual, client):
    client.create_topic("movements", partitions=1, retention="1d")
    fill(client, "movements", 3)
    after = virtual.web.get("movements", max=1).json["next"]
    virtual.age(days=3)
    client.append("movements", "new")
    gone = virtual.web.get("movements", after=after)
    assert (gone.status, gone.json["error"], gone.json["first"], gone.json["end"]) == (410, "RecordsGone", 1, 3)
    assert virtual.web.get("movements", after=gone.json["next"]).values == ["new"]
    assert "deleted_until" in virtual.web.get("movements", from_="2020-01-01").json


def test_a_bookmark_does_not_outlive_its_topic(web, log, topic):
    log.create_topic(topic)
    after = web.get(topic).json["next"]
    log.delete_topic(topic)
    assert web.get(topic).status == 404
    log.create_topic(topic)
    assert "has been deleted" in web.get(topic, after=after).json["message"]


def test_a_bookmark_that_is_ahead_of_the_log_is_told_so(virtual, client):
    client.append("movements", "only")
    ahead = Cursor("movements", virtual.broker.shard.state.topics["movements"].id, 0, 4711)
    assert "4711" in virtual.web.get("movements", after=mark([ahead])).json["message"].replace(",", "")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"from": "yesterday"}, "is not a position"),
        ({"from": 5}, "its own offset"),
        ({"tz": b"\xff"}, "is not a time zone"),
        ({"max": 0}, "from 1 to 10,000"),
        ({"partition": "-1"}, "a whole number"),
        ({"wait": "1h"}, "at most 30s"),
        ({"after": "é"}, "of an earlier page"),
        ({"after": "kQE"}, "of an earlier page"),
        ({"token": "secret"}, "no parameter 'token'"),
    ],
)
def test_a_bad_query_is_explained(web, log, topic, query, words):
    log.create_topic(topic)
    refusal = web.get(topic, **query)
    assert refusal.status == 400
    assert words in refusal.json["message"]
