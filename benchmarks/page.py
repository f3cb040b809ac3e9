"""Launch and click times of Explore in Chromium: python -m benchmarks.page"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.browser import APP, WINDOW, chromium, finished, serving
from oodleak_core.support.paths import APP_FOLDER

CONDITIONS = ("Fit-excluded", "Leave-class-out", "Leaked")
# Every canvas repaint begins with clearRect, so the last one marks the last chart.
WATCH = """
addEventListener('pointerup', () => { window.clicked = performance.now() }, true)
addEventListener('keyup', () => { window.clicked = performance.now() }, true)
const clear = CanvasRenderingContext2D.prototype.clearRect
CanvasRenderingContext2D.prototype.clearRect = function (...box) {
  setTimeout(() => { window.painted = performance.now() })
  clear.apply(this, box)
}
"""


def streamlit_run(script: Path) -> list[str]:
    flags = ["--server.headless=true", "--server.address=localhost", "--browser.gatherUsageStats=false"]
    flags += ["--server.fileWatcherType=none", "--runner.postScriptGC=false", "--server.port="]
    return [sys.executable, "-m", "streamlit", "run", str(script), *flags]


def launch(browser: Browser, command: list[str], ready: str) -> float:
    with browser.new_page(viewport=WINDOW) as page:
        start = time.perf_counter()
        with serving(command) as server:
            page.goto(server.address, wait_until="commit")
            page.wait_for_function(ready)
            return time.perf_counter() - start


def repaint(page: Page, act: Callable[[], None]) -> float:
    """Seconds from the click to the last chart's repaint."""
    act()
    page.wait_for_function("window.painted > window.clicked")
    finished(page)
    page.wait_for_function("performance.now() - window.painted > 700")
    return page.evaluate("window.painted - window.clicked") / 1000


def clicks(browser: Browser, command: list[str], more: bool) -> dict[str, float]:
    with serving(command, cwd=APP_FOLDER) as server, browser.new_page(viewport=WINDOW) as page:
        page.add_init_script(WATCH)
        page.goto(server.address)
        finished(page)
        times = {
            "condition": [repaint(page, page.get_by_text(name, exact=True).first.click) for name in CONDITIONS * 4][3:]
        }
        if more:
            slider = page.get_by_role("slider", name="Share of the class that leaks")
            times["a new share"] = [repaint(page, lambda: slider.press("PageDown")) for _ in range(3)]
            page.get_by_text("Frozen backbone", exact=True).first.click()
            page.get_by_text("Trained head", exact=True).click()
            finished(page)
            times["another demo, with its first head"] = []
            for demo in ("cifar10", "tobacco3482"):
                page.get_by_role("combobox", name="Demo or bundle").click()
                option = page.get_by_role("option", name=demo, exact=True)
                times["another demo, with its first head"].append(repaint(page, option.click))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def main() -> None:
    print("| Work | Baseline | Explore | Explore ÷ baseline |\n|---|---|---|---|")
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        (empty := Path(folder, "empty.py")).write_text("import streamlit as st\nst.text('ready')\n")
        runs = (
            (streamlit_run(empty), "document.querySelector('[data-testid=stText]')"),
            (
                APP,
                "document.querySelectorAll('canvas.marks').length >= 2 && document.querySelector('.gallery')",
            ),
        )
        theirs, ours = (statistics.median(launch(browser, *run) for _ in range(3)) for run in runs)
        print(
            f"| launch to verdict, map, ROC curves and pictures | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.1f} |"
        )
        constant = clicks(browser, streamlit_run(Path(__file__).with_name("replayed_page.py")), more=False)["condition"]
        for name, ours in clicks(browser, APP, more=True).items():
            print(f"| click: {name} | {constant:.2f} s | {ours:.2f} s | {ours / constant:.1f} |")


if __name__ == "__main__":
    main()
