"""The Audit page in real Chromium."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from benchmarks.browser import choose, go_to, idle
from tests.toys import HOSTILE, NAMES, World, two_ood_sets


def upload(page, address, *files):
    page.goto(f"{address}/audit")
    expect(page.get_by_text("A sample, until you drop your own")).to_be_visible()
    page.locator("input[type=file]").set_input_files(files)


def downloaded(page, button):
    idle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return Path(download.value.path())


def test_upload_read_the_verdict_and_take_the_report_and_the_repair(page, browser, address, tmp_path):
    sets, labels = World().split(120)
    names = np.array([HOSTILE, *NAMES[1:]])
    table = pd.concat(
        pd.DataFrame(rows).assign(Split=name, Label=names[labels[f"{key}_labels"]])
        for name, (key, rows) in zip(("Train", "Test", "OOD"), sets.items(), strict=True)
    ).sample(frac=1, random_state=0)
    table = table.assign(ID=[f"secret-{at}" for at in range(len(table))])
    planted = set(table.query("Split == 'Train' and Label == @HOSTILE")["ID"])
    table.to_csv(tmp_path / "mine.csv", sep=";", index=False)

    upload(page, address, tmp_path / "mine.csv")
    expect(page.locator(".verdict").first).to_contain_text("120")
    verdict = page.locator(".verdict").first.inner_text()
    go_to(page, "Compare")
    expect(page.get_by_role("button", name="mine.csv")).to_be_visible()
    for arrive in (lambda: go_to(page, "Explore"), lambda: go_to(page, "Audit")):
        arrive()
        expect(page.locator(".verdict").first).to_have_text(verdict, use_inner_text=True)
        idle(page)
    expect(page.locator("td", has_text=HOSTILE).first).to_be_visible()
    report = downloaded(page, "Download the report")
    page.get_by_role("button", name="Repair this split").click()
    expect(page.get_by_text("Removed 120 fit rows")).to_be_visible()
    row, *partners = page.locator(".exhibit").first.locator(".card").all_inner_texts()
    (spared,) = re.findall(r"secret-\d+", row)
    assert spared in planted and f"row {spared.removeprefix('secret-')} of mine.csv" in row
    assert partners and all("OOD test row" in partner and HOSTILE in partner for partner in partners)
    page.get_by_role("radio", name="Fine").first.click()
    expect(page.get_by_text("Removed 119 fit rows")).to_be_visible()
    page.reload()
    expect(page.get_by_role("radio", name="Fine").first).to_be_checked()
    expect(page.locator(".verdict").first).to_have_text(verdict, use_inner_text=True)
    with np.load(downloaded(page, "Download the repaired split")) as repaired:
        assert (len(repaired["fit"]), set(repaired["fit_ids"]) & planted) == (1001, {spared})
    page.get_by_role("button", name="Other downloads").click()
    suspects = pd.read_csv(downloaded(page, "Suspects, CSV"))
    assert (set(suspects["id"]), set(suspects["label"])) == (planted, {HOSTILE})

    with browser.new_context(offline=True) as offline:
        (reviewer := offline.new_page()).set_content(report.read_text())
        expect(reviewer.locator("blockquote")).to_contain_text(HOSTILE)
        assert (reviewer.locator("svg").count(), "mine.csv" in unescape(reviewer.content())) == (2, True)
    with browser.new_page() as stranger:
        stranger.goto(page.url)
        expect(stranger.locator(".verdict").first).to_contain_text("A sample")
        assert "A sample that comes with the app" in downloaded(stranger, "Download the report").read_text()
        assert "secret" not in stranger.content() and "mine.csv" not in stranger.content()


def test_the_page_asks_what_the_names_do_not_say(page, address, tmp_path):
    sets = two_ood_sets()[0]
    arrays = {
        "train": sets["fit"],
        "test": sets["id_test"],
        "svhn": sets["ood_test"]["leaky"],
        "ood_far": sets["ood_test"]["clean"],
    }
    for name, rows in arrays.items():
        np.save(tmp_path / name, rows)
    upload(page, address, *tmp_path.iterdir())
    expect(page.get_by_text("Which set is which? The names do not say")).to_be_visible()
    idle(page)
    assert page.locator(".verdict").count() == 0
    choose(page, "svhn", "OOD test")
    expect(page.locator(".verdict").first).to_contain_text("svhn leaks")
    choose(page, "Look at", "Set far")
    expect(page.locator(".verdict").nth(1)).to_contain_text("Fit-set leak: not found")

    (tmp_path / "ood_bad.npy").write_bytes((tmp_path / "test.npy").read_bytes()[:999])
    page.locator("input[type=file]").set_input_files(tmp_path / "ood_bad.npy")
    expect(page.get_by_test_id("stAlert")).to_contain_text("ood_bad.npy is cut short")
    expect(page.locator(".verdict")).to_have_count(0)
    expect(page.get_by_role("button", name="Keep only the last upload")).to_be_visible()
    page.locator("input[type=file]").set_input_files(tmp_path / "test.npy")
    expect(page.locator(".st-key-files")).to_contain_text(re.compile("upload 1/test.npy.*upload 2/test.npy", re.S))
    page.get_by_role("button", name="Remove all").click()
    expect(page.get_by_text("A sample, until you drop your own")).to_be_visible()


def test_a_labelled_data_set_opens_in_explore_for_its_owner_alone(page, browser, address, tmp_path):
    rows, labels = World().draw([150] * 3)
    pd.DataFrame({"embedding": list(rows), "label": NAMES[labels]}).to_parquet(tmp_path / "data.parquet")
    upload(page, address, tmp_path / "data.parquet")
    page.get_by_role("button", name="Open it in Explore").click()
    expect(page.get_by_text("The fit set holds all of ant")).to_be_visible()
    with browser.new_page() as stranger:
        stranger.goto(page.url)
        expect(stranger.get_by_test_id("stAlert")).to_contain_text("Upload it on Audit")
