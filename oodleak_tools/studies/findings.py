"""A study's results beside the published figures. Those are typed in here; ours all come from the record."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from oodleak_core.comparison import leaderboard_text
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import share_interval
from oodleak_core.support.wording import with_interval
from oodleak_core.views.text import CONDITION_NAMES, VERDICTS, wrap
from oodleak_tools.studies.plan import TITLES
from oodleak_tools.studies.records import Record

Row = dict[str, Any]
SOURCE = (
    "The paper is V. B. Balachandran, Decodable but Not Detectable, arXiv:2607.19393. We work from its abstract and "
    "from summaries of it, not from its full text or code, and tuned nothing toward its figures."
)
# OpenOOD v1.5 (arXiv:2306.09301), CIFAR-10, ResNet-18 trained from scratch: near and far AUROC.
PUBLISHED = {
    "msp": (0.880, 0.907),
    "energy": (0.876, 0.912),
    "mds": (0.842, 0.897),
    "rmds": (0.898, 0.922),
    "knn": (0.906, 0.930),
    "vim": (0.887, 0.935),
}
DIFFERENCES = {
    "battery": [
        "The verdict sees embeddings alone here, so it speaks of the fit set. The matched controls still have "
        "training exposure: given their provenance, oodleak calls them a leak.",
        "Unless the run is at full size, the models see fewer and smaller images than the paper's, and only their "
        "last blocks train. Classes are then less decodable and less tight, which is the likely reason when the "
        "paper's rule fires less often here.",
    ],
    "pairs": [
        "The summaries do not list the paper's pairs, so these are our own. With weaker features a hard pair may "
        "stay under the rule's 0.95 decodability, and a far one may be missed by its detectors.",
        "Tiny ImageNet is not cleaned, and some of its classes are CIFAR's. WordNet names them, and each such pair is "
        "also audited without them. Newsgroups posts are cross-posted and quoted, which makes real copies.",
    ],
    "protocol": [
        "The paper's 0.326 → 0.911 is its PRS detector on LayoutLMv3, which reads page images. We have OCR text only, "
        "a small text encoder, and our own reconstruction of PRS, scored by Mahalanobis.",
        "A model that trains only its last blocks keeps much of its pretrained features, so leaking a class and "
        "leaving it out move the score less than they would after full training.",
    ],
    "perturbation": [
        "The signature is our reconstruction: three numbers for each masked head, all in the trained blocks. A richer "
        "one, over every block, would give the reader more to work with.",
        "The paper also finds PRS often behind Isolation Forest; its summaries give no figures for that.",
    ],
    "openood": [
        "OpenOOD trains a ResNet-18 from scratch on all 50,000 images at 32 px; this one is pretrained on ImageNet "
        "and fine-tuned briefly on a sample. Its far sets are MNIST, SVHN, Textures and Places365; here SVHN is "
        "missing, Textures has 10 of 47 classes, and Scenes stands in for Places365.",
        "OpenOOD tunes some settings on a validation set; these are fixed. MDS and RMDS use a shrunk covariance here.",
    ],
}


def headline(record: Record) -> str:
    rows = record["settings"]
    if record["study"] == "battery":
        leaked, clean = ([row for row in rows if row["leaked"] == side] for side in (True, False))
        caught, passed = sum(map(_is_leak, leaked)), sum(not _is_leak(row) for row in clean)
        fired, silent = sum(map(_fired, leaked)), sum(not _fired(row) for row in clean)
        return (
            f"oodleak catches {caught} of {len(leaked)} leaks and passes {passed} of {len(clean)} clean settings. "
            f"On the same models, the paper's rule catches {fired} and passes {silent}."
        )
    if record["study"] == "pairs":
        return (
            f"oodleak reports a fit-set leak on {sum(map(_leaks_in_fit, rows))} of {len(rows)} clean pairs, and the "
            f"paper's rule fires on {sum(map(_fired, rows))}. Copies of OOD rows were found in "
            f"{sum(map(_has_copies, rows))}, and overlapping classes in {sum(map(_overlaps, rows))}."
        )
    if record["study"] == "protocol":
        best = _by_condition(rows, lambda row: row["best_unsupervised"])
        means = best.mean()
        return (
            f"Over {len(best)} retrains, the best detector's mean AUROC is {means['leaked']:.2f} leaked and "
            f"{means['retrained']:.2f} under leave-class-out. "
            f"Cleaning only the fit set gives {means['fit-excluded']:.2f}."
        )
    if record["study"] == "perturbation":
        reader, best = (
            np.mean([row["signature"][key] for row in rows]) for key in ("decodability", "best_unsupervised")
        )
        plain = np.mean([_area(row, "mahalanobis") for row in rows])
        return (
            f"On the perturbation signature the reader's mean AUROC is {reader:.2f}, and the best detector's "
            f"{best:.2f}. Mahalanobis on plain embeddings gets {plain:.2f}."
        )
    return leaderboard_text.headline(rows[0])


def beside_published(record: Record) -> pd.DataFrame:
    return TABLES[record["study"]](record["settings"])


def method(record: Record) -> str:
    made = record["provenance"]
    models = "; ".join(f"{title} {_training(model)}" for title, model in made["models"].items())
    rows = ", ".join(f"{count:,} {name}" for name, count in made["rows"].items())
    kind = "Stored result" if record["stored"] else "Run"
    return f"{kind} of {made['date']}, on {made['device']}. {models}. Rows: {rows}."


def title(row: Row) -> str:
    kind = str(CONDITION_NAMES.get(row["kind"], row["kind"])).lower()
    return f"{row['model']}, {TITLES[row['dataset']]} → {row['ood']} ({kind})"


def verdict(row: Row) -> str:
    overlap = f"; {len(row['overlap'])} classes overlap" if _overlaps(row) else ""
    return VERDICTS[row["verdict"]] + ", by copies" * (row["found"] == ["duplicates"]) + overlap


def plotted(record: Record) -> list[Row]:
    """The settings with the figures that the study is about: for perturbation, those of the signature."""
    return [row | row["signature"] if record["study"] == "perturbation" else row for row in record["settings"]]


def settings_table(record: Record) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "setting": title(row),
            "accuracy": row["accuracy"],
            **{name: _area(row, detector) for detector, name in DETECTORS.items()},
            "decodability": row["decodability"],
            "paper's rule": "fires" if _fired(row) else "silent",
            "verdict": verdict(row).lower(),
        }
        for row in plotted(record)
    ).set_index("setting")


def summary(record: Record) -> str:
    is_paper = record["study"] != "openood"
    detail = (
        settings_table(record).to_string(float_format="{:.2f}".format)
        if is_paper
        else leaderboard_text.summary(record["settings"][0])
    )
    notes = [*DIFFERENCES[record["study"]], *[SOURCE] * is_paper]
    parts = [
        wrap(method(record)),
        detail,
        beside_published(record).to_string(),
        wrap(headline(record)),
        *map(wrap, notes),
    ]
    return "\n\n".join(parts)


def _training(model: Row) -> str:
    size = f"{model['size']} {model['unit']}" if model["size"] else "its own size"
    blocks = {None: "all blocks", 1: "the last block"}.get(model["blocks"], f"the last {model['blocks']} blocks")
    return f"at {size}, {blocks} trained for {model['epochs']} epochs"


def _fired(row: Row) -> bool:
    return bool(row["fingerprint_fired"])


def _is_leak(row: Row) -> bool:
    return bool(row["verdict"] == "leak")


def _leaks_in_fit(row: Row) -> bool:
    """A fit-set leak that does not go away with the classes that really overlap."""
    return all("fit_set" in each["found"] for each in (row, row.get("without_overlap", row)))


def _has_copies(row: Row) -> bool:
    return "duplicates" in row["found"]


def _overlaps(row: Row) -> bool:
    return bool(row.get("overlap"))


def _area(row: Row, detector: str) -> float:
    return float(row["detectors"][detector]["auroc"])


def _share(rows: list[Row], test: Callable[[Row], bool]) -> str:
    low, high = share_interval(count := sum(map(test, rows)), len(rows))
    return f"{count}/{len(rows)} ({low:.0%}–{high:.0%})"


def _bounded(area: Row) -> str:
    return with_interval(area["auroc"], area["low"], area["high"])


def _by_condition(rows: list[Row], figure: Callable[[Row], float]) -> pd.DataFrame:
    table = pd.DataFrame((row["dataset"], row["ood"], row["kind"], figure(row)) for row in rows)
    return table.pivot_table(3, [0, 1], 2)


def _table(rows: dict[str, list[str]], *columns: str) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(columns))


def _battery(rows: list[Row]) -> pd.DataFrame:
    def passed(kinds: tuple[str, ...], paper: str) -> list[str]:
        some = [row for row in rows if row["kind"] in kinds]
        return [paper, _share(some, lambda row: not _fired(row)), _share(some, lambda row: not _is_leak(row))]

    leaked, clean = ([row for row in rows if row["leaked"] == side] for side in (True, False))
    table = {
        "Leaks caught": ["18/20", _share(leaked, _fired), _share(leaked, _is_leak)],
        "Clean settings passed": passed(("matched control", "novel source"), "31/32"),
        "Matched controls passed": passed(("matched control",), "20/20"),
        "Novel sources passed": passed(("novel source",), "11/12"),
        "Passed, but as inconclusive": ["", "", str(sum(row["verdict"] == "inconclusive" for row in clean))],
    }
    return _table(table, "The paper", "Its rule, here (95% interval)", "oodleak's verdict (95% interval)")


def _pairs(rows: list[Row]) -> pd.DataFrame:
    groups = {
        "Alarms on image pairs": ("1/24", [row for row in rows if "images" in row["kind"]]),
        "on far pairs": ("0", [row for row in rows if row["kind"] == "far images"]),
        "on CIFAR-100 → CIFAR-10": ("1", [row for row in rows if row["ood"] == TITLES["cifar10"]]),
        "Alarms on text settings": ("not in the summaries", [row for row in rows if "text" in row["kind"]]),
    }
    table = {name: [paper, _share(some, _fired), _share(some, _leaks_in_fit)] for name, (paper, some) in groups.items()}
    table["Class overlap, by WordNet"] = ["", "", str(sum(map(_overlaps, rows)))]
    table["Called a leak for copied rows"] = ["", "", str(sum(map(_has_copies, rows)))]
    table["Inconclusive"] = ["", "", str(sum(row["verdict"] == "inconclusive" for row in rows))]
    return _table(table, "The paper", "Its rule, here (95% interval)", "oodleak's fit-set check (95% interval)")


def _protocol(rows: list[Row]) -> pd.DataFrame:
    memo = [row for row in rows if "signature" in row]
    table = {
        "Memo, the paper's PRS": ["0.326", "", "0.911"],
        "Memo, our PRS": [_bounded(row["signature"]["detectors"]["mahalanobis"]) for row in memo],
        **{f"Memo, {name}": [_bounded(row["detectors"][key]) for row in memo] for key, name in DETECTORS.items()},
    }
    best = _by_condition(rows, lambda row: row["best_unsupervised"])[list(CONDITION_NAMES)]
    for dataset, some in best.groupby(level=0, sort=False):
        reach = special.stdtrit(len(some) - 1, 0.975) * some.sem()
        means = [f"{mean:.3f} ± {half:.2f}" for mean, half in zip(some.mean(), reach, strict=True)]
        table[f"{TITLES[str(dataset)]}, best detector, mean of {len(some)}"] = means
    kinds = [[row for row in rows if row["kind"] == kind] for kind in CONDITION_NAMES]
    table["The paper's rule fires"] = [_share(some, _fired) for some in kinds]
    table["Fit-set leak, from embeddings alone"] = [_share(some, _leaks_in_fit) for some in kinds]
    table["Copied rows found"] = [str(sum(map(_has_copies, some))) for some in kinds]
    table["Inconclusive, from embeddings alone"] = [
        str(sum(row["verdict"] == "inconclusive" for row in some)) for some in kinds
    ]
    return _table(table, *CONDITION_NAMES.values())


def _perturbation(rows: list[Row]) -> pd.DataFrame:
    table = {"The paper": ["0.87–1.00", "no better than embeddings", "", "", ""]}
    for row in rows:
        signature = row["signature"]
        areas = [*map(signature["detectors"].__getitem__, DETECTORS), row["detectors"]["mahalanobis"]]
        table[f"{row['model']}, {row['ood']}"] = [f"{signature['decodability']:.3f}", *map(_bounded, areas)]
    return _table(table, "PRS: reader", *(f"PRS: {name}" for name in DETECTORS.values()), "Embeddings: Mahalanobis")


def _openood(rows: list[Row]) -> pd.DataFrame:
    table = {}
    for name, (near, far) in PUBLISHED.items():
        ours = rows[0]["detectors"][name]
        here = [f"{ours['groups'][group]['auroc']:.3f}" for group in ("near", "far")]
        table[ours["title"]] = [f"{near:.3f}", here[0], f"{far:.3f}", here[1]]
    return _table(table, "Near, published", "Near, here", "Far, published", "Far, here")


TABLES = {
    "battery": _battery,
    "pairs": _pairs,
    "protocol": _protocol,
    "perturbation": _perturbation,
    "openood": _openood,
}
