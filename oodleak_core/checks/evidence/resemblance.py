"""How much a row resembles a group of OOD rows.

The reader is linear discriminant analysis of the group against all rows. It treats fit and ID test
rows alike, so in a clean split their scores are exchangeable, whatever the reader learned.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from oodleak_core.checks.thresholds import COMPANION_COSINE, MOST_COMPANIONS, SHRINKAGE, SMALL_GROUP, STAND_OUT
from oodleak_core.scoring.detectors import Fitted
from oodleak_core.scoring.gaussian import Gaussian
from oodleak_core.sets.arrays import blocks, lengths, spread_sample
from oodleak_core.sets.split import Split

GROUPS_AT_ONCE = 32
RANKER_ROWS = 600  # on each side


class Resemblance:
    def __init__(self, split: Split, fitted: Fitted) -> None:
        self.split = split
        self.space = Gaussian(fitted.joint, SHRINKAGE)
        self.ood = split.ood_test - self.space.mean
        self.white_ood = self.space.whiten(split.ood_test)

    def scores(self, groups: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each group of OOD row numbers: the scores of the fit rows, the ID test rows and the group."""
        for start in range(0, len(groups), GROUPS_AT_ONCE):
            some = groups[start : start + GROUPS_AT_ONCE]
            readers = self.space.solve(np.array([self.ood[group].mean(0) for group in some]))
            fit, id_test = self._read(self.split.fit, readers), self._read(self.split.id_test, readers)
            for at, group in enumerate(some):
                yield fit[at], id_test[at], _left_out(self.white_ood[group]) / lengths(self.ood[group])

    def rank(self, group: np.ndarray, count: int) -> tuple[np.ndarray, int]:
        """The `count` fit rows most like the group, most alike first, and how many may be clean.

        A kernel reader, trained on the group against its hardest ID test rows, reorders the linear
        reader's shortlist. It favours the fit set, so it only ranks and never tests.
        """
        fit_scores, id_scores, _ = next(self.scores([group]))
        shortlist = np.argsort(-fit_scores)[: 2 * count + 200]
        hardest = self.split.id_test[np.argsort(-id_scores)[:RANKER_ROWS]]
        examples = self._directions(np.vstack([hardest, self.split.ood_test[spread_sample(group, RANKER_ROWS)]]))
        sides = np.where(np.arange(len(examples)) < len(hardest), -1, 1).astype(np.float32)
        gamma = 1 / max(float(examples.var(0).sum()), 1e-6)

        def kernel(rows: np.ndarray) -> np.ndarray:  # Gaussian, for rows of length 1
            return np.exp(2 * gamma * (rows @ examples.T - 1))

        ranker = KernelRidge(kernel="precomputed").fit(kernel(examples), sides)
        chunks = np.array_split(shortlist, -(-len(shortlist) // 2048))
        scores = np.concatenate([ranker.predict(kernel(self._directions(self.split.fit[rows]))) for rows in chunks])
        clean = np.mean(id_scores >= fit_scores[shortlist[count - 1]]) * (len(fit_scores) - count)
        return shortlist[np.argsort(-scores)[:count]], min(round(clean), count)

    def _read(self, rows: np.ndarray, readers: np.ndarray) -> np.ndarray:
        scores = np.empty((len(readers), len(rows)), np.float32)
        for block in blocks(rows, "Reading the fit set"):
            centred = rows[block] - self.space.mean
            scores[:, block] = readers @ centred.T / lengths(centred)
        return scores

    def _directions(self, rows: np.ndarray) -> np.ndarray:
        centred = rows - self.space.mean
        return centred / lengths(centred)[:, None]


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
