"""What the page is told about where groups stand."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import logd
from logd.dashboard import page


@pytest.fixture
def api(broker):
    def api(path, body=None, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        request = Request(f"{broker.site}/api/{path}", body and json.dumps(body).encode(), headers)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                return error.code

    return api


def test_a_record_is_traced_through_stream_groups(api, bank):
    bank.create_group("audit", topic="movements", start="end", where="key=bruno")
    bank.replay("reporting", 10, 20)
    fates = {offset: api(f"trace?topic=movements&partition=0&offset={offset}") for offset in (9, 10, 19, 20, 29, 30)}
    assert fates[9] == {"antifraud": "pending", "audit": "filtered", "reporting": "processed"}
    assert fates[10]["audit"] == "processed"
    expected = ["processed", "replaying", "replaying", "processed", "processed", "pending"]
    assert [each["reporting"] for each in fates.values()] == expected
    assert api("trace?topic=movements&partition=0&offset=40") == api("trace?topic=sms&partition=1&offset=0") == 404


def test_a_record_is_traced_through_a_work_group(api, bank):
    def fail(job):
        worker.stop()
        raise logd.Retry(after="1h")

    bank.append("sms", "fails once")
    worker = bank.worker("sms", group="senders", handler=fail)
    worker.run()
    bank.append("sms", "waits")
    bank.replay("senders", 1, 2)
    fates = [api(f"trace?topic=sms&partition=0&offset={offset}")["senders"] for offset in range(7)]
    assert fates == ["processed", "replaying", "dead", "dead", "dead", "retrying", "pending"]
    assert api("strips?topic=sms")["strips"][0]["marks"] == [{"offset": 1, "lag": 2, "replay": [1, 2]}]


def test_strips_come_in_pages_and_can_begin_with_the_furthest_behind(api, log):
    log.create_topic("wide", partitions=100)
    log.create_group("readers", topic="wide")
    stored = log.append("wide", "one", key="ana")
    assert [each["partition"] for each in api("strips?topic=wide&first=96")["strips"]] == [96, 97, 98, 99]
    worst, *others = api("strips?topic=wide&order=lag")["strips"]
    assert (worst["partition"], worst["marks"][0]["lag"], len(others)) == (stored.partition, 1, 31)


def test_a_token_sees_only_its_groups_and_acts_only_with_admin(api, bank):
    secret = bank.create_token("viewer", "read", group=["reporting", "senders"]).secret
    assert api("strips?topic=movements", token=secret)["groups"] == ["reporting"]
    assert api("trace?topic=movements&partition=0&offset=0", token=secret) == {"reporting": "processed"}
    assert api("group?group=antifraud", token=secret) == 403
    starts = {"replay/preview": "0", "replay/start": ["start", 0]}
    for route in page.routes:
        if "POST" in route.methods:
            path = route.path.removeprefix("/api/")
            assert api(path, {"group": "senders", "start": starts.get(path)}, secret) == 403, path


@pytest.mark.parametrize(
    "path", ["strips", "strips?topic=a&first=-1", "dead?group=a&after=x", "group?group=%ff", "status?a=1"]
)
def test_a_bad_query_is_refused(api, path):
    assert api(path) == 400
