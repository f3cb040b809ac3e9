"""The lesson's figures, and the words around them. Each sentence follows from the numbers beside it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.result import READER, Result
from oodleak_core.scoring.metrics import Metrics
from oodleak_core.sets.setting import Setting
from oodleak_core.views import frames
from oodleak_core.views.audit import Audit
from oodleak_core.views.text import CONDITION_NAMES

DEMO, CLASS = "fashion-mnist", "Trouser"  # picked after seeing the results, as the clearest example
DETECTOR = "knn"
CLEAN = Setting((CLASS,), "retrained")
QUIZ = (
    Setting(("Sandal",)),
    Setting(("Coat",), "retrained", features="frozen"),
    Setting(("Bag",), features="frozen"),
    Setting(("T-shirt/top",), "fit-excluded"),
    Setting(("Dress",), "retrained"),
)


@dataclass(frozen=True, eq=False)
class Shown:
    words: list[str]
    table: pd.DataFrame


def grade(found: Metrics) -> str:
    word = "below chance" if found.high < 0.5 else "above chance" if found.low > 0.5 else "no different from chance"
    return f"AUROC **{found.auroc:.2f}**, {word}"


def score_range(result: Audit) -> tuple[float, float]:
    edges = frames.histogram_frame(result).query("scorer == @DETECTOR")["score"]
    return round(float(edges.min()), 2), round(float(edges.max()), 2)


def threshold(result: Audit, cut: float) -> tuple[Shown, pd.DataFrame]:
    """The ROC curve as traced by a threshold that has come down to `cut`, and the histograms."""
    id_scores, ood_scores = result.sides(DETECTOR)
    bars = frames.histogram_frame(result).query("scorer == @DETECTOR")
    flagged, caught = (float(np.mean(side >= cut)) for side in (id_scores, ood_scores))
    curve = frames.roc_frame(result).query("scorer == @DETECTOR")
    traced = curve[(curve["flagged"] <= flagged) & (curve["caught"] <= caught)]
    tip = curve.iloc[[0]].assign(flagged=flagged, caught=caught, step=len(curve), marked=True)
    words = [
        f"Flag every picture to the right of the line. That catches **{caught:.0%}** of the trousers, "
        f"and wrongly flags **{flagged:.0%}** of the other clothes.",
        f"Each threshold is one point of the ROC curve. The whole curve has {grade(result.metrics[DETECTOR])}.",
    ]
    table = pd.concat([traced.assign(marked=False), tip]).assign(panel="ROC curve")
    return Shown(words, table), bars.assign(threshold=cut, panel="The detector's scores")


def toy_words(result: Audit, leaked: bool) -> list[str]:
    id_scores, ood_scores = result.sides(DETECTOR)
    inside = np.mean(ood_scores <= np.quantile(id_scores, 0.95))
    fit = "The orange class is **in the fit set**" if leaked else "The fit set holds only the three ID classes"
    return [
        f"{fit}. The shaded area is what the detector finds normal. It holds **{inside:.0%}** of the orange points.",
        f"{grade(result.metrics[DETECTOR])}.",
    ]


def decodable(result: Audit) -> Shown:
    detector, reader = result.metrics[DETECTOR], result.metrics[READER]
    id_gap, ood_gap = (np.median(side) for side in result.sides(DETECTOR))
    ratio = ood_gap / id_gap
    words = [
        f"A typical orange point is **{ratio:.1f}** times as far from its fit neighbours as a blue one. "
        f"So the detector has {grade(detector)}.",
        f"OracleLDA is told which points are OOD, and ignores the fit set. It has {grade(reader)}.",
    ]
    if reader.auroc >= result.rule.decodable and detector.auroc < result.rule.detectable:
        words.append("The class is **decodable, but not detectable** by this detector: the fingerprint of a leak.")
    titles = {DETECTOR: f"Detector: AUROC {detector.auroc:.2f}", READER: f"OracleLDA: AUROC {reader.auroc:.2f}"}
    bars = frames.histogram_frame(result).query("scorer in @titles")
    return Shown(words, bars.assign(panel=bars["scorer"].map(titles)))


def real_words(result: Result, neighbours: np.ndarray, leaked: bool) -> list[str]:
    """`neighbours` holds the labels of the OOD rows' nearest fit rows."""
    island = (
        "The model trained on trousers, so they form **an island** of their own, and the pink fit rows lie on it."
        if leaked
        else "Trained again without trousers, the model has no place for them. **The island melts** into the dresses."
    )
    return [
        f"Trousers, in orange, are the OOD class. {island}",
        f"**{np.mean(neighbours == CLASS):.0%}** of their nearest fit pictures are trousers. "
        f"The detector has {grade(result.metrics[DETECTOR])}.",
    ]


