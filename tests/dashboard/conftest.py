from contextlib import closing

import pytest
from playwright.sync_api import expect

import logd
from tests.dashboard.browsing import DESK, DashboardBroker, chromium

expect.set_options(timeout=30_000)


@pytest.fixture
def broker(tmp_path):
    with closing(DashboardBroker(tmp_path)) as broker:
        broker.start().flow()
        yield broker


@pytest.fixture
def log(broker):
    with logd.connect(broker.url) as client:
        yield client


@pytest.fixture
def bank(log):
    """Reporting has processed 30 of 40 movements, and antifraud none. Of five messages, three are dead letters."""

    def send(job):
        if job.offset > 1:
            raise logd.Reject(f"Number {job.offset} is not in service.")

    log.create_topic("movements", partitions=1)
    with log.producer("movements") as out:
        for number in range(40):
            out.send({"number": number}, key="ana" if number % 10 else "bruno")
    log.create_group("reporting", topic="movements", start=30)
    log.create_group("antifraud", topic="movements")
    log.create_topic("sms", partitions=1)
    for number in range(5):
        log.append("sms", f"message {number}")
    log.work("sms", group="senders", handler=send, follow=False)
    return log


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, broker):
    """Fails its test if a script fails, the policy is broken, or anything is asked of another origin."""
    faults = []
    with closing(browser.new_context(viewport=DESK, base_url=broker.site)) as context:
        page = context.new_page()
        page.expected = []  # Chromium reports each request that fails, which some tests bring about
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(f"{broker.site}/") or faults.append(request.url))
        page.on("console", lambda line: any(each in line.text for each in page.expected) or faults.append(line.text))
        yield page
        assert not faults
