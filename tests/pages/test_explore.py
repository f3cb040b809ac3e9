"""Explore in real Chromium, against the Python API."""

import zipfile
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.browser import WINDOW, become_owner, choose, finished, go_to, idle
from oodleak_core import Explorer, Rule, Setting, open_bundle
from oodleak_core.explorer.scenes import bundle_scene
from oodleak_core.views.text import metrics_table
from tests.toys import write_bundle


def assert_shows(page, demo, setting, rule=Rule()):
    result = Explorer(open_bundle(demo)).audit(setting, rule)
    expect(page.locator(".verdict .answer")).to_contain_text(result.reason)
    expect(page.locator(".verdict .fingerprint")).to_contain_text(result.fingerprint.sentence)
    for scorer, row in metrics_table(result).iterrows():
        expect(page.locator("tr", has=page.locator("th", has_text=scorer)).first).to_contain_text(row.iloc[0])
    finished(page)
    assert page.locator("[data-testid=stException], [data-testid=stAlert]").count() == 0
    return result


def test_the_first_screen_leaks_and_one_click_recovers(page, address):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    leaked = assert_shows(page, "fashion-mnist", Setting("Ankle boot"))
    assert leaked.fingerprint.fired
    assert leaked.fingerprint.best_unsupervised < 0.5
    charts = page.locator("canvas.marks")
    for part in (page.locator(".verdict"), charts.nth(0), charts.nth(1)):
        expect(part).to_be_in_viewport(ratio=1)

    page.get_by_text("Leave-class-out", exact=True).click()
    retrained = assert_shows(page, "fashion-mnist", Setting("Ankle boot", "retrained"))
    assert (retrained.verdict, retrained.fingerprint.fired) == ("no_leak_found", False)
    assert retrained.fingerprint.best_unsupervised > 0.7
    expect(page.get_by_text("retrained without Ankle boot")).to_be_visible()
    expect(page.get_by_text("UMAP of the retrained head")).to_be_visible()
    page.get_by_role("button", name="Repair this split").click()
    expect(page.get_by_text("Removed nothing")).to_be_visible()
    finished(page)
    assert page.get_by_role("button", name="Download the repaired split").count() == 0
    page.get_by_role("radiogroup", name="The map shows").get_by_text("Frozen backbone").click()
    expect(page.get_by_text("UMAP of the frozen backbone")).to_be_visible()

    page.get_by_text("Fit-excluded", exact=True).click()
    expect(page.locator(".verdict.leak")).to_be_visible()
    expect(page.get_by_text("This is not leave-class-out")).to_be_visible()
    assert all(url.startswith((address, "data:", "blob:")) for url in requests)


def test_back_a_reload_and_the_sidebar_all_reopen_the_view(page, address):
    page.goto(address)
    finished(page)
    entries = page.evaluate("history.length")
    page.get_by_role("combobox", name="Demo or bundle").fill("tobacco")
    page.keyboard.press("Enter")
    assert_shows(page, "tobacco3482", Setting("Memo"))
    page.get_by_role("combobox", name="Held-out classes").click()
    page.get_by_role("option", name="Email").click()
    page.keyboard.press("Escape")
    page.get_by_text("Frozen backbone", exact=True).first.click()
    page.get_by_role("slider", name="Share of the class that leaks").press("ArrowLeft")
    page.get_by_role("slider", name="Decodability is at least").press("ArrowLeft")
    view = ("tobacco3482", Setting(("Email", "Memo"), share=0.99, features="frozen"), Rule(decodable=0.94))
    assert_shows(page, *view)
    link = page.url

    choose(page, "Demo or bundle", "cifar10")
    expect(page.get_by_text("Memo")).to_have_count(0)
    assert "class=" not in page.url and "features=" not in page.url
    choose(page, "Demo or bundle", "tobacco3482")
    assert_shows(page, *view)
    assert parse_qs(urlsplit(page.url).query) == parse_qs(urlsplit(link).query)
    assert page.evaluate("history.length") == entries

    for leave_for, come_back in (("Reproduce", page.go_back), ("Learn", lambda: go_to(page, "Explore"))):
        go_to(page, leave_for)
        idle(page)
        come_back()
        assert_shows(page, *view)
    page.reload()
    assert_shows(page, *view)


