"""What a model's logits say of its training: an output that no ID class uses was trained on some other class."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.optimize import linear_sum_assignment

from oodleak_core.checks.thresholds import CLAIMED, FEWEST_CLAIMS, FIRM, SPARE, UNUSED
from oodleak_core.sets.arrays import spread_sample
from oodleak_core.sets.split import Role, Split

READ_ROWS = 100_000  # of a set


@dataclass(frozen=True, eq=False)
class Outputs:
    unused: np.ndarray  # by the ID test set's classes
    claimed: np.ndarray  # those of the unused outputs that OOD rows claim as ID classes claim theirs
    favoured: np.ndarray  # those that they go to, though less firmly
    ood_rows: np.ndarray  # that go to a claimed or favoured output
    count: int


def read_outputs(split: Split, fit_set_leaks: bool) -> Outputs | None:
    """None without logits. An output that fit rows use is an ID class's too, unless the fit set leaks."""
    id_logits, ood_logits = split.logits("id_test"), split.logits("ood_test")
    if id_logits is None or ood_logits is None:
        return None
    (id_choice, id_margin), (ood_choice, ood_margin) = _choices(id_logits), _choices(ood_logits)
    count, firm = id_logits.shape[1], np.quantile(id_margin, FIRM)
    is_unused = _is_unused(split, "id_test", id_choice, id_margin >= firm, count)
    if not fit_set_leaks:
        sample = split.with_rows("fit", spread_sample(np.arange(len(split.fit)), READ_ROWS))
        if (fit_logits := sample.logits("fit")) is not None:
            choice, margin = _choices(fit_logits)
            # A model makes fewer mistakes on its own training rows, so they tell an unused output more clearly.
            id_counts = np.bincount(id_choice[id_margin >= firm], minlength=count)
            is_rare = is_unused | (id_counts < np.median(id_counts) / 2)
            is_unused = is_rare & _is_unused(sample, "fit", choice, margin >= firm, count)

    chosen, chosen_firmly = (np.bincount(ood_choice, weights, count) for weights in (None, ood_margin >= firm))
    id_share = np.bincount(id_choice, minlength=count) / len(id_choice)
    sizes = [len(rows) for rows in split.classes("ood_test").values()]
    enough = max(FEWEST_CLAIMS, min(0.01 * len(ood_choice), min(sizes, default=np.inf) / 4))
    draws_ood = is_unused & (chosen >= enough) & (chosen / len(ood_choice) >= 3 * id_share)
    is_claimed = draws_ood & (chosen_firmly >= np.maximum(enough, CLAIMED * chosen))
    is_favoured = draws_ood & ~is_claimed
    ood_rows = np.flatnonzero((is_claimed if is_claimed.any() else is_favoured)[ood_choice])
    return Outputs(np.flatnonzero(is_unused), np.flatnonzero(is_claimed), np.flatnonzero(is_favoured), ood_rows, count)


def _choices(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's largest output, and its log odds against all the others."""
    choice, others = logits.argmax(1), logits.astype(np.float32)
    others[np.arange(len(logits)), choice] = -np.inf
    return choice, logits.max(1) - special.logsumexp(others, 1)


def _is_unused(split: Split, role: Role, choice: np.ndarray, is_firm: np.ndarray, count: int) -> np.ndarray:
    """With labels, each class takes the output that suits it best. Without, an output is used if many choose it."""
    chosen, firmly = (np.bincount(choice, weights, count) for weights in (None, is_firm))
    usual = np.median(firmly[firmly > 0]) if firmly.any() else 0
    if len(classes := split.classes(role)) > 1:
        shares = [np.bincount(choice[rows], minlength=count) / len(rows) for rows in classes.values()]
        is_spare = np.ones(count, bool)
        is_spare[linear_sum_assignment(shares, maximize=True)[1]] = False
        return is_spare & (firmly <= SPARE * usual)  # a coarse label covers several outputs, and uses them all
    # A rare class has few rows too, but they choose its output firmly. Mistakes seldom do.
    return (firmly <= UNUSED * usual) & ((firmly <= 1) | (firmly <= chosen / 2))
