import base64
import gzip
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import cdist

from benchmarks.browser import chromium
from oodleak_core import audit
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.explorer.scenes import bundle_scene, space_atlas
from oodleak_core.sets.bundle import PREVIEWS, ROWS
from oodleak_core.sets.demos import open_bundle
from oodleak_core.sets.setting import CONDITIONS, Setting
from oodleak_core.support.errors import InputError
from oodleak_core.views import frames
from oodleak_core.views.text import CONDITION_NAMES, VERDICTS
from oodleak_tools.export import page as pages
from oodleak_tools.export import views
from tests.toys import two_ood_sets, write_bundle

MARKUP = "</script><img src=x onerror=alert(1)> & #=%"
# The page keeps its charts to itself, so the tests take them from Vega-Embed as it makes them.
KEEP_CHARTS = """
let embed;
window.charts = {};
Object.defineProperty(window, "vegaEmbed", {
  set: (given) => (embed = given),
  get: () => async (element, ...rest) => {
    const made = await embed(element, ...rest);
    window.charts[element.id] = made.view;
    return made;
  },
});
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Open a file. Any other request, and any error or refusal in the console, fails the test."""
    faults = []
    with browser.new_page(viewport={"width": 1280, "height": 720}, offline=True) as page:
        page.add_init_script(KEEP_CHARTS)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)

        def open_file(file):
            page.on("request", lambda request: None if request.url == file.as_uri() else faults.append(request.url))
            page.goto(file.as_uri())
            return page

        yield open_file
    assert faults == []


def shown_table(page, chart):
    page.wait_for_selector("body[aria-busy=false]")
    return pd.DataFrame(json.loads(page.evaluate(f"JSON.stringify(charts.{chart}.data('table'))")))


def assert_shows(page, result, condition=None):
    expect(page.locator(".answer")).to_contain_text(f"{VERDICTS[result.verdict]} {result.reason}", timeout=30_000)
    curves = shown_table(page, "roc").query("chosen")
    assert condition is None or set(curves["condition"]) == {condition}
    titles, evidence = page.locator("#roc").text_content(), page.locator("#evidence").text_content()
    for scorer, curve in result.curves.items():
        drawn = curves[curves["scorer"] == scorer]
        assert (drawn["flagged"].tolist(), drawn["caught"].tolist()) == (curve["flagged"], curve["caught"])
        assert f"{result.metrics[scorer].auroc:.2f}" in titles
        assert f"{result.metrics[scorer].auroc:.3f}" in evidence


def unpacked(page, name):
    return json.loads(gzip.decompress(base64.b64decode(re.search(f'id="{name}">([^<]*)<', page)[1])))


def everything_in(page):
    return page + json.dumps([unpacked(page, "data"), unpacked(page, "previews")])


def test_a_demos_page_shows_the_apis_results(run, visit, tmp_path):
    file = tmp_path / "demo.html"
    assert run("export", "cifar10-resnet50", "--only", "CAT", "--only", "truck", "--out", file)[0] == 0
    explorer, page = Explorer(open_bundle("cifar10-resnet50")), visit(file)
    assert_shows(page, explorer.audit(Setting("truck")), "Leaked")
    assert page.locator("option").all_inner_texts() == ["cat", "truck"]

    page.get_by_label("Held-out class").select_option("cat")
    for condition in CONDITIONS:
        setting = Setting("cat", condition)
        page.locator(".switch").get_by_text(CONDITION_NAMES[condition]).click()
        result = explorer.audit(setting)
        assert_shows(page, result, CONDITION_NAMES[condition])
        scene = bundle_scene(explorer, setting, result)
        expect(page.locator("#map-title")).to_have_text(scene.map_title)
        shown = shown_table(page, "map").set_index("row").sort_index()
        expected = frames.map_frame(scene, "knn").set_index("row").sort_index()
        assert shown[["set", "label"]].to_dict() == expected[["set", "label"]].to_dict()
        assert shown[["x", "y"]].to_numpy() == pytest.approx(expected[["x", "y"]].to_numpy(), abs=1e-3)
        assert page.evaluate("document.querySelector('.figures').getBoundingClientRect().bottom") <= 720

    page.go_back()
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    assert_shows(page, explorer.audit(Setting("cat", "fit-excluded")), "Fit-excluded")
    expect(page.get_by_role("radio", name="Fit-excluded")).to_be_checked()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_splits_page_has_a_picker_of_ood_sets_and_nothing_private(run, visit, tmp_path):
    sets, labels = two_ood_sets()
    sets["fit"][-3:] = sets["ood_test"]["leaky"][:3]
    sets["id_test"][:3] = sets["fit"][200:203]
    arrays = {"fit": sets["fit"], "id_test": sets["id_test"]}
    arrays |= {f"ood_{name}": rows for name, rows in sets["ood_test"].items()}
    words = {f"{name}_ids": [f"secret/{name}-{row}.png" for row in range(len(rows))] for name, rows in arrays.items()}
    words |= {f"{name}_labels": np.where(given == 1, MARKUP, given.astype(str)) for name, given in labels.items()}
    words |= {f"{name}_groups": [f"secret-{row // 2}" for row in range(len(arrays[name]))] for name in labels}
    source, file = tmp_path / "secret-split.npz", tmp_path / "split.html"
    np.savez(source, **arrays, **words)
    code, said, _ = run("export", source, "--no-umap", "--title", MARKUP, "--out", file)
    assert code == 0
    assert "secret-split.npz" in said
    assert "secret" not in everything_in(file.read_text())
    assert tmp_path.name not in everything_in(file.read_text())
    assert not (tmp_path / "cache").exists()

    result = audit(**sets, **{key: value for key, value in words.items() if not key.endswith("ids")})
    page = visit(file)
    assert_shows(page, result)
    assert page.title() == page.locator("h1").inner_text() == MARKUP
    assert page.get_by_role("radio").count() == 0
    assert [each.verdict for each in result.ood_sets.values()] == ["leak", "no_leak_found"]
    for name, each in result.ood_sets.items():
        page.get_by_label("Look at").select_option(f"Set {name}")
        assert_shows(page, each)
        assert (shown_table(page, "map")["set"] == "OOD test").sum() == 80

    assert run("export", source, "--no-umap", "--previews", "--out", file)[0] == 0
    assert "secret/fit-7.png" in everything_in(file.read_text())


