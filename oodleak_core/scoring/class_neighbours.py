"""Neighbour lists that outlive the removal of training rows."""

import numpy as np

from oodleak_core.scoring.neighbours import Neighbours, Subset, search

DEPTH = 80  # neighbours kept, so that most lists still have 50 after a class leaves
MOST_CLASSES = 16  # with more, a class has so few test rows that searching again for them is cheap


class ClassLists:
    """Each test row's nearest training rows of its own class, and of the other classes.

    A single list would be emptied by the removal of the row's own class, which is the usual removal.
    """

    def __init__(self, train: np.ndarray, test: np.ndarray, train_labels: np.ndarray, test_labels: np.ndarray) -> None:
        names, codes = np.unique(np.r_[train_labels, test_labels], return_inverse=True)
        self.train_codes, self.test_codes = np.split(codes * (len(names) <= MOST_CLASSES), [len(train)])
        shape = (len(test), 2, DEPTH)
        self.rows, self.distances = np.zeros(shape, np.int64), np.full(shape, np.inf, np.float32)
        for code in np.unique(self.test_codes):
            queries, own = self.test_codes == code, self.train_codes == code
            for side, members in enumerate((np.flatnonzero(own), np.flatnonzero(~own))):
                if len(members):
                    found = search(test[queries], Subset(train, members), DEPTH)
                    self.rows[queries, side, : len(members)] = members[found.rows]
                    self.distances[queries, side, : len(members)] = found.distances

    def within(self, keep: np.ndarray) -> Neighbours:
        """What is known of the nearest rows in `keep`, numbered as in `train[keep]`."""
        # Past the end of either list there may be nearer rows than the other one knows, unless none of them is kept.
        own_reach, other_reach = self.distances[:, :, -1].T
        own_reach = np.where(np.isin(self.test_codes, self.train_codes[keep]), own_reach, np.inf)
        rows, distances = self.rows.reshape(-1, 2 * DEPTH), self.distances.reshape(-1, 2 * DEPTH)
        known = keep[rows] & (distances <= np.minimum(own_reach, other_reach)[:, None])
        return Neighbours((np.cumsum(keep) - 1)[rows], np.where(known, distances, np.inf)).sorted()
