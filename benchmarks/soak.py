"""Five browsers switch controls at once against one app: python -m benchmarks.soak [ROUNDS]

After each burst of clicks, every page must show the API's result for the controls as they stand, and link to it.
"""

import sys
from urllib.parse import parse_qs, urlsplit

import numpy as np
import psutil
from playwright.sync_api import Page, expect

from benchmarks.browser import APP, WINDOW, chromium, idle, serving
from oodleak_core import Explorer, Setting, open_bundle
from oodleak_core.sets.setting import CONDITIONS
from oodleak_core.views.text import CONDITION_NAMES, FEATURE_NAMES

VIEWS = [("fashion-mnist", "Ankle boot"), ("fashion-mnist", "Bag"), ("cifar10", "truck"), ("tobacco3482", "Memo")]
VIEWS.append(VIEWS[0])  # two browsers on the same results
CLICKS = 4


def click(page: Page, name: str, rng: np.random.Generator) -> Setting:
    condition, features = CONDITIONS[rng.integers(3)], ("head", "frozen")[rng.integers(2)]
    page.get_by_role("radio", name=CONDITION_NAMES[condition]).first.dispatch_event("click")
    page.get_by_text(FEATURE_NAMES[features], exact=True).first.dispatch_event("click")
    return Setting((name,), condition, features=features)  # type: ignore[arg-type]


def main(rounds: int = 12) -> None:
    rng, explorers = np.random.default_rng(0), {demo: Explorer(open_bundle(demo)) for demo, _ in VIEWS}
    expect.set_options(timeout=120_000)
    with serving(APP) as server, chromium() as browser:
        pages = [browser.new_page(viewport=WINDOW) for _ in VIEWS]
        for page, (demo, name) in zip(pages, VIEWS, strict=True):
            page.goto(f"{server.address}/?demo={demo}&class={name}")
            expect(page.locator(".verdict")).to_be_visible()
        print("| Round | Clicks so far | Server memory |\n|---|---|---|")
        for number in range(1, rounds + 1):
            for _ in range(CLICKS):
                settings = [click(page, name, rng) for page, (_, name) in zip(pages, VIEWS, strict=True)]
            for page, (demo, _), setting in zip(pages, VIEWS, settings, strict=True):
                result = explorers[demo].audit(setting)
                expect(page.get_by_text(result.origin.about)).to_be_visible()
                idle(page)
                expect(page.locator(".verdict .fingerprint")).to_contain_text(result.fingerprint.sentence)
                in_link = parse_qs(urlsplit(page.url).query).get("condition", ["Leaked"])
                assert in_link == [CONDITION_NAMES[setting.condition]], page.url
                expect(page.locator("[data-testid=stException], [data-testid=stAlert]")).to_have_count(0)
            megabytes = psutil.Process(server.process.pid).memory_info().rss / 1e6
            print(f"| {number} | {number * CLICKS * 2 * len(pages)} | {megabytes:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
