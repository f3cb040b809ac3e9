"""Signs that one set was rescaled, centred or reordered and the others were not."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy import optimize
from scipy.spatial import distance

from oodleak_core.checks.evidence.space import unit
from oodleak_core.checks.thresholds import (
    ID_GAP,
    ID_SCALE,
    NOTED_SCALE,
    OOD_SCALE,
    REORDERED_NEARER,
    REORDERED_SEEN,
    SHARED_STRUCTURE,
)
from oodleak_core.scoring.neighbours import search
from oodleak_core.sets.arrays import lengths, spread_sample
from oodleak_core.sets.split import OOD_ROLES, SET_NAMES, TESTS, Role

ONE_LENGTH, MANY_LENGTHS = 0.005, 0.02  # the spread of the log of a set's lengths. bfloat16 rounds to 0.002
EXACTLY_CENTRED = 0.02  # of the squared mean that sampling alone gives
STANDARD_SPREAD = (0.5, 1.3)  # of one class's columns, z-scored by all the classes
NEGATIVE = 0.08  # of a set's squared length. Noise on rectified features gives less
OFFSET = 0.02  # the least share of a set's squared length that lies in its mean
ON_THE_GRID, OFF_THE_GRID = 0.9, 0.3  # of a table column's values are also in the fit set
WIDEST_MATCHED = 500  # columns. Matching them costs the square of their number
STEPS, SHUFFLES = 200, 8
NO_STRUCTURE = 1.03  # an alignment that shuffled columns can reach
Samples = dict[Role, np.ndarray]
Steps = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Difference:
    role: Role
    how: str  # completes "The fit set …"
    is_serious: bool = True

    @property
    def sentence(self) -> str:
        return f"The {SET_NAMES[self.role]} set {self.how}."


def centred(role: Role, rows: np.ndarray) -> Iterator[Difference]:
    """An OOD set's mean is zero to the last digit only if it was centred on itself, which erases what set it apart."""
    variances, means = spread_sample(rows).var(0, dtype=np.float64), rows.mean(0, dtype=np.float64)
    varies = variances > 0
    if varies.sum() > 2 and np.max(len(rows) * means[varies] ** 2 / variances[varies]) < EXACTLY_CENTRED:
        yield Difference(role, "was centred or z-scored on its own: each of its columns has mean 0")


def normalised(samples: Samples) -> Iterator[Difference]:
    of_length_one, plain = [], []
    for role, rows in samples.items():
        logs = np.log(lengths(rows))
        if logs.std() < ONE_LENGTH and abs(np.median(logs)) < ONE_LENGTH:
            of_length_one.append(role)
        elif logs.std() > MANY_LENGTHS or abs(np.median(logs)) > 0.1:
            plain.append(role)
    if of_length_one and len(of_length_one) <= len(plain):
        yield from (
            Difference(role, f"is L2-normalised, and the {SET_NAMES[plain[0]]} set is not") for role in of_length_one
        )
    elif of_length_one:
        yield from (Difference(role, "is not L2-normalised, and the other sets are") for role in plain)


def z_scored(samples: Samples) -> Iterator[Difference]:
    """One model's features share an offset, and after a ReLU a sign. Z-scoring takes both away."""
    signed = [
        role for role, rows in samples.items() if np.square(rows.clip(max=0)).sum() > NEGATIVE * np.square(rows).sum()
    ]
    if len(signed) <= sum(rows.min() >= 0 for rows in samples.values()):
        yield from (
            Difference(role, "has negative values and the others have none, as if it was z-scored") for role in signed
        )
    spreads = {role: max(float(np.median(rows.std(0))), 1e-9) for role, rows in samples.items()}
    for role, other in permutations(samples, 2):
        is_standard = STANDARD_SPREAD[0] < spreads[role] < STANDARD_SPREAD[1]
        if other in OOD_ROLES or not is_standard or factor(spreads[role] / spreads[other]) < ID_SCALE:
            continue
        offset = unit(samples[other]).mean(0)
        if offset @ offset > OFFSET and unit(samples[role]).mean(0) @ offset < 0.3 * offset @ offset:
            yield Difference(role, f"looks z-scored, and the {SET_NAMES[other]} set does not")


def scaled(samples: Samples) -> Iterator[Difference]:
    """OOD rows are often shorter or longer by nature, so theirs must differ by more."""
    sizes = {role: usual_length(rows) for role, rows in samples.items()}
    # If the fit and ID test sets disagree, the one that is nearer to the OOD set is taken to be right.
    ood = sizes.get("ood_test", sizes["fit"])
    usual: Role = "fit" if factor(sizes["fit"] / ood) <= factor(sizes["id_test"] / ood) else "id_test"
    for role, size in sizes.items():
        ratio = size / sizes[usual]
        noted, serious = (OOD_SCALE, OOD_SCALE) if role in OOD_ROLES else (NOTED_SCALE, ID_SCALE)
        if factor(ratio) >= noted:
            how = f"has rows {ratio:.3g} times as long as the {SET_NAMES[usual]} set's"
            yield Difference(role, how, is_serious=factor(ratio) >= serious)


def moved(fit: np.ndarray, id_test: np.ndarray) -> Iterator[Difference]:
    spread = (fit.var(0).sum() + id_test.var(0).sum()) / 2
    if np.square(fit.mean(0) - id_test.mean(0)).sum() > ID_GAP * spread:
        yield Difference("id_test", "lies far from the fit set, as if one of them was centred, rescaled or reordered")


