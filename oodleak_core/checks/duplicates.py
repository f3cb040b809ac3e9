"""Exact and near copies between all the sets of a split."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from oodleak_core.checks.finding import NO_ROWS, Finding, Note
from oodleak_core.checks.registry import Case, check
from oodleak_core.checks.thresholds import (
    COPY_BUDGET,
    FEWEST_LOOSE,
    LEAK_SHARE,
    LOOSE,
    NEAR,
    RING,
)
from oodleak_core.scoring.detectors import DETECTORS, Fitted
from oodleak_core.scoring.metrics import auroc
from oodleak_core.scoring.neighbours import RESOLUTION, Neighbours, search
from oodleak_core.sets.arrays import SKETCH_WIDTH, sketch
from oodleak_core.sets.split import OOD_ROLES, SET_NAMES, Role
from oodleak_core.support.wording import counted

SKETCH_SLACK = 1.5  # over five standard deviations of a sketched distance
ORDER: tuple[Role, ...] = (
    "fit",
    "id_test",
    "id_val",
    "ood_test",
    "ood_val",
)  # each set is searched for in those before it


@dataclass(frozen=True, eq=False)
class Copies:
    """Which rows of `name` have a copy in `within`, and which rows of `within` those copies are."""

    name: Role
    within: Role
    exact: np.ndarray
    near: np.ndarray
    originals: np.ndarray

    @property
    def copied(self) -> np.ndarray:
        return self.exact | self.near

    @property
    def ood_in_fit(self) -> bool:
        return self.within == "fit" and self.name in OOD_ROLES

    @property
    def sentence(self) -> str:
        return (
            f"{self.copied.sum():,} of {len(self.copied):,} {SET_NAMES[self.name]} rows ({self.copied.mean():.1%}) "
            f"are copied in the {SET_NAMES[self.within]} set ({self.exact.sum():,} exactly)."
        )


@check("Duplicates", "whether OOD examples are copied in the fit set", "no OOD example copied in the fit set", place=3)
def duplicates(case: Case) -> Finding:
    split, fitted, repeats = case.split, case.fitted, case.repeats
    values, placeholders, n_id = repeats.values, repeats.placeholders, len(split.id_test)
    known = {
        ("fit", "id_test"): fitted.neighbours[:n_id, :RING],
        ("fit", "ood_test"): fitted.neighbours[n_id:, :RING],
    }
    usual, by_chance = _yardstick(known["fit", "id_test"])
    pairs = []
    for within, name in combinations([name for name in ORDER if name in split.sets], 2):
        lists = known.get((within, name)) or _search_if_close(
            split.sets[name].features, split.sets[within].features, LOOSE * usual
        )
        real = ~placeholders[name][:, None] & ~placeholders[within][lists.rows]
        yardsticks = np.minimum(lists.distances[:, -1:], usual) * real
        close = lists.distances.clip(RESOLUTION) < min(LOOSE, by_chance) * yardsticks
        if close.any(1).sum() < FEWEST_LOOSE:
            close &= lists.distances < NEAR * yardsticks
        exact = np.isin(values[name], values[within]) & ~placeholders[name]
        originals = np.union1d(np.flatnonzero(np.isin(values[within], values[name][exact])), lists.rows[close])
        if len(originals):
            pairs.append(Copies(name, within, exact, close.any(1) & ~exact, originals))

    leaks = [pair for pair in pairs if pair.ood_in_fit and pair.copied.mean() >= LEAK_SHARE]
    notes = [Note(pair.sentence, is_warning=True) for pair in pairs if pair not in leaks]
    if n_blank := sum(int(mask.sum()) for mask in placeholders.values()):
        notes.append(
            Note(f"Data quality: {counted(n_blank, 'row')} are blank or placeholders that repeat across classes.")
        )
    without = _auroc_without(pairs, fitted, n_id)
    areas = ", ".join(f"{DETECTORS[detector]} {area:.3f}" for detector, area in (without or {}).items())
    details = (f"AUROC without the copied test rows: {areas}.",) if without else ()
    evidence = {
        "pairs": [
            {
                "set": pair.name,
                "copied_in": pair.within,
                "exact": int(pair.exact.sum()),
                "near": int(pair.near.sum()),
                "share": float(pair.copied.mean()),
                "rows": np.flatnonzero(pair.copied).tolist(),
            }
            for pair in pairs
        ],
        "placeholder_rows": n_blank,
        "auroc_without_copies": without,
    }
    rows = np.unique(np.concatenate([NO_ROWS, *(pair.originals for pair in pairs if pair.ood_in_fit)]))
    if leaks:
        copied = [pair.copied for pair in leaks if pair.name == "ood_test"]
        classes = [name for name, members in split.ood_classes.items() if any(mask[members].any() for mask in copied)]
        return Finding(
            "found",
            " ".join(pair.sentence for pair in leaks),
            evidence,
            rows,
            tuple(notes),
            details,
            removals={"copy": rows},
            class_statuses=dict.fromkeys(classes, "found"),
        )
    caveats = (
        (f"{len(rows):,} fit examples are copies of OOD examples, which is under 1% of those.",) if len(rows) else ()
    )
    if len(rows):
        sentence = f"Under {LEAK_SHARE:.0%} of the OOD rows are copied in the fit set: a warning, not a leak."
    else:
        sentence = "No OOD row is copied in the fit set" + (", but see the warning." if pairs else ".")
    return Finding("not_found", sentence, evidence, rows, tuple(notes), details, caveats)


def _search_if_close(queries: np.ndarray, rows: np.ndarray, reach: float) -> Neighbours:
    """Search only for the queries that a random projection puts about `reach` or less from some row."""
    if rows.shape[1] <= 2 * SKETCH_WIDTH:
        return search(queries, rows, RING)
    shape = (len(queries), min(RING, len(rows)))
    lists = Neighbours(np.zeros(shape, int), np.full(shape, 2.0))  # as far apart as directions can be
    if (close := search(sketch(queries), sketch(rows), 1).distances[:, 0] < SKETCH_SLACK * reach).any():
        found = search(queries[close], rows, RING)
        lists.rows[close], lists.distances[close] = found.rows, found.distances
    return lists


def _yardstick(id_to_fit: Neighbours) -> tuple[float, float]:
    """The usual distance to the last neighbour, and the share of it that chance would not explain.

    In d dimensions a stranger falls within a share r of that distance with probability about RING·r^d.
    """
    ranks = np.arange(id_to_fit.distances.shape[1]) + 1
    ranks = ranks[len(ranks) // 4 :]  # the nearest few may be copies
    outer = id_to_fit.distances[:, ranks - 1]
    outer = outer[outer[:, 0] > 0]
    if not len(outer):
        return 0.0, 0.0
    inverse_dimension = np.median(np.log(outer[:, -1:] / outer).sum(1)) / np.log(ranks[-1] / ranks).sum()
    return float(np.median(outer[:, -1])), float((COPY_BUDGET / RING) ** inverse_dimension)


def _auroc_without(pairs: list[Copies], fitted: Fitted, n_id: int) -> dict[str, float] | None:
    """Each detector's AUROC on the test rows that have no copy. None if that is all or none of a set."""
    kept = np.ones(len(fitted.neighbours.rows), bool)
    for pair in pairs:
        if pair.name in ("id_test", "ood_test"):
            kept[slice(n_id) if pair.name == "id_test" else slice(n_id, None)] &= ~pair.copied
    if kept.all() or not kept[:n_id].any() or not kept[n_id:].any():
        return None
    return {
        name: auroc(scores[:n_id][kept[:n_id]], scores[n_id:][kept[n_id:]]) for name, scores in fitted.scores.items()
    }
