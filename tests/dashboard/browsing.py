"""A broker with a dashboard, and Chromium to look at it."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import trio
from playwright.sync_api import sync_playwright

from tests.http.web import WebBroker

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DESK, PHONE = {"width": 1280, "height": 860}, {"width": 360, "height": 740}


class DashboardBroker(WebBroker):
    @property
    def site(self):
        return f"http://{self.http}"

    def live(self, seconds):
        """Move both clocks in one jump."""
        self.now += seconds * 1000
        self.jump(seconds)
        self.run_for(0.1)

    def flow(self):
        """Let the timers run in real time, as serving HTTP needs. The wall clock stays where it is."""
        trio.from_thread.run_sync(setattr, self._clock, "rate", 1, trio_token=self._token)

    def close(self):
        super().close()
        self.http_listener.close()


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need chromium on PATH."
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=FLAGS)) as browser,
    ):
        yield browser


def refresh(page):
    """Have the page load its figures now, as it does when its tab comes back."""
    with page.expect_response("**/api/status"):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name)


def shell(broker, command):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"LOGD_URL": broker.url, "PATH": path}
    subprocess.run(command, shell=True, env=environment, check=True, capture_output=True)
