"""Time each command, function and page on a small and a ten times larger input: python -m benchmarks.interfaces

The inputs are made up, at a width and class count that nothing was tuned on. Commands include their imports.
"""

import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import Page

import oodleak_core as oodleak
from benchmarks.browser import APP, WINDOW, become_owner, chromium, idle, serving
from benchmarks.speed import timed
from oodleak_core.explorer.scenes import SCORED_MAPS, space_atlas
from oodleak_core.readers.labelled_data import bundle_of
from oodleak_core.sets.row_set import RowSet
from oodleak_core.support import cache

ROWS, WIDTH, CLASSES = 4000, 512, 12
Jobs = Iterator[tuple[str, Callable[[], Any]]]


def write_inputs(folder: Path, n_fit: int) -> dict[str, Any]:
    rng = np.random.default_rng(n_fit)
    centres = rng.normal(0, 0.15, (CLASSES, WIDTH))
    parts: dict[str, Any] = {}
    for name, count, classes in (
        ("fit", n_fit, (0, CLASSES)),
        ("id_test", n_fit // 4, (1, CLASSES)),
        ("ood_test", n_fit // 20, (0, 1)),
    ):
        labels = parts[f"{name}_labels"] = rng.integers(*classes, count)
        parts[name] = np.maximum(rng.normal(centres[labels]), 0).astype(np.float32)
    np.savez(folder / "split.npz", **parts)
    names = ("fit", "id_test", "ood_test")
    table = pd.concat(
        pd.DataFrame(parts[name]).add_prefix("f").assign(split=name, label=parts[f"{name}_labels"]) for name in names
    )
    table.to_parquet(folder / "split.parquet", index=False)
    table.to_csv(folder / "split.csv", index=False, float_format="%.5g")
    bundle_of({"fit": RowSet(parts["fit"], parts["fit_labels"])}, folder / "bundle", {})
    explorer = oodleak.Explorer(oodleak.open_bundle(folder / "bundle"))
    atlas = space_atlas(explorer.space(oodleak.Setting(explorer.bundle.classes[:1])))
    maps: dict[str, Any] = {atlas.content_key: rng.random((n_fit, 2))}
    np.savez(folder / "bundle" / SCORED_MAPS, **maps)  # or a UMAP worker would share the cores
    return parts


def command(folder: Path, words: str) -> None:
    if (done := subprocess.run(["oodleak", *shlex.split(words)], cwd=folder, capture_output=True)).returncode == 2:
        raise RuntimeError(done.stderr.decode())


def print_times(seconds: dict[str, list[float]], count: int, unit: str) -> None:
    print(f"| Job | {count:,} {unit} | {10 * count:,} | Ratio |\n|---|---|---|---|")
    for name, (small, large) in seconds.items():
        print(f"| {name} | {small:.1f} s | {large:.1f} s | {large / small:.1f}× |")


def command_jobs(folder: Path) -> Jobs:
    for words in (
        "audit split.npz",
        "audit split.parquet",
        "audit split.csv",
        "audit split.npz --report a.html --save-scores a.csv",
        "repair split.npz --out repaired.npz",
        "compare split.npz",
        "sweep bundle --features frozen",
    ):
        yield f"`oodleak {words}`", partial(command, folder, words)


def python_jobs(folder: Path, parts: dict[str, Any]) -> Jobs:
    yield "`audit()`", lambda: oodleak.audit(**parts, progress=False)
    yield "`read_split()` of the CSV", lambda: oodleak.read_split(folder / "split.csv")
    split, result = oodleak.read_split(folder / "split.npz"), oodleak.audit(**parts, progress=False)
    yield "a result in a notebook", result._repr_html_
    yield "`repair()` after an audit", lambda: oodleak.repair(split, result)
    yield "`compare()`", lambda: oodleak.compare(split, progress=False)
    shown: list[Any] = []
    yield "`explore()`", lambda: shown.append(oodleak.explore(folder / "bundle"))
    yield "its class picker", lambda: setattr(shown[0].held_out, "value", "3")


def page_jobs(page: Page, address: str, folder: Path) -> Jobs:
    def show(query: str, ready: str) -> None:
        page.goto(f"{address}/{query}")
        page.get_by_text(ready).first.wait_for(timeout=600_000)

    def upload() -> None:
        page.locator("input[type=file]").set_input_files(folder / "split.npz")
        page.locator(".verdict", has_not_text="boots").first.wait_for(timeout=600_000)

    yield "Explore, to the verdict", partial(show, f"explore?demo={folder / 'bundle'}", "The fingerprint")
    idle(page)
    yield (
        "Compare, to the whole leaderboard",
        partial(show, f"compare?demo={folder / 'bundle'}", "None of them decides"),
    )
    idle(page)
    show("audit", "The fingerprint")
    idle(page)
    yield "Audit, from the upload to the verdict", upload


def main() -> None:
    seconds: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as top, serving(APP) as server, chromium() as browser:
        # The first, tiny round only pays for imports.
        for n_fit in (ROWS // 4, ROWS, 10 * ROWS):
            (folder := Path(top) / str(n_fit)).mkdir()
            parts = write_inputs(folder, n_fit)
            cache.KEPT.clear()
            with browser.new_page(viewport=WINDOW) as page:
                become_owner(page, server)
                groups = [python_jobs(folder, parts), page_jobs(page, server.address, folder)]
                if n_fit >= ROWS:
                    groups.insert(0, command_jobs(folder))
                for name, job in (job for group in groups for job in group):
                    took = timed(job)[0]
                    if n_fit >= ROWS:
                        seconds.setdefault(name, []).append(took)
        print_times(seconds, ROWS, "fit rows")
        print("\n| Page that takes no input | Opens in |\n|---|---|")
        for query in (*(f"learn?step={step}" for step in range(1, 8)), "reproduce", "screen"):
            with browser.new_page(viewport=WINDOW) as page:
                start = time.perf_counter()
                page.goto(f"{server.address}/{query}")
                page.locator("canvas.marks").first.wait_for()
                print(f"| {query} | {time.perf_counter() - start:.1f} s |")


if __name__ == "__main__":
    main()
