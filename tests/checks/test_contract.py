"""What every check promises, and that a new one needs only its own file."""

import json
import os
import shutil
import subprocess
from typing import get_args

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browser import APP, chromium, serving
from oodleak_core import audit
from oodleak_core.checks import registry
from oodleak_core.checks.finding import Finding, Status
from oodleak_core.support.paths import APP_FOLDER
from tests.toys import World, named

TOY = """
import numpy as np

from oodleak_core.checks.finding import Finding
from oodleak_core.checks.registry import check


@check("Toy rows", "whether the toy is broken", "no broken toy")
def toy(case):
    return Finding("found", "The toy is broken.", rows=np.array([3]), removals={"label": np.array([3])})
"""


def splits():
    for leaked in (0, 200):
        sets, labels = World().split(leaked)
        yield sets
        yield sets | named(labels) | {"trained_on": ["ant", "bee"], "ood_val": sets["fit"][:20]}
    yield {name: rows[:6] for name, rows in sets.items()}


@pytest.fixture(scope="module")
def results():
    return [(audit(**split), audit(**split)) for split in splits()]


@pytest.mark.parametrize("name", registry.all_checks())
def test_every_check_gives_a_repeatable_finding_in_whole_sentences(results, name):
    for result, again in results:
        finding = result.checks[name]
        assert json.loads(json.dumps(finding.to_dict(), allow_nan=False)) == again.checks[name].to_dict()
        assert finding.status in get_args(Status)
        for sentence in (finding.sentence, *finding.details, *finding.caveats, *finding.advice):
            assert not sentence[0].islower() and sentence.endswith(".")
        assert len(set(finding.rows)) == len(finding.rows)
        assert np.isin(finding.rows, np.arange(result.counts["fit"])).all()
        assert finding.status == "found" or not finding.removals


@pytest.mark.parametrize(
    ("status", "verdict", "in_paragraph"),
    [
        ("found", "leak", "The audit found a leak. The toy speaks."),
        ("inconclusive", "inconclusive", "nor rules out a leak. The toy speaks."),
        ("not_checked", "no_leak_found", "whether the toy is broken"),
        ("not_found", "no_leak_found", "no broken toy"),
    ],
)
def test_a_further_check_brings_its_own_words(monkeypatch, status, verdict, in_paragraph):
    toy = registry.Check(
        "Toy", "whether the toy is broken", "no broken toy", 100, lambda _: Finding(status, "The toy speaks.")
    )
    monkeypatch.setitem(registry.all_checks(), "toy", toy)
    result = audit(**World().split()[0])
    assert (result.verdict, in_paragraph in result.paragraph) == (verdict, True)
    assert ("The toy speaks" in result.reason) == (verdict != "no_leak_found")


def test_a_check_in_one_new_file_reaches_the_json_the_report_repair_and_the_page(tmp_path):
    shutil.copytree(APP_FOLDER / "oodleak_core", tmp_path / "oodleak_core")
    for name in ("app.py", "pages", "data", ".streamlit", "oodleak_tools"):
        (tmp_path / name).symlink_to(APP_FOLDER / name)
    (tmp_path / "oodleak_core" / "checks" / "toy.py").write_text(TOY)
    np.savez(tmp_path / "a.npz", **World().split()[0])
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}

    def command(words):
        return json.loads(subprocess.run(["oodleak", *words.split()], capture_output=True, **options).stdout)

    found = command("audit a.npz --json --report a.html")
    assert (found["verdict"], found["checks"]["toy"]["status"], found["suspects"]) == ("leak", "found", [3])
    assert "Toy rows: found" in (tmp_path / "a.html").read_text()
    assert [entry["row"] for entry in command("repair a.npz --out b.npz --json")["removed"]] == [3]
    with serving(APP, **options) as server, chromium() as browser:
        page = browser.new_page()
        page.goto(server.address)
        expect(page.locator(".verdict")).to_contain_text("Toy rows: found", timeout=60_000)