@pytest.fixture
def own_bundle(tmp_path):
    folder = tmp_path / "secret-folder"
    rows = write_bundle(folder, [MARKUP, "b", "c"], model="/home/secret/model", arguments=["secret.csv"]).rows
    rows.assign(name="secret.txt").to_parquet(folder / ROWS)
    noise = np.random.default_rng(0)
    pd.DataFrame({"text": [f"secret <b>{noise.bytes(40).hex()}" for _ in rows.index]}).to_parquet(folder / PREVIEWS)
    return open_bundle(folder)


def test_a_users_bundle_keeps_its_names_as_text_and_shows_its_texts_only_when_asked(run, visit, own_bundle, tmp_path):
    file = tmp_path / "own.html"
    assert run("export", own_bundle.folder, "--no-umap", "--out", file)[0] == 0
    assert "secret" not in everything_in(file.read_text())

    options = ("--no-umap", "--previews", "--hold-out", "c", "--hold-out", "b", "--only", MARKUP, "--share", 0.5)
    assert run("export", own_bundle.folder, *options, "--out", file)[0] == 0
    explorer, page = Explorer(own_bundle), visit(file)
    assert_shows(page, explorer.audit(Setting(("b", "c"), share=0.5)))
    page.get_by_label("Held-out class").select_option(MARKUP)
    expect(page.locator("#about")).to_contain_text(MARKUP)
    assert_shows(page, explorer.audit(Setting(MARKUP, share=0.5)))
    top = shown_table(page, "map").iloc[-1]
    place = "([x, y]) => [charts.map.scale('x')(x), charts.map.scale('y')(y)].map((p, i) => p + charts.map.origin()[i])"
    x, y = page.evaluate(place, [top["x"], top["y"]])
    padding = page.evaluate("charts.map.padding().left")
    page.locator("#map canvas").hover(position={"x": x + padding, "y": y + padding})
    expect(page.locator("#vg-tooltip-element")).to_contain_text(top["text"])
    expect(page.locator("#vg-tooltip-element")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_previews_give_way_to_the_size_limit(own_bundle, monkeypatch):
    def export(**options):
        return pages.bundle_page(Explorer(own_bundle), Setting("b"), only=["b"], **options)

    bare = len(export().encode())
    monkeypatch.setattr(pages, "MOST_BYTES", bare + 15_000)
    page = export(previews=True)
    assert len(page.encode()) < pages.MOST_BYTES
    assert 100 < len(unpacked(page, "previews")) < len(own_bundle.labels)
    assert "only some rows" in page
    monkeypatch.setattr(pages, "MOST_BYTES", bare - 1000)
    with pytest.raises(InputError, match="would be over"):
        export()


def test_a_condition_with_no_fine_tuned_backbone_is_left_out():
    explorer = Explorer(open_bundle("tobacco3482"))
    setting = Setting("Memo", features="fine-tuned")
    assert views.class_choices(explorer, setting, ["Note"]) == [("Memo",), ("Note",)]
    shown = views.bundle_views(explorer, [replace(setting, held_out=("Note",))], pages.Rule(), False, None)
    assert [(view.condition, view.scene.map.method) for view in shown] == [("Leaked", "UMAP"), ("Fit-excluded", "UMAP")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--out", "page.txt"), "ending in .html"),
        (("--out", "page.html", "--only", "lorry"), "'lorry' is not a class"),
        (("--out", "page.html", "--treat-as", "table"), "--treat-as is for a split"),
        (("--out", "page.html"), "Name the ones to show with --only"),
    ],
)
def test_bad_options_are_refused_before_any_audit(run, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(views, "MOST_CLASSES", 9)
    monkeypatch.setattr(Explorer, "audit", None)
    code, _, error = run("export", "cifar10", *options)
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert message in error


def test_missing_umaps_are_made_and_aligned(run, tmp_path):
    bundle, file = write_bundle(tmp_path / "bundle"), tmp_path / "page.html"
    assert run("export", bundle.folder, "--only", "bee", "--out", file)[0] == 0
    assert {view["method"] for view in unpacked(file.read_text(), "data")["views"]} == {"UMAP"}
    atlas = space_atlas(Explorer(bundle).space(Setting("bee", "retrained")))
    before, after = atlas.anchor.atlas.saved(), atlas.saved()
    centres = [pd.DataFrame(points).groupby(bundle.labels).median().drop("bee") for points in (before, after)]
    assert cdist(*centres).argmin(1).tolist() == [0, 1, 2, 3, 4]