def reordered(samples: Samples) -> Iterator[Difference]:
    """One model's features vary along the same directions whatever the class. Reordered columns do not."""
    steps = {role: _steps(rows) for role, rows in samples.items()}
    if _alignment(steps["fit"], steps["fit"]) < SHARED_STRUCTURE:
        return  # the ID classes share no structure, so none can be expected of other rows
    unlike: list[Role] = [
        role for role in steps if role != "fit" and _alignment(steps["fit"], steps[role]) < NO_STRUCTURE
    ]
    yield from _blamed(
        unlike, "does not vary as the others do, as if its columns were reordered or came from another model"
    )


def reordered_table(samples: Samples) -> Iterator[Difference]:
    """In another order of its columns, a set's rows lie nearer to the fit rows, or take the fit set's values."""
    fit, levels = samples["fit"], np.linspace(0, 1, 21)
    if fit.shape[1] > WIDEST_MATCHED:
        return
    spreads = np.where(fit.std(0) > 0, fit.std(0), 1)
    unlike: list[Role] = []
    for role, rows in samples.items():
        gaps = np.quantile(fit, levels, axis=0)[:, :, None] - np.quantile(rows, levels, axis=0)[:, None, :]
        costs = np.log1p(np.abs(gaps) / spreads[:, None]).mean(0)
        columns, order = optimize.linear_sum_assignment(costs)
        savings = costs.diagonal() - costs[columns, order]
        if np.count_nonzero(savings > 0.05) <= 2 * np.count_nonzero(savings < -0.05):
            continue  # moving an anomaly's extreme column helps that column, and harms the one that it displaces
        before, after = (
            np.median(distance.cdist(spread_sample(each, STEPS) / spreads, fit / spreads).min(1))
            for each in (rows, rows[:, order])
        )
        gain = np.mean(_shares_seen(rows[:, order], fit) - _shares_seen(rows, fit))
        if before > REORDERED_NEARER * after or (before > after and gain >= REORDERED_SEEN):
            unlike.append(role)
    yield from _blamed(unlike, "matches the others far better with its columns in another order")


def marker_columns(samples: Samples) -> Iterator[Difference]:
    """A flag or a row number tells the OOD rows apart for any detector, whatever they are."""
    if "ood_test" not in samples:
        return
    known, ood = np.vstack([samples["fit"], samples["id_test"]]), samples["ood_test"]
    is_apart = (ood.min(0) > known.max(0)) | (ood.max(0) < known.min(0))
    for column in np.flatnonzero(is_apart):
        values = np.concatenate([known[:, column], ood[:, column]])
        is_flag = np.ptp(ood[:, column]) == 0 and np.ptp(known[:, column]) == 0
        is_row_number = len(np.unique(values)) == len(values) and (values == values.round()).all()
        if is_flag or is_row_number:
            kind = "a flag" if is_flag else "a row number or a time"
            yield Difference(
                "ood_test", f"is marked by {kind} in feature column {column + 1}, which should be left out"
            )


def off_the_grid(samples: Samples) -> Iterator[Difference]:
    """A table's counts and rounded measurements take the same values in every set, unless one was changed."""
    fit = samples["fit"]
    has_grid = (_shares_seen(fit[1::2], fit[::2]) >= ON_THE_GRID) & (np.ptp(fit, axis=0) > 0)
    if has_grid.sum() < 2:
        return
    shares = {role: _shares_seen(rows[:, has_grid], fit[:, has_grid]) for role, rows in samples.items()}
    off = [role for role in shares if np.quantile(shares[role], 1 / 3) <= OFF_THE_GRID]
    yield from _blamed(
        off, "has values that the others never take, as if it was rescaled or its columns were reordered"
    )


def usual_length(rows: np.ndarray) -> float:
    return float(np.median(lengths(rows)))


def factor(ratio: float) -> float:
    return max(ratio, 1 / ratio)


def _blamed(unlike_fit: list[Role], how: str) -> list[Difference]:
    """If both test sets differ from the fit set, it is the fit set that differs."""
    if set(TESTS) <= set(unlike_fit):
        return [Difference("fit", how)]
    return [Difference(role, how) for role in unlike_fit]


def _steps(rows: np.ndarray) -> Steps:
    """Some rows, and the direction from each to a close neighbour."""
    some, others = unit(spread_sample(rows, STEPS)), unit(spread_sample(rows, 4 * STEPS))
    return some, unit(some - others[search(some, others, 4).rows[:, -1]])


def _alignment(first: Steps, second: Steps) -> float:
    """How parallel the steps of distant rows are, against the most that they are with the columns shuffled."""
    cosines, width, rng = first[0] @ second[0].T, first[1].shape[1], np.random.default_rng(0)
    are_distant = cosines <= np.median(cosines)
    orders = [np.arange(width), *(rng.permutation(width) for _ in range(SHUFFLES))]
    found, *shuffled = (np.square(first[1] @ second[1][:, order].T)[are_distant].mean() for order in orders)
    return float(found / max(*shuffled, 1e-12))


def _shares_seen(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each column, the share of its values that `known` has too. Zero is in any unit, so it does not count."""
    columns = zip(rows.T, known.T, strict=True)
    return np.array([np.isin(column[column != 0], seen).mean() if column.any() else 1 for column, seen in columns])
