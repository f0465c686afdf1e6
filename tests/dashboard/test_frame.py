"""What holds on every page: safety, tokens, outages, themes and phones."""

import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

import logd
from tests.dashboard.browsing import PHONE, button, refresh, region

pytestmark = pytest.mark.peers

HTML = '<img src="/nowhere" onerror="alert(1)"><b>bold</b>'
PAGES = {"": "Topics", "topic/movements": "Records", "group/reporting": "Replay", "group/senders": "Dead letters"}


def test_records_and_errors_stay_text(page, log):
    def reject(job):
        raise logd.Reject(HTML)

    log.create_topic("odd", partitions=1)
    log.append("odd", HTML, key=HTML, headers={HTML: HTML})
    for value in b"\xff\x00\x10", "x" * 500_000, "a\u202eb\x1b", None, '{"id":12345678901234567891,"a":[]}':
        log.append("odd", value, key="k")
    log.work("odd", group="workers", handler=reject, follow=False)
    page.goto("/#/topic/odd")
    expect(page.locator(".record").first.locator("pre")).to_have_text([HTML, f"{HTML}: {HTML}", HTML])
    values = page.locator(".record dd:last-child").all_text_contents()
    assert values[1].startswith("ff 00 10") and len(values[2]) < 10_000 and "Only the start" in values[2]
    assert values[3] == r"a\u{202e}b\u{1b}" and "tombstone" in values[4]
    assert values[5] == '{\n  "id": 12345678901234567891,\n  "a": []\n}'
    assert page.locator("main img, main b").count() == 0
    page.goto("/#/group/workers")
    expect(page.locator("summary .failure").first).to_contain_text(HTML)
    assert page.locator("main img, main b").count() == 0


def test_another_origins_page_can_neither_read_nor_act(browser, broker, bank, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text(f'<iframe src="{broker.site}/"></iframe>')
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    attempt = """async ([url, options]) => fetch(url, options).then((reply) => reply.text(), () => "")"""
    retry = {"method": "POST", "body": '{"group": "senders"}'}
    try:
        with closing(browser.new_page()) as page:
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            assert page.frames[1].locator("main").count() == 0
            for mode in "cors", "no-cors":
                for path, options in ("api/status", {}), ("topics/sms/records", {}), ("api/dead/retry", retry):
                    assert page.evaluate(attempt, [f"{broker.site}/{path}", {"mode": mode, **options}]) == ""
            assert len(bank.dead_letters("senders")) == 3
            page.goto(broker.site)
            assert page.evaluate(attempt, ["api/dead/retry", retry]) == "3"
    finally:
        server.shutdown()
        server.server_close()


def test_a_token_is_asked_for_and_kept_only_in_the_tab(page, bank):
    page.expected += "status of 401", "status of 403"
    secret = bank.create_token("viewer", "read").secret
    page.goto("/#/group/senders")
    page.get_by_label("Token", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    page.get_by_label("Token", exact=True).fill(secret)
    page.keyboard.press("Enter")
    button(page, "Retry all").click()
    button(page, "Run them again").click()
    expect(page.get_by_role("alert")).to_contain_text('does not have the right "admin"')
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("senders")
    assert secret not in page.url + page.content() + str(page.context.storage_state())
    button(page, "Sign out").click()
    expect(page.get_by_label("Token", exact=True)).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


def test_an_outage_is_shown_until_it_ends(page, bank):
    page.goto("/")
    expect(page.get_by_text("Live")).to_be_visible()
    page.expected.append("DISCONNECTED")
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("The broker is not answering. These figures are from")
    expect(page.get_by_role("article")).to_have_count(3)
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_hidden_tab_asks_for_nothing(page, bank):
    page.clock.install()
    page.add_init_script("Object.defineProperty(document, 'hidden', {value: true, writable: true})")
    page.goto("/")
    expect(page.get_by_text("Live")).to_be_visible()
    page.evaluate("() => { const real = fetch; window.asked = 0; window.fetch = (...all) => (asked++, real(...all)) }")
    page.clock.run_for(60_000)
    assert page.evaluate("asked") == 0
    page.evaluate("document.hidden = false")
    refresh(page)
    assert page.evaluate("asked") > 0


def test_an_unknown_name_gets_the_brokers_suggestion(page, bank):
    page.expected.append("status of 404")
    page.goto("/#/topic/movments")
    expect(page.get_by_role("alert")).to_contain_text('Did you mean "movements"?')


def test_the_theme_follows_the_system_until_one_is_chosen(page, bank):
    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

    page.emulate_media(color_scheme="dark")
    page.goto("/")
    assert is_dark()
    button(page, "Change to dark").click()
    button(page, "Change to light").click()
    page.reload()
    assert not is_dark()


def test_nothing_is_wider_than_a_phone(page, bank):
    bank.append("movements", "x" * 300, key="k" * 300)
    bank.create_group("g" * 200, topic="movements")
    page.set_viewport_size(PHONE)
    for path, last in PAGES.items():
        page.goto(f"/#/{path}")
        region(page, last).wait_for()
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        outside = """[...document.querySelectorAll("a, button, input, select, pre, p, td, .plot")]
            .filter((each) => each.getBoundingClientRect().right > innerWidth).map((each) => each.outerHTML)"""
        assert page.evaluate(outside) == [] and page.evaluate("document.documentElement.scrollWidth <= innerWidth")
