"""A local server and Chromium, for the page benchmark and the browser tests."""

import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright
from playwright.sync_api import TimeoutError as PlaywrightTimeout

WINDOW: Any = {"width": 1280, "height": 720}
START_SECONDS = 60
APP = ["oodleak", "app", "--no-browser", "--port="]


@dataclass(frozen=True)
class Server:
    address: str
    process: subprocess.Popen[bytes]
    output: Path

    @property
    def owners_link(self) -> str:
        """The link that the app prints, whose key lets a browser name paths."""
        _wait_until(lambda: "Ctrl+C" in self.output.read_text(), self.process)
        return self.output.read_text().split("oodleak is at ")[1].split()[0]


@contextmanager
def serving(command: list[str], **options: Any) -> Iterator[Server]:
    """Run `command` with a free port appended to its last word, until the block ends."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, (output := Path(folder, "output")).open("wb") as stream:
        process = subprocess.Popen([*command[:-1], f"{command[-1]}{port}"], stdout=stream, **options)
        try:
            _wait_until(lambda: _listens(port), process)
            yield Server(f"http://localhost:{port}", process, output)
        finally:
            process.terminate()
            process.wait()


def become_owner(page: Page, server: Server) -> None:
    page.request.get(server.owners_link)  # it shares the page's cookies


def _wait_until(is_ready: Callable[[], bool], process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not is_ready():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args!r} did not start")
        time.sleep(0.02)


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


def choose(page: Page, box: str, option: str | re.Pattern[str]) -> None:
    page.get_by_role("combobox", name=box).scroll_into_view_if_needed()  # scrolling would close the list again
    idle(page)
    for attempts_left in (2, 1, 0):  # a section that is still unfolding moves the box, which closes its list
        page.get_by_role("combobox", name=box).click()
        try:
            page.get_by_role("option", name=option, exact=True).click(timeout=5000 if attempts_left else None)
            return
        except PlaywrightTimeout:
            if not attempts_left:
                raise


def go_to(page: Page, name: str) -> None:
    page.get_by_role("link", name=name, exact=True).click()
    page.wait_for_function("name => document.title.startsWith(name)", arg=name)


def finished(page: Page) -> None:
    """Wait until Explore has drawn its last chart."""
    page.wait_for_function(
        """() => document.querySelectorAll('canvas.marks').length >= 6
              && document.querySelector('[data-test-script-state=notRunning]')""",
        timeout=1000 * START_SECONDS,
    )
