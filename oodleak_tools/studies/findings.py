"""A study's record in words: its headline, its method and each of its settings."""

import numpy as np
import pandas as pd

from oodleak_core.comparison import leaderboard_text
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.views.text import CONDITION_NAMES, VERDICTS, wrap
from oodleak_tools.studies import outcomes
from oodleak_tools.studies.outcomes import Row, auroc_of, count
from oodleak_tools.studies.plan import TITLES
from oodleak_tools.studies.published import DIFFERENCES, SOURCE, beside_published
from oodleak_tools.studies.records import Record


def headline(record: Record) -> str:
    return HEADLINES[record["study"]](record["settings"])


def method(record: Record) -> str:
    made = record["provenance"]
    models = "; ".join(f"{title} {_training(model)}" for title, model in made["models"].items())
    rows = ", ".join(f"{size:,} {name}" for name, size in made["rows"].items())
    kind = "Stored result" if record["stored"] else "Run"
    return f"{kind} of {made['date']}, on {made['device']}. {models}. Rows: {rows}."


def title(row: Row) -> str:
    kind = str(CONDITION_NAMES.get(row["kind"], row["kind"])).lower()
    return f"{row['model']}, {TITLES[row['dataset']]} → {row['ood']} ({kind})"


def verdict(row: Row) -> str:
    words = VERDICTS[row["verdict"]]
    if row["found"] == ["duplicates"]:
        words += ", by copies"
    if outcomes.has_class_overlap(row):
        words += f"; {len(row['overlap'])} classes overlap"
    return words


def plotted(record: Record) -> list[Row]:
    """The settings with the figures that the study is about: for perturbation, those of the signature."""
    return [row | row["signature"] if record["study"] == "perturbation" else row for row in record["settings"]]


def settings_table(record: Record) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "setting": title(row),
            "accuracy": row["accuracy"],
            **{name: auroc_of(row, detector) for detector, name in DETECTORS.items()},
            "decodability": row["decodability"],
            "paper's rule": "fires" if outcomes.rule_fired(row) else "silent",
            "verdict": verdict(row).lower(),
        }
        for row in plotted(record)
    ).set_index("setting")


def summary(record: Record) -> str:
    notes = DIFFERENCES[record["study"]]
    if record["study"] == "openood":
        detail = leaderboard_text.summary(record["settings"][0])
    else:
        detail = settings_table(record).to_string(float_format="{:.2f}".format)
        notes = [*notes, SOURCE]
    parts = [wrap(method(record)), detail, beside_published(record).to_string(), wrap(headline(record))]
    return "\n\n".join([*parts, *map(wrap, notes)])


def _training(model: Row) -> str:
    size = f"{model['size']} {model['unit']}" if model["size"] else "its own size"
    blocks = {None: "all blocks", 1: "the last block"}.get(model["blocks"], f"the last {model['blocks']} blocks")
    return f"at {size}, {blocks} trained for {model['epochs']} epochs"


def _battery(rows: list[Row]) -> str:
    leaked, clean = outcomes.leaked_and_clean(rows)
    caught, passed = count(leaked, outcomes.called_a_leak), len(clean) - count(clean, outcomes.called_a_leak)
    fired, silent = count(leaked, outcomes.rule_fired), len(clean) - count(clean, outcomes.rule_fired)
    return (
        f"oodleak catches {caught} of {len(leaked)} leaks and passes {passed} of {len(clean)} clean settings. "
        f"On the same models, the paper's rule catches {fired} and passes {silent}."
    )


def _pairs(rows: list[Row]) -> str:
    return (
        f"oodleak reports a fit-set leak on {count(rows, outcomes.has_fit_set_leak)} of {len(rows)} clean pairs, and "
        f"the paper's rule fires on {count(rows, outcomes.rule_fired)}. Copies of OOD rows were found in "
        f"{count(rows, outcomes.has_copies)}, and overlapping classes in {count(rows, outcomes.has_class_overlap)}."
    )


def _protocol(rows: list[Row]) -> str:
    best = outcomes.best_auroc_by_condition(rows)
    means = best.mean()
    return (
        f"Over {len(best)} retrains, the best detector's mean AUROC is {means['leaked']:.2f} leaked and "
        f"{means['retrained']:.2f} under leave-class-out. "
        f"Cleaning only the fit set gives {means['fit-excluded']:.2f}."
    )


def _perturbation(rows: list[Row]) -> str:
    reader = np.mean([row["signature"]["decodability"] for row in rows])
    best = np.mean([row["signature"]["best_unsupervised"] for row in rows])
    on_embeddings = np.mean([auroc_of(row, "mahalanobis") for row in rows])
    return (
        f"On the perturbation signature OracleLDA's mean AUROC is {reader:.2f}, and the best detector's "
        f"{best:.2f}. Mahalanobis on plain embeddings gets {on_embeddings:.2f}."
    )


def _openood(rows: list[Row]) -> str:
    return leaderboard_text.headline(rows[0])


HEADLINES = {
    "battery": _battery,
    "pairs": _pairs,
    "protocol": _protocol,
    "perturbation": _perturbation,
    "openood": _openood,
}
