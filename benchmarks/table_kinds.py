"""Settings from anomaly tables: `X` with unscaled columns, and `y`, where 1 marks an anomaly."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.kinds import CHANGES
from benchmarks.settings import Setting

MOST_NORMAL_ROWS, MOST_ANOMALIES = 4000, 600


def table_settings(file: Path, seed: int) -> Iterator[Setting]:
    with np.load(file) as table:
        yield from settings_of(table["X"], table["y"] == 1, file.stem, seed)


def settings_of(rows: np.ndarray, is_anomaly: np.ndarray, name: str, seed: int) -> Iterator[Setting]:
    """Normal rows are halved into the fit and ID test sets. Half of the anomalies are OOD, and half can leak."""
    rng = np.random.default_rng(seed)
    fit, id_test = np.array_split(rng.permutation(rows[~is_anomaly])[:MOST_NORMAL_ROWS], 2)
    spare, ood_test = np.array_split(rng.permutation(rows[is_anomaly])[:MOST_ANOMALIES], 2)
    clean = Setting("table: clean", "table", name, fit, id_test, ood_test, np.zeros(len(fit), bool))
    yield clean
    stamped = {
        role: np.column_stack([getattr(clean, role), 1.7e9 + 1e6 * rng.random(len(getattr(clean, role)))])
        for role in ("fit", "id_test", "ood_test")
    }
    yield replace(clean, case="table: clean, with a timestamp", **stamped)  # type: ignore[arg-type]

    is_leaked = np.arange(len(spare) + len(fit)) < len(spare)
    leaked = replace(clean, case="table: anomalies in the fit set", fit=np.vstack([spare, fit]), leaked=is_leaked)
    yield leaked
    sets = (leaked.fit, id_test, ood_test)
    numbers = np.split(np.arange(sum(map(len, sets))), np.cumsum([len(rows) for rows in sets[:2]]))
    numbers[0] = rng.permutation(numbers[0])
    numbered = (np.column_stack(pair) for pair in zip(sets, numbers, strict=True))
    yield Setting("table: the same, with a row number", "table", name, *numbered, is_leaked)  # type: ignore[call-arg,arg-type]
    half = len(ood_test) // 2
    yield replace(
        leaked,
        case="table: anomalies in all three sets",
        id_test=np.vstack([ood_test[:half], id_test]),
        ood_test=ood_test[half:],
    )
    count = len(ood_test) // 3
    yield replace(
        clean,
        case="table: OOD set holds normal rows",
        id_test=id_test[count:],
        ood_test=np.vstack([ood_test, id_test[:count]]),
    )
    change = list(CHANGES.values())[(seed + len(name)) % len(CHANGES)]
    yield replace(leaked, case="table: OOD set preprocessed differently", ood_test=change(ood_test, leaked.fit, rng))
