"""From raw pictures, through `oodleak embed`, to "Show pictures or text" in real Chromium."""

import base64
import io
import re
import shutil
from urllib.parse import urlencode

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from benchmarks.browser import choose, go_to, idle
from tests.tiny import COLOURS, coloured_images, timm_folder


def colour_of(picture):
    thumbnail = Image.open(io.BytesIO(base64.b64decode(picture.get_attribute("src").partition(",")[2])))
    return list(COLOURS)[np.mean(thumbnail, axis=(0, 1)).argmax()]


def test_the_owner_sees_a_sources_pictures_beside_their_rows_and_no_one_else_does(
    page, browser, address, run, tmp_path
):
    source, out = coloured_images(tmp_path / "source", count=90), tmp_path / "out"
    (source / "ood").mkdir()
    for file in sorted(source.glob("red/*"))[:30]:
        shutil.copy(file, source / "ood")
    for colour in COLOURS:
        for number, file in enumerate(sorted(source.glob(f"{colour}/*"))):
            (folder := source / ("train" if number < 60 else "test") / colour).mkdir(parents=True, exist_ok=True)
            file.rename(folder / file.name)
        (source / colour).rmdir()
    assert run("embed", source, "--model", timm_folder(tmp_path / "model"), "--out", out)[0] == 0

    page.goto(f"{address}/?{urlencode({'demo': out, 'class': 'green', 'features': 'frozen'})}")
    expect(page.locator(".gallery figure").first).to_contain_text("green")
    idle(page)
    assert page.locator(".gallery img").count() == 0
    page.get_by_text("Show pictures or text").click()
    page.get_by_role("textbox", name="Where is the source?").fill(str(source))
    page.get_by_role("button", name="Load", exact=True).click()
    expect(page.locator(".gallery img")).to_have_count(12)
    assert {colour_of(picture) for picture in page.locator(".gallery img").all()} == {"green"}

    go_to(page, "Audit")
    expect(page.locator(".verdict").first).to_contain_text("A sample")
    page.get_by_role("textbox", name="Or a file or folder").fill(f'"{out}"')
    page.keyboard.press("Enter")
    expect(page.locator(".exhibit").first).to_contain_text("train/red")
    choose(page, "Finding", re.compile("copied rows in the fit set.*matching OOD test"))
    row, copy = (page.locator(".exhibit").first.locator(".card").nth(at) for at in (0, 1))
    expect(page.locator(".exhibit").first.locator(".card")).to_have_count(2)
    (name,) = re.findall(r"train/red/(\d+\.png)", row.inner_text())
    expect(copy).to_contain_text(f"ood/{name}")
    assert colour_of(row.locator("img")) == colour_of(copy.locator("img")) == "red"

    with browser.new_page() as stranger:  # who has been sent the folder, but not the pictures
        stranger.goto(f"{address}/audit")
        stranger.locator("input[type=file]").set_input_files([file for file in out.iterdir() if file.is_file()])
        expect(stranger.locator(".exhibit").first).to_contain_text("train/red")
        assert stranger.locator(".exhibit img").count() == 0
