"""A study's results beside the published figures. Those are typed in here; ours all come from the record."""

from collections.abc import Callable

import pandas as pd
from scipy import stats

from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import share_interval
from oodleak_core.support.wording import with_interval
from oodleak_core.views.text import CONDITION_NAMES
from oodleak_tools.studies import outcomes
from oodleak_tools.studies.outcomes import Row
from oodleak_tools.studies.plan import TITLES
from oodleak_tools.studies.records import Record

SOURCE = (
    "The paper is V. B. Balachandran, Decodable but Not Detectable, arXiv:2607.19393. We work from its abstract and "
    "from summaries of it, not from its full text or code, and tuned nothing toward its figures."
)
# OpenOOD v1.5 (arXiv:2306.09301), CIFAR-10, ResNet-18 trained from scratch: near and far AUROC.
OPENOOD_AUROCS = {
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
        "one, over every block, would give OracleLDA more to work with.",
        "The paper also finds PRS often behind Isolation Forest; its summaries give no figures for that.",
    ],
    "openood": [
        "OpenOOD trains a ResNet-18 from scratch on all 50,000 images at 32 px; this one is pretrained on ImageNet "
        "and fine-tuned briefly on a sample. Its far sets are MNIST, SVHN, Textures and Places365; here SVHN is "
        "missing, Textures has 10 of 47 classes, and Scenes stands in for Places365.",
        "OpenOOD tunes some settings on a validation set; these are fixed. MDS and RMDS use a shrunk covariance here.",
    ],
}


def beside_published(record: Record) -> pd.DataFrame:
    return TABLES[record["study"]](record["settings"])


def _battery(rows: list[Row]) -> pd.DataFrame:
    def passed(paper: str, some: list[Row]) -> list[str]:
        by_rule = _share(some, lambda row: not outcomes.rule_fired(row))
        by_verdict = _share(some, lambda row: not outcomes.called_a_leak(row))
        return [paper, by_rule, by_verdict]

    leaked, clean = outcomes.leaked_and_clean(rows)
    table = {
        "Leaks caught": ["18/20", _share(leaked, outcomes.rule_fired), _share(leaked, outcomes.called_a_leak)],
        "Clean settings passed": passed("31/32", clean),
        "Matched controls passed": passed("20/20", _of_kind(rows, "matched control")),
        "Novel sources passed": passed("11/12", _of_kind(rows, "novel source")),
        "Passed, but as inconclusive": ["", "", _count(clean, outcomes.is_inconclusive)],
    }
    return _table(table, "The paper", "Its rule, here (95% interval)", "oodleak's verdict (95% interval)")


def _pairs(rows: list[Row]) -> pd.DataFrame:
    def alarms(paper: str, some: list[Row]) -> list[str]:
        return [paper, _share(some, outcomes.rule_fired), _share(some, outcomes.has_fit_set_leak)]

    table = {
        "Alarms on image pairs": alarms("1/24", _of_kind(rows, "near images", "far images")),
        "on far pairs": alarms("0", _of_kind(rows, "far images")),
        "on CIFAR-100 → CIFAR-10": alarms("1", [row for row in rows if row["ood"] == TITLES["cifar10"]]),
        "Alarms on text settings": alarms("not in the summaries", _of_kind(rows, "near text", "far text")),
        "Class overlap, by WordNet": ["", "", _count(rows, outcomes.has_class_overlap)],
        "Called a leak for copied rows": ["", "", _count(rows, outcomes.has_copies)],
        "Inconclusive": ["", "", _count(rows, outcomes.is_inconclusive)],
    }
    return _table(table, "The paper", "Its rule, here (95% interval)", "oodleak's fit-set check (95% interval)")


def _protocol(rows: list[Row]) -> pd.DataFrame:
    memo = [row for row in rows if "signature" in row]
    table = {
        "Memo, the paper's PRS": ["0.326", "", "0.911"],
        "Memo, our PRS": [_auroc_cell(row["signature"], "mahalanobis") for row in memo],
    }
    for detector, name in DETECTORS.items():
        table[f"Memo, {name}"] = [_auroc_cell(row, detector) for row in memo]
    for dataset, aurocs in outcomes.best_auroc_by_condition(rows).groupby("dataset", sort=False):
        means = [_mean_with_t_interval(aurocs[condition]) for condition in CONDITION_NAMES]
        table[f"{TITLES[str(dataset)]}, best detector, mean of {len(aurocs)}"] = means
    conditions = [_of_kind(rows, condition) for condition in CONDITION_NAMES]
    table |= {
        "The paper's rule fires": [_share(some, outcomes.rule_fired) for some in conditions],
        "Fit-set leak, from embeddings alone": [_share(some, outcomes.has_fit_set_leak) for some in conditions],
        "Copied rows found": [_count(some, outcomes.has_copies) for some in conditions],
        "Inconclusive, from embeddings alone": [_count(some, outcomes.is_inconclusive) for some in conditions],
    }
    return _table(table, *CONDITION_NAMES.values())


def _perturbation(rows: list[Row]) -> pd.DataFrame:
    table = {"The paper": ["0.87–1.00", "no better than embeddings", "", "", ""]}
    for row in rows:
        reader = f"{row['signature']['decodability']:.3f}"
        detectors = [_auroc_cell(row["signature"], detector) for detector in DETECTORS]
        table[f"{row['model']}, {row['ood']}"] = [reader, *detectors, _auroc_cell(row, "mahalanobis")]
    return _table(table, "PRS: OracleLDA", *(f"PRS: {name}" for name in DETECTORS.values()), "Embeddings: Mahalanobis")


def _openood(rows: list[Row]) -> pd.DataFrame:
    table = {}
    for name, (near, far) in OPENOOD_AUROCS.items():
        ours = rows[0]["detectors"][name]
        aurocs = (near, ours["groups"]["near"]["auroc"], far, ours["groups"]["far"]["auroc"])
        table[ours["title"]] = [f"{auroc:.3f}" for auroc in aurocs]
    return _table(table, "Near, published", "Near, here", "Far, published", "Far, here")


TABLES = {
    "battery": _battery,
    "pairs": _pairs,
    "protocol": _protocol,
    "perturbation": _perturbation,
    "openood": _openood,
}


def _of_kind(rows: list[Row], *kinds: str) -> list[Row]:
    return [row for row in rows if row["kind"] in kinds]


def _count(rows: list[Row], test: Callable[[Row], bool]) -> str:
    return str(outcomes.count(rows, test))


def _share(rows: list[Row], test: Callable[[Row], bool]) -> str:
    count = outcomes.count(rows, test)
    low, high = share_interval(count, len(rows))
    return f"{count}/{len(rows)} ({low:.0%}–{high:.0%})"


def _auroc_cell(row: Row, detector: str) -> str:
    figures = row["detectors"][detector]
    return with_interval(figures["auroc"], figures["low"], figures["high"])


def _mean_with_t_interval(values: pd.Series) -> str:
    _, standard_errors = stats.t.interval(0.95, df=len(values) - 1)
    return f"{values.mean():.3f} ± {standard_errors * values.sem():.2f}"


def _table(rows: dict[str, list[str]], *columns: str) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(columns))
