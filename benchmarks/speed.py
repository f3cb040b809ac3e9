"""oodleak against the scikit-learn script and pytorch-ood, on made-up features of real size.

env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python -m benchmarks.speed [audit] [scale]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_ood.detector import KNN, Mahalanobis

from benchmarks.reference import script
from oodleak_core import Explorer, Setting, audit, open_bundle
from oodleak_core.scoring.gaussian import Gaussian, Moments
from oodleak_core.scoring.neighbours import search
from oodleak_core.sets import bundle
from oodleak_core.sets.arrays import blocks
from oodleak_core.support import cache

CLASSES, TRAIN_ROWS, TEST_ROWS, FACTORS = 10, 50_000, 10_000, 128


def made_up(n_rows: int, width: int, seed: int, out: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping classes with a decaying spectrum, noise and a ReLU, in class order as data sets are."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    mixing = (world.normal(size=(FACTORS, width)) / np.arange(3, FACTORS + 3)[:, None] ** 0.5).astype(np.float32)
    centres = world.normal(scale=0.45, size=(CLASSES, FACTORS)).astype(np.float32)
    labels = np.arange(n_rows) * CLASSES // n_rows
    rows = np.empty((n_rows, width), np.float32) if out is None else out
    for block in blocks(rows):
        factors = centres[labels[block]] + rng.standard_normal((len(labels[block]), FACTORS), np.float32)
        rows[block] = np.maximum(factors @ mixing + rng.standard_normal(rows[block].shape, np.float32), 0)
    return rows, labels


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def show(work: str, theirs: float, ours: float, note: str = "") -> None:
    print(f"| {work} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f}× | {note} |", flush=True)


def gap(result: Any, expected: dict[str, float]) -> str:
    return f"{max(abs(result.metrics[name].auroc - area) for name, area in expected.items()):.5f}"


def cold_audit(n_train: int, n_test: int, width: int) -> float:
    """Time a leaked split with labels, so that every check runs. Returns the script's time."""
    (fit, fit_labels), (test, labels) = made_up(n_train, width, 1), made_up(n_test, width, 2)
    sets = {"fit": fit, "id_test": test[labels != 0], "ood_test": test[labels == 0]}
    names = {
        "fit_labels": fit_labels,
        "id_test_labels": labels[labels != 0],
        "ood_test_labels": labels[labels == 0],
    }
    theirs, expected = timed(script, **sets)
    ours, result = timed(audit, **sets, **names, trained_on=range(CLASSES))
    show(f"cold audit, {n_train:,} × {width:,}", theirs, ours, gap(result, expected))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := f"{folder}/split.npz", allow_pickle=False, **sets, **names)
        as_program = f"import numpy; from benchmarks.reference import script; z = numpy.load({file!r}); "
        as_program += "script(z['fit'], z['id_test'], z['ood_test'])"
        their_program, _ = timed(subprocess.run, [sys.executable, "-c", as_program], check=True)
        ours, run = timed(subprocess.run, ["oodleak", "audit", file, "--json"], capture_output=True)
    assert json.loads(run.stdout)["verdict"] == result.verdict
    show("the same as two programs, start-up included", their_program, ours)
    return theirs


def switches(script_leaked: float, folder: Path) -> None:
    (train, train_labels), (test, labels) = made_up(TRAIN_ROWS, 2048, 1), made_up(TEST_ROWS, 2048, 2)
    np.save(folder / bundle.FEATURES, np.concatenate([train, test]))
    parts = np.repeat(["train", "test"], [TRAIN_ROWS, TEST_ROWS])
    table = {"part": parts, "label": np.r_[train_labels, labels].astype(str), "name": "", "digest": 0}
    pd.DataFrame(table).to_parquet(folder / bundle.ROWS)
    bundle.write_manifest(folder, {})
    script_excluded, expected = timed(script, train[train_labels != 3], test[labels != 3], test[labels == 3])

    explorer = Explorer(open_bundle(folder))
    explorer.audit(Setting(("0",), features="frozen"))

    def switch(names: str, condition: Any) -> float:
        return float(np.median([timed(explorer.audit, Setting((n,), condition, features="frozen"))[0] for n in names]))

    show("another class, leaked", script_leaked, switch("123", "leaked"))
    ours = switch("123", "fit-excluded")
    result = explorer.audit(Setting(("3",), "fit-excluded", features="frozen"))
    show("leaked to fit-excluded", script_excluded, ours, gap(result, expected))
    show("another class, fit-excluded", script_excluded, switch("456", "fit-excluded"))
    cache.KEPT.clear()
    ours, _ = timed(Explorer(open_bundle(folder)).sweep, "frozen", ["leaked", "fit-excluded"])
    show(
        "cold sweep (the script's time is 10 × its two above)",
        CLASSES * (script_leaked + script_excluded),
        ours,
    )

    def theirs() -> None:
        for detector in (Mahalanobis(None), KNN(None, k=50)):
            detector.fit_features(torch.from_numpy(train), torch.from_numpy(train_labels))
            detector.predict_features(torch.from_numpy(test))

    ours, _ = timed(lambda: (Gaussian(Moments.of(train)).squared_distances(test), search(test, train, 50)))
    show("Mahalanobis and kNN alone, against pytorch-ood", timed(theirs)[0], ours)


def scale(folder: Path) -> None:
    print("\n| Fit rows × 768, memory-mapped | Time | Per 1,000 rows | Peak heap | Verdict |\n|---|---|---|---|---|")
    test, labels = made_up(TEST_ROWS, 768, 2)
    for n_rows in (128_000, 1_280_000):
        made_up(n_rows, 768, 1, np.lib.format.open_memmap(folder / "fit.npy", "w+", np.float32, (n_rows, 768)))
        tracemalloc.start()
        fit = np.load(folder / "fit.npy", mmap_mode="r")
        seconds, result = timed(audit, fit, test[labels != 0], test[labels == 0])
        heap = tracemalloc.get_traced_memory()[1] / 1e9
        tracemalloc.stop()
        print(f"| {n_rows:,} | {seconds:.1f} s | {1000 * seconds / n_rows:.3f} s | {heap:.2f} GB | {result.verdict} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["audit", "scale"])
    parts = parser.parse_args().parts
    with tempfile.TemporaryDirectory() as folder:
        if "audit" in parts:
            print("| Work | Reference | oodleak | Ratio | Largest AUROC gap |\n|---|---|---|---|---|")
            cold_audit(5_000, 1_000, 384)
            cold_audit(TRAIN_ROWS, TEST_ROWS, 768)
            switches(cold_audit(TRAIN_ROWS, TEST_ROWS, 2048), Path(folder))
        if "scale" in parts:
            scale(Path(folder))


if __name__ == "__main__":
    main()
