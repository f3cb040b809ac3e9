"""Several runs of one benchmark, such as checkpoints from different training seeds, as one leaderboard."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from oodleak_core.comparison.leaderboard import Comparison
from oodleak_core.comparison.run import Run
from oodleak_core.comparison.running import compare
from oodleak_core.readers.files import read_split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing


def compare_runs(runs: Sequence[Any] | Mapping[str, Any], *, baseline: str | None = None, **options: Any) -> Comparison:
    """Rank detectors over several models on the same test sets, as mean ± standard deviation.

    A run is a path, a Split, the result of an audit, or what `compare` or `compare_live` returned. A dict names them.
    `options` go to `compare` for each run that is not ranked yet: `detectors`, `near`, `far`, `seed` and so on.
    """
    if isinstance(runs, str | Path):
        raise InputError("Give the runs as a list or a dict.")
    boards = {}
    for name, run in runs.items() if isinstance(runs, Mapping) else zip(run_names(runs), runs, strict=True):
        if isinstance(run, Comparison) and options:
            raise InputError(f"The run {name} is ranked already, so {listing(options)} would not apply to it.")
        given = read_split(run, scores_alone=True) if isinstance(run, str | Path) else run
        boards[str(name)] = given if isinstance(given, Comparison) else compare(given, **options)
    return pool(boards).against(baseline)


def run_names(runs: Sequence[Any]) -> list[str]:
    """Paths are named by what tells them apart, and anything else by its place."""
    if len(runs) < 2:
        raise InputError("A mean over runs needs two or more of them.")
    if not all(isinstance(run, str | Path) for run in runs):
        return [f"run {number}" for number in range(1, len(runs) + 1)]
    paths = [Path(os.path.abspath(run)) for run in runs]  # noqa: PTH100 (a link keeps its own name)
    if len(set(paths)) < len(paths):
        raise InputError("One run is given twice.")
    top = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(top).as_posix() for path in paths]


def pool(boards: Mapping[str, Comparison]) -> Comparison:
    if len(boards) < 2 or any(len(board.runs) > 1 for board in boards.values()):
        raise InputError("A mean over runs needs two or more of them, each of one model on one split.")
    runs = []
    for name, board in boards.items():
        inputs = tuple(replace(entry, source=f"{name}: {entry.source}") for entry in board.runs[0].inputs)
        runs.append(replace(board.runs[0], name=name, inputs=inputs))
    for first, second in combinations(runs, 2):
        _check_pair(first, second)
    groups = next(iter(boards.values())).groups
    return Comparison(f"{len(runs)} runs of one benchmark: {listing(boards)}.", runs, groups, is_one_benchmark=True)


def _check_pair(first: Run, second: Run) -> None:
    both = f"The runs {first.name} and {second.name}"
    if _test_sets(first) != _test_sets(second):
        sizes = [
            listing(f"{name} ({rows:,} rows)" for name, rows in _test_sets(run).items()) for run in (first, second)
        ]
        raise InputError(f"{both} are not of one benchmark. One has {sizes[0]}, and the other has {sizes[1]}.")
    if first.has_stand_in_head != second.has_stand_in_head:
        raise InputError(f"{both} must both have logits, or neither. A head fitted here is another model than yours.")
    shared = set(first.scores) & set(second.scores)
    if not shared:
        raise InputError(f"{both} have no detector in common.")
    if all(np.array_equal(first.scores[name], second.scores[name]) for name in shared):
        raise InputError(f"{both} have the same scores. One model counted twice would understate the spread.")


def _test_sets(run: Run) -> dict[str, int]:
    ood_sets = {name: len(rows) for name, rows in run.ood_sets.items()} or {"OOD test": run.counts["ood_test"]}
    return {"ID test": run.counts["id_test"], **ood_sets}
