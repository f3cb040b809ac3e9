"""The small tidy tables that the charts draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.diagnosis.fingerprint import Rule
from oodleak_core.result import SCORERS, Curves, Result
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.metrics import share_below
from oodleak_core.sets.split import SET_NAMES, TESTS
from oodleak_core.support.wording import with_interval
from oodleak_core.views.scene import Scene
from oodleak_core.views.text import CONDITION_NAMES, VERDICTS

BINS = 24
DRAWN_ROWS = 2500
ALWAYS_DRAWN = 100  # this few OOD rows or suspects would all but vanish from a sample
SUSPECT = "suspect fit row"


def roc_frame(result: Result, chosen: str = "this split", others: Mapping[str, Curves] | None = None) -> pd.DataFrame:
    """The curves of `result`, whose AUROCs title the panels, and those of other conditions."""
    rows = []
    for order, (scorer, title) in enumerate(result.scorers.items()):
        found = result.metrics[scorer]
        panel = f"{title} {with_interval(found.auroc, found.low, found.high, '.2f')}"
        for name, curves in {**(others or {}), chosen: result.curves}.items():
            curve = curves[scorer]
            points = enumerate(zip(curve["flagged"], curve["caught"], strict=True))
            rows += [
                (scorer, panel, order, name, name == chosen, curve["auroc"], step, *point) for step, point in points
            ]
    return pd.DataFrame(
        rows, columns=["scorer", "panel", "order", "condition", "chosen", "auroc", "step", "flagged", "caught"]
    )


def histogram_frame(result: Result) -> pd.DataFrame:
    parts = []
    for order, (scorer, title) in enumerate(result.scorers.items()):
        low, high = np.quantile(result.scores[scorer], [0.002, 0.998])
        edges = np.histogram_bin_edges([low, high], BINS)
        for name, scores in zip(TESTS, result.sides(scorer), strict=True):
            shares = np.histogram(scores.clip(low, high), edges)[0] / len(scores)
            bars = {"score": edges, "share": np.r_[shares, shares[-1]]}
            parts.append(
                pd.DataFrame({"scorer": scorer, "panel": title, "order": order, "set": SET_NAMES[name], **bars})
            )
    return pd.concat(parts, ignore_index=True)


def map_frame(scene: Scene, scorer: str, most: int = DRAWN_ROWS) -> pd.DataFrame:
    """A sample of the scene's rows that stays put when the setting changes, with OOD rows drawn last."""
    rows = rows_frame(scene)
    is_small = rows.groupby("set")["x"].transform("size") <= ALWAYS_DRAWN
    must_show = is_small & rows["set"].isin([SUSPECT, SET_NAMES["ood_test"]])
    is_sampled = rows.index.isin(scene.atlas.order[:most])
    drawn = rows[is_sampled | must_show]
    depth = drawn["set"].map({SUSPECT: 1, SET_NAMES["ood_test"]: 2}).fillna(0)
    drawn = drawn.iloc[depth.argsort(kind="stable")][["x", "y", "set", "label", "row", scorer]]
    return drawn.rename(columns={scorer: "score"}).join(scene.previews)


def rows_frame(scene: Scene) -> pd.DataFrame:
    """The scene's mapped rows, with each test score's percentile among ID rows."""
    rows, result = scene.rows, scene.result
    index = np.concatenate(list(rows.values()))
    sets = np.repeat([SET_NAMES[name] for name in rows], [len(members) for members in rows.values()]).astype(object)
    sets[result.suspects] = SUSPECT
    mapped = ~np.isnan(scene.map.points[index, 0])
    index = index[mapped]
    columns: dict[str, Any] = {"set": sets[mapped], "label": scene.labels[index], "row": scene.names[index]}
    columns["x"], columns["y"] = scene.map.points[index].T
    for scorer, scores in result.scores.items():
        percentiles = 100 * share_below(result.sides(scorer)[0], scores)
        columns[scorer] = np.r_[np.full(len(rows["fit"]), np.nan), percentiles].astype(np.float32)[mapped]
    return pd.DataFrame(columns, index=index)


def plane_frame(summaries: list[dict[str, Any]], held_out: str, condition: str, rule: Rule) -> pd.DataFrame:
    table = pd.DataFrame(summaries)[["held_out", "condition", "verdict", "decodability", "best_unsupervised"]]
    table = table.drop_duplicates(["held_out", "condition"], keep="last")
    return table.assign(
        chosen=(table["held_out"] == held_out) & (table["condition"] == condition),
        same_class=table["held_out"] == held_out,
        condition=table["condition"].map(CONDITION_NAMES),
        verdict=table["verdict"].map(VERDICTS),
        decodable=rule.decodable,
        detectable=rule.detectable,
    )


def dose_frame(summaries: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "share": row["share"],
            "fingerprint": "fires" if row["fingerprint_fired"] else "does not fire",
            "truth": row["rows_in_fit"],
            **row["leaked_rows"],
            "scorer": SCORERS[scorer],
            "auroc": row["auroc"][scorer] if scorer in DETECTORS else row["decodability"],
        }
        for row in summaries
        for scorer in SCORERS
    )
