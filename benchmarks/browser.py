"""A local server and Chromium, for the page benchmark and the browser tests."""

import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

WINDOW: Any = {"width": 1440, "height": 900}
START_SECONDS = 60
APP = ["oodleak", "app", "--no-browser", "--port="]


@contextmanager
def serving(command: list[str], **options: Any) -> Iterator[str]:
    """Run `command` with a free port appended to its last word, and yield its address once it listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = subprocess.Popen([*command[:-1], f"{command[-1]}{port}"], stdout=subprocess.DEVNULL, **options)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _listens(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command} did not start")
            time.sleep(0.02)
        yield f"http://localhost:{port}"
    finally:
        server.terminate()
        server.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium() -> Iterator[Browser]:
    """The Chromium on PATH, or else the one that `playwright install chromium` fetched."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


def idle(page: Page) -> None:
    """Wait until the page's script has run to its end, and no new run has begun."""
    for _ in range(2):
        page.wait_for_timeout(250)
        page.wait_for_selector("[data-test-script-state=notRunning]", timeout=1000 * START_SECONDS)


def choose(page: Page, box: str, option: str) -> None:
    page.get_by_role("combobox", name=box).scroll_into_view_if_needed()  # scrolling would close the list again
    idle(page)
    page.get_by_role("combobox", name=box).click()
    page.get_by_role("option", name=option, exact=True).click()


def finished(page: Page) -> None:
    """Wait until Explore has drawn its last chart."""
    page.wait_for_function(
        """() => document.querySelectorAll('canvas.marks').length >= 6
              && document.querySelector('[data-test-script-state=notRunning]')""",
        timeout=1000 * START_SECONDS,
    )
