"""How often the verdict is right, beside the paper's rule. docs/benchmarks.md says how to run it.

python -m benchmarks.accuracy SOURCES [--tuning]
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
from threadpoolctl import threadpool_limits

from benchmarks import kinds, settings
from benchmarks.accuracy_tables import report
from benchmarks.settings import Setting
from benchmarks.table_kinds import table_settings
from oodleak_core import audit, repair
from oodleak_core.checks.evidence.excess import power_bound
from oodleak_core.pipeline import open_case
from oodleak_core.scoring.metrics import auroc
from oodleak_core.views.audit import Audit

# Bundles, and which of their shuffled classes are held out in turn. No threshold was chosen on the reported ones.
TUNING = {
    "cifar10-resnet18": slice(10),
    "fashion-mnist-dinov2": slice(10),
    "tobacco3482-minilm": slice(10),
    "clinc150-minilm": slice(10),
    "cifar100-dinov2": slice(30),
    "cifar100-dinov2+superclasses": slice(14),
}
REPORTED = {
    "cifar100-dinov2": slice(30, 45),
    "cifar100-dinov2+superclasses": slice(14, 20),
    "newsgroups-minilm": slice(20),
    "mnist-dinov2": slice(10),
    "textures-dinov2": slice(10),
    "scenes-dinov2": slice(6),
}
TUNING_TABLES = ("PageBlocks", "SpamBase", "Waveform", "annthyroid", "cardio", "mammography", "satellite", "yeast")
REPORTED_TABLES = ("Cardiotocography", "Pima", "Wilt", "fault", "landsat", "pendigits", "shuttle", "vowels")
PAIRED = (
    ("cifar10-dinov2", "cifar100-dinov2"),
    ("tiny_imagenet-dinov2", "mnist-dinov2", "textures-dinov2", "scenes-dinov2"),
)
MEMORISED_CLASSES, MANY_CLASS_DRAWS, KIND_DRAWS, TABLE_DRAWS = 6, 10, 9, 5
Job = tuple[str, Callable[[], Iterator[Setting]]]


def jobs(sources: Path, tuning: bool) -> Iterator[Job]:
    folder, seeds = sources / "bench", range(30) if tuning else range(30, 60)
    for name, chosen in (TUNING if tuning else REPORTED).items():
        classes = np.random.default_rng(0).permutation(settings.load(folder / name).classes).tolist()
        cuts: list[tuple[Callable[..., Iterator[Setting]], Any]] = [
            (settings.class_settings, classes[chosen]),
            (settings.memorised_settings, classes[chosen][:MEMORISED_CLASSES]),
            (settings.many_class_settings, seeds[: MANY_CLASS_DRAWS if len(classes) >= 100 else 0]),
            (kinds.settings_of, seeds[:KIND_DRAWS]),
        ]
        for cutter, choices in cuts:
            yield from ((name, partial(_cut, cutter, folder / name, choice)) for choice in choices)
    for name in TUNING_TABLES if tuning else REPORTED_TABLES:
        for seed in range(TABLE_DRAWS):
            yield name, partial(table_settings, sources / "tables" / f"{name}.npz", seed)
    for inside in () if tuning else PAIRED[0]:
        for outside in chain(*PAIRED):
            if outside != inside:
                yield inside, partial(_pair, folder / inside, folder / outside)


def _cut(cutter: Callable[..., Iterator[Setting]], bundle: Path, choice: str | int) -> Iterator[Setting]:
    return cutter(settings.load(bundle), choice)


def _pair(inside: Path, outside: Path) -> Iterator[Setting]:
    yield settings.pair_setting(settings.load(inside), settings.load(outside))


def run(job: Job) -> list[dict[str, Any]]:
    records, catch, whole = [], None, None
    with threadpool_limits(1):
        for setting in job[1]():
            records.append(grade(setting))
            if setting.features != "trained" and setting.case in ("whole", "table: anomalies in the fit set"):
                whole = setting
            if setting.features != "trained" and setting.case in ("clean", "table: clean"):
                catch = records[-1]["smallest_catch"] if records[-1]["verdict"] == "no_leak_found" else None
        if whole and catch and catch <= whole.leaked.sum():  # plant just the leak that the clean audit would catch
            keep = ~whole.leaked | (np.cumsum(whole.leaked) <= catch)
            case = "table: stated leak" if whole.features == "table" else "stated leak"
            records.append(grade(replace(whole, case=case, fit=whole.fit[keep], leaked=whole.leaked[keep])))
    return [{"bundle": job[0], **record} for record in records]


def grade(setting: Setting) -> dict[str, Any]:
    result = audit(setting.fit, setting.id_test, setting.ood_test, **setting.labels, progress=False)
    truth, named = int(setting.leaked.sum()), result.checks["misfiled_rows"].rows
    record = {
        "case": setting.case,
        "features": setting.features,
        "held_out": setting.held_out,
        "verdict": result.verdict,
        "decided_by": " ".join(result.judgement.found or result.judgement.unsure),
        "fired": result.fingerprint.fired,
        "decodability": result.fingerprint.decodability,
        "truth": truth,
        "bound": power_bound(result.counts["fit"], result.counts["id_test"], 0.01),
        "smallest_catch": result.judgement.smallest_catch,
        "misfiled_named": len(named),
        "misfiled_right": int(setting.leaked[named].sum()),
        **vars(result.leaked_rows),
    }
    if truth and result.verdict == "leak" and len(result.suspects):
        record["top_half"] = setting.leaked[result.suspects[: max(1, len(result.suspects) // 2)]].mean()
    if setting.case == "whole" and setting.features == "frozen" and result.verdict == "leak":
        record |= _grade_repair(setting, result)
    return record


def _grade_repair(setting: Setting, result: Audit) -> dict[str, float]:
    repaired, n_id = repair(result), len(setting.id_test)
    was_leaked = setting.leaked[repaired.removed["row"]]
    ideal = open_case(result.get_split().with_rows("fit", np.flatnonzero(~setting.leaked)), seed=0).fitted.scores
    return {
        "leaked_left": 1 - was_leaked.sum() / setting.leaked.sum(),
        "clean_lost": (~was_leaked).sum() / (~setting.leaked).sum(),
        **{f"gap_{name}": repaired.auroc_after[name] - auroc(ideal[name][:n_id], ideal[name][n_id:]) for name in ideal},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, help="the data folder, with the bench/ that benchmarks/embed.sh filled")
    parser.add_argument("--tuning", action="store_true", help="use the tuning sets instead of the reported ones")
    parser.add_argument("--records", type=Path, help="also save one CSV line a setting")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(chain.from_iterable(pool.map(run, jobs(arguments.sources, arguments.tuning))))
    if arguments.records:
        table.to_csv(arguments.records, index=False)
    print("\n".join(report(table)))


if __name__ == "__main__":
    main()
