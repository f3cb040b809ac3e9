"""Compare, Reproduce and Screen in real Chromium."""

import json
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
from playwright.sync_api import expect

from benchmarks.browser import choose, idle
from oodleak_core import Explorer, Setting, compare, open_bundle
from oodleak_core.comparison import leaderboard_text
from oodleak_tools.screening.gallery import DEMO
from oodleak_tools.studies import findings, records


def test_compare_ranks_as_the_api_does_and_exports(page, address):
    page.goto(f"{address}/compare?class=Bag&condition=Leave-class-out")
    found = compare(Explorer(open_bundle("fashion-mnist")).split(Setting("Bag", "retrained"))).to_dict()
    expect(page.locator(".verdict")).to_contain_text(leaderboard_text.headline(found))
    expect(page.get_by_text("From leaked to leave-class-out")).to_be_visible()
    idle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert pd.read_csv(Path(download.value.path()))["detector"][:3].tolist() == list(found["detectors"])[:3]

    choose(page, "Benchmark", "Your own split")
    expect(page.get_by_text("From leaked to fit-excluded")).to_be_visible()
    for group, columns in (("Near", 1), ("Neither", 0)):
        page.get_by_role("radiogroup", name="boots").get_by_role("radio", name=group).click()
        expect(page.locator("th", has_text="near AUROC")).to_have_count(columns)
    choose(page, "Benchmark", "CIFAR-10, near and far")
    expect(page.get_by_role("row", name="MSP 0.880")).to_be_visible()


def test_reproduce_shows_each_study_and_opens_a_setting_in_explore(page, address):
    page.goto(f"{address}/reproduce")
    for study in ("battery", "pairs", "perturbation", "protocol"):
        page.get_by_role("radio", name=study.title()).click()
        expect(page.locator(".verdict")).to_contain_text(findings.headline(records.stored(study)))
        idle(page)
    expect(page.get_by_text("abstract")).to_be_visible()
    choose(page, "Setting", "MiniLM, Tobacco3482 → Memo (leave-class-out)")
    idle(page)
    page.goto(page.url)
    page.get_by_role("link", name="Open this setting in Explore").click()
    expect(page.get_by_text("fine-tuned without Memo")).to_be_visible()


def test_a_point_of_the_plane_can_be_picked_a_second_time(page, address):
    page.goto(f"{address}/reproduce")
    setting, plane = page.get_by_role("combobox", name="Setting"), page.locator("canvas.marks")
    plane.scroll_into_view_if_needed()
    idle(page)
    first, box = setting.input_value(), plane.bounding_box()
    for step in range(60):  # down and in from the top right corner, where the clean settings crowd
        plane.hover(position=(place := {"x": box["width"] - 6 - step / 2, "y": 20 + step}))
        page.wait_for_timeout(50)
        if page.locator("#vg-tooltip-element.visible").count():
            break
    for _ in range(2):
        plane.click(position=place)
        expect(setting).not_to_have_value(first)
        choose(page, "Setting", first)
        idle(page)


def test_marks_are_saved_as_they_go_and_end_in_a_residual(page, address, tmp_path):
    shutil.copytree(DEMO, tmp_path, dirs_exist_ok=True)
    table = pd.read_csv(tmp_path / "manifest.csv")
    table.assign(decision=["keep"] * 3 + ["drop"] * (len(table) - 3)).to_csv(tmp_path / "manifest.csv", index=False)
    link = f"{address}/screen?{urlencode({'manifest': tmp_path / 'manifest.csv'})}"
    page.goto(link)
    expect(page.locator(".verdict")).to_contain_text("Residual contamination: not audited.")
    expect(page.locator(".screened:not(.large) img")).to_have_count(12)
    for done, word in enumerate(("Clean", "Unclear"), 1):
        idle(page)
        page.get_by_role("button", name=word).click()
        expect(page.locator(".verdict")).to_contain_text(f"not audited ({done} of 3 images marked)")
    (marks,) = json.loads((tmp_path / "manifest.marks.json").read_text()).values()
    assert list(marks.values()) == ["clean", "unclear"]
    page.goto(link)
    idle(page)
    page.get_by_role("button", name="Clean").click()
    expect(page.locator(".verdict")).to_contain_text("33.3% (1 of 3; exact 95% interval 0.8% to 90.6%)")
    page.locator("input[type=file]").set_input_files(tmp_path / "scores.csv")
    expect(page.get_by_text("AUROC after (3 OOD images)")).to_be_visible()
