"""The questions about a visitor's files, in real Chromium."""

import numpy as np
from playwright.sync_api import expect

from benchmarks.browser import choose, go_to, idle
from tests.toys import two_ood_sets


def test_there_is_no_verdict_until_every_file_has_a_part(page, address, tmp_path):
    sets = two_ood_sets()[0]
    files = []
    for number, rows in enumerate((sets["fit"][::4], sets["id_test"][::4], sets["ood_test"]["clean"])):
        (tmp_path / str(number)).mkdir()
        np.save(file := tmp_path / str(number) / "features.npy", rows)
        files.append(file)
    np.save(tmp_path / "svhn.npy", sets["ood_test"]["leaky"])
    (tmp_path / "places.pkl").touch()
    (tmp_path / "README.md").touch()
    page.goto(f"{address}/audit")
    expect(page.get_by_text("A sample, until you drop your own")).to_be_visible()
    page.locator("input[type=file]").set_input_files([*files, *tmp_path.glob("*.*")])

    expect(page.get_by_test_id("stAlert")).to_contain_text("places.pkl is a pickle")
    idle(page)
    for name, answer in (("upload_1", "fit"), ("upload_2", "ID test"), ("upload_3", "OOD test")):
        choose(page, name, answer)
    choose(page, "places.pkl", "left out")
    idle(page)
    assert page.locator(".verdict").count() == 0
    choose(page, "svhn", "OOD test")
    expect(page.locator(".verdict").first).to_contain_text("svhn leaks")
    expect(page.locator(".ledger tr", has_text="README.md")).to_contain_text("left out")

    go_to(page, "Learn")
    go_to(page, "Audit")
    expect(page.locator(".verdict").first).to_contain_text("svhn leaks")
    page.get_by_text("Left out: README.md, places.pkl").click()
    choose(page, "upload_3", "fit")
    expect(page.locator(".ledger tr", has_text="fit set")).to_have_count(2)
