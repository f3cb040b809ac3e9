"""How much a row resembles a group of OOD rows.

The reader is linear discriminant analysis of the group against all rows. It treats fit and ID test
rows alike, so in a clean split their scores are exchangeable, whatever the reader learned.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from oodleak_core.checks.evidence.space import Space
from oodleak_core.checks.thresholds import COMPANION_COSINE, MOST_COMPANIONS, SHRINKAGE, SMALL_GROUP, STAND_OUT
from oodleak_core.scoring.class_distances import class_means
from oodleak_core.scoring.gaussian import Gaussian, Moments
from oodleak_core.sets.arrays import lengths, spread_sample
from oodleak_core.sets.split import REQUIRED

GROUPS_AT_ONCE = 32
RANKER_ROWS = 600  # on each side


class Resemblance:
    def __init__(self, space: Space) -> None:
        self.space = space
        origin = np.zeros(space["fit"].shape[1], np.float32)
        fit, id_test, ood = (Moments.of(space[role], origin) for role in REQUIRED)
        self.whole = Gaussian(fit + id_test + ood, SHRINKAGE)
        self.white_ood = self.whole.whiten(space["ood_test"])

    def scores(self, groups: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each group of OOD row numbers: the scores of the fit rows, the ID test rows and the group."""
        for start in range(0, len(groups), GROUPS_AT_ONCE):
            some = groups[start : start + GROUPS_AT_ONCE]
            readers = self.whole.solve(class_means(self.space["ood_test"], some) - self.whole.mean)
            offsets = (readers @ self.whole.mean)[:, None]
            fit, id_test = (readers @ self.space[role].T - offsets for role in REQUIRED[:2])
            for at, group in enumerate(some):
                yield fit[at], id_test[at], _left_out(self.white_ood[group])

    @cached_property
    def to_all_ood(self) -> tuple[np.ndarray, np.ndarray]:
        """The scores of the fit rows and the ID test rows."""
        return next(self.scores([np.arange(len(self.white_ood))]))[:2]

    def rank(self, group: np.ndarray, fit_rows: np.ndarray, count: int) -> tuple[np.ndarray, int]:
        """The `count` of these fit rows that are most like the group, most alike first, and how many may be clean.

        A kernel reader, trained on the group against its hardest ID test rows, reorders the linear
        reader's shortlist. It favours the fit set, so it only ranks and never tests.
        """
        fit_scores, id_scores, _ = next(self.scores([group]))
        shortlist = fit_rows[np.argsort(-fit_scores[fit_rows])[: 2 * count + 200]]
        hardest = self.space["id_test"][np.argsort(-id_scores)[:RANKER_ROWS]]
        examples = np.vstack([hardest, self.space["ood_test"][spread_sample(group, RANKER_ROWS)]])
        sides = np.where(np.arange(len(examples)) < len(hardest), -1, 1).astype(np.float32)
        ranker = KernelRidge(kernel="rbf", gamma=1 / max(float(examples.var(0).sum()), 1e-6)).fit(examples, sides)
        chunks = np.array_split(shortlist, -(-len(shortlist) // 2048))
        scores = np.concatenate([ranker.predict(self.space["fit"][rows]) for rows in chunks])
        clean = np.mean(id_scores >= fit_scores[shortlist[count - 1]]) * (len(fit_rows) - count)
        return shortlist[np.argsort(-scores)[:count]], min(round(clean), count)


def _left_out(white: np.ndarray) -> np.ndarray:
    """Score each row of a group by the mean of the others, or it would outscore a leaked row.

    A small group also leaves out each row's closest companions: test rows often come in
    batches (one author, one scene) that the fit set's rows of the same class do not share.
    """
    count = len(white)
    if count > SMALL_GROUP:
        return np.einsum("ij,ij->i", white, white.sum(0) - white) / (count - 1)
    products = white @ white.T
    cosines = products / np.outer(*[lengths(white)] * 2)
    # In a tight class all rows are close, so a companion must also stand out from the usual pair.
    limit = max(COMPANION_COSINE, 1 - STAND_OUT * (1 - np.median(cosines)))
    np.fill_diagonal(cosines, np.inf)
    places = np.argsort(np.argsort(-cosines))
    return np.mean(products, axis=1, where=(cosines < limit) | (places > count * MOST_COMPANIONS))
