"""What a person does with the dashboard, in Chromium."""

import pytest
from playwright.sync_api import expect

import logd
from tests.dashboard.browsing import button, refresh, region, shell

pytestmark = pytest.mark.peers


def test_an_empty_broker_shows_commands_that_fill_it(page, broker):
    page.goto("/")
    expect(page.get_by_role("heading")).to_have_text("The broker is ready")
    for command in page.locator("code").all_inner_texts():
        shell(broker, command)
    expect(page.get_by_role("article", name="reporting")).to_contain_text("replaying")


def test_the_overview_shows_the_brokers_findings_and_figures(page, broker, bank):
    for _ in range(3):
        broker.live(10)
    page.goto("/")
    findings = page.request.get("/api/status").json()["findings"]
    assert findings
    expect(page.locator(".finding p")).to_contain_text([each["message"] for each in findings])
    expect(page.locator(".finding code")).to_have_text([each["command"] for each in findings])
    expect(page.get_by_role("heading", level=1)).to_contain_text("attention")
    reporting, senders = (page.get_by_role("article", name=name) for name in ("reporting", "senders"))
    expect(reporting.locator(".figure", has_text="Pending").locator("strong")).to_have_text("10")
    expect(reporting.get_by_role("img", name="Pending in the last hour: at most 10")).to_be_visible()
    expect(senders.locator(".figure", has_text="Failed").locator("strong")).to_have_text("3")


def test_a_strip_shows_each_groups_place_and_its_replay(page, bank):
    bank.replay("reporting", 10, 20)
    page.goto("/#/topic/movements")
    lane = page.get_by_role("img", name="reporting is at 30, with 10 pending, replaying 10 to 19")
    expect(lane.locator("circle")).to_have_attribute("cx", "75.00%")
    assert [lane.locator(".again").get_attribute(end) for end in ("x1", "x2")] == ["25.00%", "50.00%"]
    button(page, "antifraud").click()
    expect(page.locator(".lane")).to_have_text(["40 pending"])


def test_a_thousand_partitions_come_in_pages(page, log):
    log.create_topic("wide", partitions=1000)
    log.create_group("readers", topic="wide")
    stored = log.append("wide", "the only one", key="ana")
    page.goto("/#/topic/wide")
    button(page, "Next partitions").click()
    expect(page.locator(".strip button")).to_have_text([str(number) for number in range(32, 64)])
    page.get_by_label("Order of partitions").select_option("lag")
    expect(page.locator(".strip button").first).to_have_text(str(stored.partition))
    page.locator(".strip button").first.click()
    expect(region(page, "Records").get_by_label("Partition")).to_have_value(str(stored.partition))
    expect(page.locator(".record summary")).to_contain_text(["the only one"])


def test_records_are_browsed_by_position_and_key_and_traced(page, bank):
    page.goto("/#/topic/movements")
    places = page.locator(".record summary strong")
    expect(places).to_have_text([f"0:{offset}" for offset in range(15, 40)])
    page.get_by_label("From").fill("10")
    page.keyboard.press("Enter")
    expect(places.first).to_have_text("0:10")
    button(page, "Next records").click()
    expect(places).to_have_text([f"0:{offset}" for offset in range(35, 40)])
    page.get_by_label("From").fill("")
    page.get_by_label("Key").fill("bruno")
    page.keyboard.press("Enter")
    expect(places).to_have_text(["0:0", "0:10", "0:20", "0:30"])
    places.first.click()
    expect(page.locator(".fate")).to_have_text(["antifraudpending", "reportingprocessed"])
    bank.seek("antifraud", "end")
    refresh(page)
    expect(page.locator(".fate").first).to_have_text("antifraudprocessed")


def test_dead_letters_are_read_and_retried(page, bank):
    page.goto("/#/group/senders")
    page.locator("summary", has_text="Number 3 is not in service.").click()
    expect(page.locator(".record[open]")).to_contain_text("message 3")
    button(page, "Retry this job: 0:3").click()
    expect(page.locator(".record summary strong")).to_have_text(["0:2", "0:4"])
    button(page, "Retry all").click()
    expect(page.get_by_role("group", name="Confirm")).to_contain_text("2 jobs will run again")
    assert len(bank.dead_letters("senders")) == 2
    button(page, "Run them again").click()
    expect(region(page, "Dead letters")).to_contain_text("There are none.")
    assert bank.group("senders").jobs.waiting == 3


def test_dead_letters_come_in_pages(page, log):
    def reject(job):
        raise logd.Reject("No.")

    log.create_topic("sms", partitions=1)
    with log.producer("sms") as out:
        for number in range(22):
            out.send(number)
    log.work("sms", group="team/senders+1", handler=reject, follow=False)
    page.goto("/")
    page.get_by_role("link", name="team/senders+1").click()
    button(page, "Next dead letters").click()
    expect(page.locator(".record summary strong")).to_have_text(["0:20", "0:21"])


def test_a_replay_is_previewed_started_and_watched_to_its_end(page, bank):
    page.goto("/#/group/reporting")
    page.expected.append("status of 400")
    page.get_by_label("From").fill("yesterday")
    button(page, "Preview").click()
    expect(page.get_by_role("alert")).to_contain_text("'yesterday' is not a position.")
    page.get_by_label("From").fill("10")
    button(page, "Preview").click()
    expect(page.get_by_role("group", name="Preview")).to_contain_text("reporting will again receive 20 records.")
    assert bank.group("reporting").replay is None
    button(page, "Start the replay").click()
    expect(page.get_by_role("progressbar")).to_have_attribute("max", "20")
    with bank.consumer("movements", group="reporting", follow=False) as records:
        assert [record.offset for record in records if record.replayed] == list(range(10, 30))
    expect(region(page, "Replay")).to_contain_text("The replay has finished.")


def test_a_preview_goes_when_its_range_is_edited(page, bank):
    page.goto("/#/group/senders")
    page.get_by_label("From").fill("start")
    button(page, "Preview").click()
    expect(page.get_by_role("group", name="Preview")).to_contain_text("These finished jobs will run again")
    page.get_by_label("Until").fill("1")
    expect(button(page, "Start the replay")).to_have_count(0)


def test_a_replay_is_started_and_cancelled_by_keyboard(page, bank):
    def tab_to(control):
        control.wait_for()
        for _ in range(40):
            if control.evaluate("node => node === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {control}.")

    page.goto("/")
    tab_to(page.get_by_role("link", name="reporting", exact=True))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("From"))
    page.keyboard.type("sta")
    bank.append("movements", "one more")
    refresh(page)
    expect(page.locator(".figure strong").first).to_have_text("11")
    page.keyboard.type("rt\n")
    for name in "Start the replay", "Cancel the replay":
        tab_to(button(page, name))
        page.keyboard.press("Enter")
    expect(region(page, "Replay")).to_contain_text("The replay was cancelled.")
    assert bank.group("reporting").replay_cancelled
