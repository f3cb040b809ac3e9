"""Choose the OOD classes by seed: any, or those near to or far from the classes that stay ID."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import cosine_similarity

from oodleak_core.sets.arrays import MIN_ROWS, spread_sample
from oodleak_core.sets.bundle import Bundle
from oodleak_core.support.errors import InputError

Kind = Literal["named", "any", "near", "far"]
POOL_SHARE = 1 / 3  # a near class is drawn from this share of the classes, the closest to another; a far one likewise


@dataclass(frozen=True)
class Draw:
    kind: Kind
    classes: tuple[str, ...]


def draw_classes(bundle: Bundle, kind: Kind, count: int, seed: int) -> Draw:
    """One class at a time. A near class's closest class is kept as ID, or it would not be near any more."""
    test_counts = pd.Series(bundle.test_labels).value_counts()
    eligible = {str(name) for name in test_counts.index[test_counts >= MIN_ROWS]}
    similarity, rng = class_similarity(bundle), np.random.default_rng(seed)
    staying = np.unique(bundle.train_labels).tolist()
    drawn: list[str] = []
    while len(drawn) < count:
        candidates = sorted(eligible)
        if not candidates or len(staying) < 2:
            raise InputError(
                f"Only {len(drawn)} classes can be drawn as {kind}, not {count}. "
                f"Each needs {MIN_ROWS} test rows, and an ID class must be left beside it."
            )
        closeness = similarity.loc[candidates, staying].max(axis=1)
        if kind != "any":
            ranked = closeness.sort_values(ascending=kind == "far", kind="stable").index
            candidates = ranked[: max(1, round(POOL_SHARE * len(ranked)))].tolist()
        chosen = str(rng.choice(candidates))
        drawn.append(chosen)
        eligible.remove(chosen)
        staying = [name for name in staying if name != chosen]
        if kind == "near":
            eligible.discard(str(similarity.loc[chosen, staying].idxmax()))
    return Draw(kind, bundle.find_classes(drawn))


def class_similarity(bundle: Bundle) -> pd.DataFrame:
    """The cosines between the class means of the frozen features, about their common centre. NaN on the diagonal."""
    members = pd.Series(bundle.labels).groupby(bundle.labels).indices
    means = np.array([bundle.features[spread_sample(members[name])].mean(0, dtype=float) for name in bundle.classes])
    cosines = cosine_similarity(means - means.mean(0))
    np.fill_diagonal(cosines, np.nan)
    return pd.DataFrame(cosines, index=bundle.classes, columns=bundle.classes)
