"""What screening did to a set: its purity against its yield, and a detector's AUROC before and after."""

from collections.abc import Iterable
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

THRESHOLD_STEPS = 20
FEWEST_MARKED = 10  # images that a threshold must keep, for their purity to be drawn


def purity_curve(scores: np.ndarray, marked_scores: np.ndarray, is_clean: np.ndarray) -> list[dict[str, float]]:
    """For each threshold: the share of all images that it keeps, and the clean share of the marked ones it keeps."""
    if not len(marked_scores):
        return []
    points = []
    for threshold in np.unique(np.quantile(marked_scores, np.linspace(0, 1, THRESHOLD_STEPS + 1))):
        kept = is_clean[marked_scores <= threshold]
        if len(kept) < FEWEST_MARKED:
            continue
        low, high = share_interval(int(kept.sum()), len(kept))
        share_kept = np.mean(scores <= threshold)
        point = {"threshold": threshold, "yield": share_kept, "purity": kept.mean(), "low": low, "high": high}
        points.append({key: round(float(value), 4) for key, value in point.items()})
    return points


def audited_purity_curve(manifest: Manifest) -> list[dict[str, float]]:
    """The sample is of kept images, so it speaks only for stricter thresholds than the manifest's."""
    marks = manifest.marks()
    if len(marks) < len(manifest.sample):
        return []
    scores = manifest.rows["score"]
    is_clean = np.array([mark == "clean" for mark in marks.values()])
    return purity_curve(scores.to_numpy(), scores[list(marks)].to_numpy(), is_clean)


def before_and_after(manifest: Manifest, file: Path) -> pd.DataFrame:
    """`file` has a `split` or `set` column, a `path` or `id` column, and a column of scores for each detector."""
    table = read_table(file, columns.is_text)
    split, path = _first_column(table, columns.SPLIT), _first_column(table, ("path", "id"))
    detectors = [name for name in table if _holds_scores(table[name])]
    if not (split and path and detectors):
        raise InputError(f"{file.name} needs a split, a path and a score column. It has: {listing(table.columns)}.")
    roles = table[split].fillna("").map(lambda name: role_of(words_of(name)))
    by_path = manifest.rows.drop_duplicates("path", keep=False).set_index("path")["decision"].to_dict()
    decisions = table[path].fillna("").map(lambda name: _decision_for(name, by_path))

    id_rows, is_ood = table[roles == "id_test"], roles == "ood_test"
    screened, kept = table[is_ood & decisions.notna()], table[is_ood & (decisions == "keep")]
    if id_rows.empty or kept.empty:
        raise InputError(
            f"{file.name} needs ID test rows, and OOD rows whose paths are among the manifest's kept images."
        )
    is_finite = np.isfinite(pd.concat([id_rows, screened])[detectors]).all(axis=1)
    if not is_finite.all():
        raise InputError(f"Row {is_finite.idxmin()} of {file.name} has a missing or infinite score.")
    aurocs = {}
    for when, ood_rows in (("before", screened), ("after", kept)):
        aurocs[f"AUROC {when} ({len(ood_rows):,} OOD images)"] = {
            name: with_interval(*auroc_interval(id_rows[name].to_numpy(), ood_rows[name].to_numpy()))
            for name in detectors
        }
    return pd.DataFrame(aurocs)


def _holds_scores(column: pd.Series) -> bool:
    """A column of decimals does, unless its name says that it holds something else, such as labels."""
    return column.dtype.kind == "f" and columns.kind_by_name(str(column.name)) in (None, "scores", "conf")


def _first_column(table: pd.DataFrame, names: Iterable[str]) -> str | None:
    return next((name for name in names if name in table), None)


def _decision_for(path: str, decisions: dict[str, str]) -> str | None:
    """A manifest's paths begin at the screened folder, so a longer path is tried without its leading folders."""
    parts = PurePosixPath(path.replace("\\", "/")).parts
    for start in range(len(parts)):
        if decision := decisions.get("/".join(parts[start:])):
            return decision
    return None
