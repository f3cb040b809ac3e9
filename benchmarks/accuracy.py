"""How often the verdict is right, beside the paper's rule. docs/benchmarks.md says how to run it.

python -m benchmarks.accuracy EMBEDDINGS [--tuning]
"""

import argparse
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from oodleak_core.checks.fit_set.excess import power_bound
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from benchmarks import settings
from benchmarks.settings import Setting
from oodleak_core.api import repair
from oodleak_core.pipeline import audit_split
from oodleak_core.readers.from_arrays import split_from

# Bundles, and how many of their classes are held out in turn. No threshold was chosen on REPORTED.
TUNING = {"cifar10-resnet18": 10, "fashion-mnist-dinov2": 10, "tobacco3482-minilm": 10, "clinc150-minilm": 10}
REPORTED = {
    "cifar100-dinov2": 30,
    "cifar100-dinov2+superclasses": 14,
    "newsgroups-minilm": 20,
    "mnist-dinov2": 10,
    "textures-dinov2": 10,
    "scenes-dinov2": 6,
}
PAIRED = (
    ("cifar10-dinov2", "cifar100-dinov2"),
    ("tiny_imagenet-dinov2", "mnist-dinov2", "textures-dinov2", "scenes-dinov2"),
)
MEMORISED_CLASSES, MANY_CLASS_DRAWS = 6, 10
CLEAN = ("clean", "wide", "pair", "none of 20", "none of 20, no labels")
AWKWARD = ("proportions", "shifted", "20 OOD rows")
Job = Callable[[], Iterator[Setting]]


def jobs(folder: Path, tuning: bool) -> Iterator[tuple[str, Job]]:
    for name, count in (TUNING if tuning else REPORTED).items():
        classes = np.random.default_rng(0).permutation(settings.load(folder / name).classes).tolist()
        for held_out in classes[:count]:
            yield name, partial(_cut, settings.class_settings, folder / name, held_out)
        for held_out in classes[:MEMORISED_CLASSES]:
            yield name, partial(_cut, settings.memorised_settings, folder / name, held_out)
        for seed in range(MANY_CLASS_DRAWS if len(classes) >= 100 else 0):
            yield name, partial(_cut, settings.many_class_settings, folder / name, seed)
    for inside in () if tuning else PAIRED[0]:
        for outside in chain(*PAIRED):
            if outside != inside:
                yield inside, partial(_pair, folder / inside, folder / outside)


def _cut(cutter: Callable[..., Iterator[Setting]], bundle: Path, choice: str | int) -> Iterator[Setting]:
    return cutter(settings.load(bundle), choice)


def _pair(inside: Path, outside: Path) -> Iterator[Setting]:
    yield settings.pair_setting(settings.load(inside), settings.load(outside))


def run(job: tuple[str, Job]) -> list[dict[str, Any]]:
    records, clean, whole = [], None, None
    with threadpool_limits(1):
        for setting in job[1]():
            records.append({"bundle": job[0], **grade(setting)})
            if setting.features == "frozen" and setting.case == "whole":
                whole = setting
            if setting.features == "frozen" and setting.case == "clean":
                clean = records[-1]
        # Plant just the leak that a clean audit claims it would catch.
        if whole and clean and clean["verdict"] == "no_leak_found":
            keep = ~whole.leaked | (np.cumsum(whole.leaked) <= clean["smallest_catch"])
            stated = replace(whole, case="stated leak", fit=whole.fit[keep], leaked=whole.leaked[keep])
            records.append({"bundle": job[0], **grade(stated)})
    return records


