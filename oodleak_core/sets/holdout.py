"""Holding classes out of a labelled data set: which of its rows go into which set."""

from collections.abc import Sequence

import numpy as np

from oodleak_core.sets.split import Role


def hold_out(
    train_labels: np.ndarray, test_labels: np.ndarray, held_out: Sequence[str], share: float = 0, seed: int = 0
) -> dict[Role, np.ndarray]:
    """Each set's rows, counted through the train part and then the test part. `share` of each class leaks."""
    in_fit = ~np.isin(train_labels, held_out)
    for name in held_out:  # one order for every share, so that a larger leak contains a smaller one
        members = np.random.default_rng(seed).permutation(np.flatnonzero(train_labels == name))
        in_fit[members[: round(share * len(members))]] = True
    is_ood = np.isin(test_labels, held_out)
    test_rows = len(train_labels) + np.arange(len(test_labels))
    return {"fit": np.flatnonzero(in_fit), "id_test": test_rows[~is_ood], "ood_test": test_rows[is_ood]}