def test_brushing_hovering_and_the_files_to_take_away(page, address, tmp_path):
    page.goto(address + "/?colour=kNN+score")
    finished(page)
    box = page.locator("canvas.marks").first.bounding_box()
    explorer, setting = Explorer(open_bundle("fashion-mnist")), Setting("Ankle boot")
    points = bundle_scene(explorer, setting, explorer.audit(setting)).map.points
    x, y = np.median(points[explorer.bundle.labels == "Ankle boot"], axis=0).tolist()
    x, y = box["x"] + 25 + x * (box["width"] - 25), box["y"] + (1 - y) * (box["height"] - 80)
    page.mouse.move(x - 25, y - 25)
    for step in range(-25, 25, 2):
        page.mouse.move(x + step, y + step)
        if page.locator("#vg-tooltip-element.visible img").count():
            expect(page.locator("#vg-tooltip-element")).to_be_in_viewport(ratio=1)
            break
    else:
        pytest.fail("no picture appeared on hover")
    page.mouse.move(x - 40, y - 40)
    page.mouse.down()
    page.mouse.move(x + 40, y + 40, steps=4)
    page.mouse.up()
    for part in (page.get_by_text("points in the box"), page.get_by_test_id("stDataFrame")):
        expect(part).to_be_in_viewport(ratio=1)
    listed = int(page.locator("[role=grid]").get_attribute("aria-rowcount")) - 1
    expect(page.get_by_text(f"{listed:,} points in the box")).to_be_visible()
    expect(page.locator(".gallery.led").first.locator("img")).to_have_count(5)

    idle(page)
    page.get_by_role("button", name="Repair this split").click()
    expect(page.get_by_text("Removed 400 fit rows")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the repaired split").click()
    with np.load(download.value.path()) as repaired:
        assert (len(repaired["fit"]), "Ankle boot" in repaired["fit_labels"]) == (3600, False)

    page.get_by_role("button", name="New benchmark").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the benchmark").click()
    with zipfile.ZipFile(download.value.path()) as benchmark:
        assert set(pd.read_csv(benchmark.open("ood.csv"))["label"]) == {"Ankle boot"}
        assert "Ankle boot" not in set(pd.read_csv(benchmark.open("train.csv"))["label"])
    expect(page.get_by_role("button", name="Download the repaired split")).to_be_visible()

    idle(page)
    page.get_by_role("button", name="Offline page").click()
    page.get_by_text("All 10 classes").click()
    idle(page)
    page.get_by_role("button", name="Make the page").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download it").click()
    download.value.save_as(tmp_path / "offline.html")
    page.goto((tmp_path / "offline.html").as_uri())
    expect(page.locator(".verdict")).to_contain_text(explorer.audit(setting).reason)
    expect(page.locator("option")).to_have_text(["Ankle boot"])


def test_two_browsers_get_verdicts_before_the_umap_of_a_new_bundle(browser, server, address, tmp_path):
    hostile = "![x](y) <b>bold</b> :red[z]"
    write_bundle(tmp_path, names=[hostile, "b", "c"])
    with browser.new_page(viewport=WINDOW) as first, browser.new_page() as second:
        become_owner(first, server)
        become_owner(second, server)
        first.goto(f"{address}/?{urlencode({'demo': tmp_path})}")
        second.goto(f"{address}/?{urlencode({'demo': tmp_path, 'class': 'b', 'colour': 'Class'})}")
        expect(first.get_by_text("PCA of the trained head")).to_be_visible()
        first.get_by_role("button", name="Repair this split").click()
        for page, name in ((first, hostile), (second, "b")):
            assert assert_shows(page, tmp_path, Setting(name)).verdict == "leak"
        expect(first.get_by_text(f"The fit set holds all of {hostile}.")).to_be_visible()
        second.close()
        first.get_by_role("button", name="Add every class").click()
        expect(first.get_by_role("button", name="Add every class")).to_have_count(0)
        expect(first.get_by_text("UMAP of the trained head")).to_be_visible(timeout=420_000)
        idle(first)
        expect(first.get_by_role("button", name="Download the repaired split")).to_be_visible()


def test_a_mistaken_link_gets_a_message(page, address):
    for link, message in (
        ("?demo=nowhere", "nowhere is not a file"),
        ("?class=", "Hold out at least one class"),
        ("?class=Bgg", "class=Bgg, which is unknown here"),
        ("reproduce?study=pares", "The choices are: Battery, Pairs"),
    ):
        page.goto(f"{address}/{link}")
        expect(page.get_by_test_id("stAlert")).to_contain_text(message)