def grade(setting: Setting) -> dict[str, Any]:
    split = split_from(setting.fit, setting.id_test, setting.ood_test, **setting.labels)
    result = audit_split(split)
    truth, suspects = int(setting.leaked.sum()), result.suspects
    record = {
        "case": setting.case,
        "features": setting.features,
        "held_out": setting.held_out,
        "verdict": result.verdict,
        "found": " ".join(result.judgement.found),
        "fired": result.fingerprint.fired,
        "decodability": result.fingerprint.decodability,
        "truth": truth,
        "bound": power_bound(len(setting.fit), len(setting.id_test), 0.01),
        "smallest_catch": result.checks["fit_set"].evidence.get("smallest_catch"),
        **vars(result.leaked_rows),
    }
    if truth and result.verdict == "leak":
        record["top_half"] = setting.leaked[suspects[: max(1, len(suspects) // 2)]].mean()
    if setting.case == "whole" and setting.features == "frozen" and result.verdict == "leak":
        repaired = repair(split, result)
        removed = setting.leaked[repaired.removed["row"]]
        ideal = audit_split(split.with_rows("fit", np.flatnonzero(~setting.leaked))).metrics
        record["leaked_left"], record["clean_lost"] = (
            1 - removed.sum() / truth,
            (~removed).sum() / (~setting.leaked).sum(),
        )
        record |= {f"gap_{name}": repaired.auroc_after[name] - ideal[name].auroc for name in ("mahalanobis", "knn")}
    return record


def rate(hits: pd.Series) -> str:
    """A share with its count and its 95% Wilson interval."""
    if hits.empty:
        return "none"
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return f"{hits.mean():.1%} ({hits.sum()}/{len(hits)}; {100 * low:.1f}–{100 * high:.1f})"


def report(table: pd.DataFrame) -> Iterator[str]:
    case = table["case"]
    parts = {
        "whole class": case == "whole",
        "a quarter": case == "quarter",
        "a quarter, where decodability ≥ 0.95": (case == "quarter") & (table["decodability"] >= 0.95),
        "a tenth, at twice the power bound or more": (case == "tenth") & (table["truth"] >= 2 * table["bound"]),
        **{name: case == name for name in ("stated leak", "in ID test too", "one of 20", "one of 20, no labels")},
        "clean, all": case.isin(CLEAN),
        "clean: memorised fit set": (case == "clean") & (table["features"] == "memorised"),
        "clean: more features than rows": case == "wide",
        "clean: another data set as OOD": case == "pair",
        "clean, with labels": case == "clean, labelled",
        "awkward, all": case.isin(AWKWARD),
        **{f"awkward: {name}": case == name for name in AWKWARD},
    }
    yield "| Case | Called leak | Inconclusive | Paper's rule fires |\n|---|---|---|---|"
    for name, chosen in parts.items():
        rows = table[chosen]
        shares = (rows["verdict"] == "leak", rows["verdict"] == "inconclusive", rows["fired"])
        yield f"| {name} | {' | '.join(map(rate, shares))} |"

    whole = table[case == "whole"]
    ranked = table[case.isin(settings.SHARES) & (table["decodability"] >= 0.95)]["top_half"].dropna()
    other_checks = ~table["found"].isin(["", "duplicates"])
    fixed = whole.dropna(subset="gap_knn")
    figures = {
        "Clean, called leak by a check other than duplicates": rate(other_checks[case.isin(CLEAN)]),
        "Awkward, called leak by a check other than duplicates": rate(other_checks[case.isin(AWKWARD)]),
        "Whole class: median error of the estimate": f"{(whole['estimate'] / whole['truth'] - 1).abs().median():.1%}",
        "Whole class: the interval covers the truth": rate(whole["truth"].between(whole["low"], whole["high"])),
        "Top half of the suspects truly leaked, decodability ≥ 0.95": f"{ranked.mean():.1%} (mean of {len(ranked)})",
        "Repair by score: median leaked rows left": f"{fixed['leaked_left'].median():.1%}",
        "Repair by score: median clean rows lost": f"{fixed['clean_lost'].median():.1%}",
        "Repair by score: kNN AUROC within 0.02 of the true removal": rate(fixed["gap_knn"].abs() <= 0.02),
        "Repair by score: Mahalanobis AUROC within 0.02": rate(fixed["gap_mahalanobis"].abs() <= 0.02),
    }
    yield "\n| Figure | Measured |\n|---|---|"
    yield from (f"| {name} | {value} |" for name, value in figures.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embeddings", type=Path, help="the folder that benchmarks.embeddings filled")
    parser.add_argument("--tuning", action="store_true", help="use the tuning sets instead of the reported ones")
    parser.add_argument("--records", type=Path, help="also save one CSV line a setting")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(chain.from_iterable(pool.map(run, jobs(arguments.embeddings, arguments.tuning))))
    if arguments.records:
        table.to_csv(arguments.records, index=False)
    print("\n".join(report(table)))


if __name__ == "__main__":
    main()