def conditions(explorer: Explorer, setting: Setting) -> list[str]:
    areas = pd.DataFrame(
        (row["held_out"], row["condition"], row["auroc"][DETECTOR]) for row in explorer.sweep()
    ).pivot_table(2, 0, 1)
    gaps = areas["fit-excluded"] - areas["retrained"]
    story = {
        "leaked": "The model trained on trousers, and the fit set covers **their island**",
        "fit-excluded": "No trouser is in the fit set, but the model **has still trained on them**. "
        "Their island stays, far from every fit picture",
        "retrained": "The head was **trained again without them**. Their island melts into the other clothes",
    }
    return [
        f"{story[setting.condition]}: {grade(explorer.audit(setting).metrics[DETECTOR])}.",
        f"Cleaning only the fit set scores higher than retraining for **{(gaps > 0).sum()} of {len(gaps)}** classes, "
        f"by {gaps.mean():.2f} on average. That flatters the detector, since no model trains on a real novelty.",
    ]


def misleading(explorer: Explorer, leaked: bool) -> tuple[Shown, Setting]:
    """The leaked class that scores best, or the clean one that scores worst, among all of them."""
    settings = explorer.sweep_settings("head", ["leaked", "retrained"])
    table = pd.DataFrame(
        {
            "name": row["held_out"],
            "leaked": row["rows_in_fit"] > 0,
            "auroc": row["auroc"][DETECTOR],
            **row["leaked_rows"],
        }
        for row in explorer.summaries(settings)
    )
    side = table[table["leaked"] == leaked]["auroc"]
    chosen = table.loc[at := side.idxmax() if leaked else side.idxmin()]
    cause = (
        "Its pictures vary a lot, so each is still far from its neighbours."
        if leaked
        else "It looks much like an ID class, and lies where the fit set is dense."
    )
    words = [
        f"**{chosen['name']}** {'did' if leaked else 'did not'} leak, yet has "
        f"{grade(explorer.audit(settings[at]).metrics[DETECTOR])}. {cause}",
        f"So look into the fit set itself. It holds about **{chosen['estimate']}** more OOD-looking pictures than "
        f"expected (95% interval {chosen['low']} to {chosen['high']}).",
    ]
    truth = table["leaked"].map({True: "Leaked", False: "Leave-class-out"})
    return Shown(words, table.assign(chosen=table.index == at, condition=truth)), settings[at]


def evidence(result: Audit, setting: Setting) -> list[str]:
    count = result.checks["fit_set"].evidence["leaked_rows"]
    if setting.features == "frozen":
        trained = "No model was trained on this data"
    else:
        trained = "The head trained on " + ("the ID classes only" if setting.untrained else "all ten classes")
    return [
        f"The detector has {grade(result.metrics[DETECTOR])}.",
        "Extra OOD-looking pictures in the fit set: about **{estimate}** ({low} to {high}).".format(**count),
        f"{trained}.",
    ]


def answer(result: Audit, said_leak: bool) -> tuple[bool, str]:
    """Whether the student is right, and why."""
    leaks, found = result.verdict == "leak", result.metrics[DETECTOR]
    if result.checks["fit_set"].status == "found":
        why = "The fit set holds the class."
        if found.low > 0.5:
            why = "The fit set holds the class, however good the AUROC looks."
    elif leaks:
        why = "The fit set is clean, but the model trained on the class."
    else:
        why = "The fit set holds no more OOD-looking pictures than expected, and nothing trained on the class."
        if result.fingerprint.fired:
            why += " The fingerprint fires only because the class is hard."
    return said_leak == leaks, f"**{'It leaks' if leaks else 'No leak'}.** {why}"


def ending(explorer: Explorer, guesses: Sequence[bool | None]) -> list[str]:
    leaks = [explorer.audit(setting).verdict == "leak" for setting in QUIZ]
    right = sum(guess == truth for guess, truth in zip(guesses, leaks, strict=True))
    return [
        f"You got **{right} of {len(QUIZ)}** right.",
        "An AUROC cannot tell whether a benchmark leaks. Ask what the fit set holds, and what the model trained on.",
        "Now try other classes on **Explore**, or your own benchmark on **Audit**.",
    ]


def recap(explorer: Explorer, guesses: Sequence[bool | None]) -> pd.DataFrame:
    said = {True: "Leak", False: "No leak", None: "Skipped"}
    rows = []
    for setting, guess in zip(QUIZ, guesses, strict=True):
        result = explorer.audit(setting)
        rows.append(
            {
                "OOD class": setting.held_out[0],
                "Condition": CONDITION_NAMES[setting.condition],
                "AUROC": f"{result.metrics[DETECTOR].auroc:.2f}",
                "Truth": said[result.verdict == "leak"],
                "You said": said[guess],
            }
        )
    return pd.DataFrame(rows).set_index("OOD class")
