"""What screening did to a set: its purity against its yield, and a detector's AUROC before and after."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from oodleak_core.readers import columns
from oodleak_core.readers.naming import role_of, words_of
from oodleak_core.readers.tables import read_table
from oodleak_core.scoring.metrics import auroc_interval, share_interval
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing, with_interval
from oodleak_tools.screening.manifest import Manifest

CUTS = 20
FEWEST_MARKED = 10  # below a cut, for its purity to be drawn


def trade(scores: np.ndarray, known_scores: np.ndarray, is_clean: np.ndarray) -> list[dict[str, float]]:
    """At each threshold: the share of `scores` that is kept, and the purity among the known images that are."""
    points = []
    for cut in np.unique(np.quantile(known_scores, np.linspace(0, 1, CUTS + 1))) if len(known_scores) else ():
        if len(kept := is_clean[known_scores <= cut]) >= FEWEST_MARKED:
            low, high = share_interval(int(kept.sum()), len(kept))
            points.append(
                {"threshold": cut, "yield": np.mean(scores <= cut), "purity": kept.mean(), "low": low, "high": high}
            )
    return [{key: round(float(value), 4) for key, value in point.items()} for point in points]


def audited_trade(manifest: Manifest) -> list[dict[str, float]]:
    """The sample is of kept images, so it speaks only for stricter thresholds than the manifest's."""
    marks = manifest.marks()
    if len(marks) < len(manifest.sample):
        return []
    scores = manifest.rows["score"]
    return trade(
        scores.to_numpy(), scores[list(marks)].to_numpy(), np.array([mark == "clean" for mark in marks.values()])
    )


def before_and_after(manifest: Manifest, file: Path) -> pd.DataFrame:
    """`file` has a `split` or `set` column, a `path` or `id` column, and a column of scores for each detector."""
    table = read_table(file, columns.is_text)
    split, path = (next((name for name in names if name in table), None) for names in (columns.SPLIT, ("path", "id")))
    detectors = [name for name in table if table[name].dtype.kind == "f" and not columns.NOT_FEATURES.fullmatch(name)]
    if not (split and path and detectors):
        raise InputError(f"{file.name} needs a split, a path and a score column. It has: {listing(table.columns)}.")
    roles = table[split].fillna("").map(lambda name: role_of(words_of(name)))
    decisions = manifest.rows.drop_duplicates("path", keep=False).set_index("path")["decision"].to_dict()
    found = table[path].fillna("").map(lambda name: next(filter(None, map(decisions.get, _endings(name))), None))
    id_rows, ood_rows = table[roles == "id_test"], table[(roles == "ood_test") & found.notna()]
    sides = {"before": ood_rows, "after": ood_rows[found[ood_rows.index] == "keep"]}
    if id_rows.empty or sides["after"].empty:
        raise InputError(
            f"{file.name} needs ID test rows, and OOD rows whose paths are among the manifest's kept images."
        )
    if not (finite := np.isfinite(pd.concat([id_rows, ood_rows])[detectors]).all(axis=1)).all():
        raise InputError(f"Row {finite.idxmin()} of {file.name} has a missing or infinite score.")
    return pd.DataFrame(
        {
            f"AUROC {when} ({len(rows):,} OOD images)": {
                name: with_interval(*auroc_interval(id_rows[name].to_numpy(), rows[name].to_numpy()))
                for name in detectors
            }
            for when, rows in sides.items()
        }
    )


def _endings(path: str) -> Iterator[str]:
    """A path, and the same with fewer and fewer of its leading folders."""
    parts = PurePosixPath(path.replace("\\", "/")).parts
    return ("/".join(parts[start:]) for start in range(len(parts)))
