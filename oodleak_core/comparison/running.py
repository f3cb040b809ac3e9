"""Run every detector that a benchmark's data allows. None of them votes on the leak verdict."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from oodleak_core.comparison.inputs import gather
from oodleak_core.comparison.leaderboard import Comparison, Run
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.pipeline import audit_split
from oodleak_core.readers.from_arrays import split_from
from oodleak_core.readers.naming import words_of
from oodleak_core.repairs import rows_to_remove, without_rows
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.sets.arrays import MIN_ROWS, as_array
from oodleak_core.sets.setting import Features, Setting
from oodleak_core.sets.split import Split
from oodleak_core.support.cache import remember
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.terminal import showing_progress
from oodleak_core.support.wording import listing
from oodleak_core.views.audit import Audit
from oodleak_core.views.text import CONDITION_NAMES

Benchmark = Literal["held-out", "open-set", "one-class"]
Follow = Callable[[Iterator[Run]], Run]
UNKNOWN_SHARE = 0.4  # of the classes: OpenOOD's 6/4 and 60/40
MOST_ONE_CLASS = 10


def compare(
    fit: Any,
    id_test: Any = None,
    ood_test: Any = None,
    *,
    near: Iterable[str] = (),
    far: Iterable[str] = (),
    scores: Mapping[str, Any] | None = None,
    seed: int = 0,
    progress: bool = True,
    **arrays: Any,
) -> Comparison:
    """Rank detectors on one split: three sets as for `audit`, or what `read_split` or `Explorer.split` returns.

    `arrays` are named as in an .npz: fit_labels, fit_logits, head_weight, head_bias, id_val and so on.
    `near` and `far` name OOD sets whose own names do not say which they are.
    """
    with showing_progress(progress):
        split = split_from(fit, id_test, ood_test, scores=scores, **arrays)
        groups = groups_of(split, near, far)
        return Comparison(split.origin.about, [finished(split, audit_split(split, seed))], groups)


def groups_of(split: Split, near: Iterable[str] = (), far: Iterable[str] = ()) -> dict[str, list[str]]:
    """The near and the far OOD sets: those that were named, and those whose names say so."""
    given = {name: group for group, names in (("near", near), ("far", far)) for name in names}
    if unknown := set(given) - set(split.ood_sets):
        raise InputError(
            f"There is no OOD set called {listing(unknown)}. There are: {listing(split.ood_sets) or 'none'}."
        )
    groups = {
        group: [
            name
            for name in split.ood_sets
            if given.get(name) == group or (name not in given and group in words_of(name))
        ]
        for group in ("near", "far")
    }
    return {group: names for group, names in groups.items() if names}


def running(split: Split, result: Audit) -> Iterator[Run]:
    """Yield the run each time that it has grown by a detector. The audit's own come first, at no cost."""
    titles = DETECTORS | {own: result.scorers[own] for own in result.own_detectors}
    run = Run("", result, {key: result.scores[key] for key in titles}, titles)
    yield run
    from oodleak_core.comparison.collection import METHODS  # torch takes a second or two to import

    given = gather(split)
    run.accuracy, run.notes = given.accuracy, given.notes
    for key in track(list(METHODS), "Running detectors"):
        method = METHODS[key]
        add(run, key, method.title, given.lacks(method.needs) or partial(method.score, given))
        yield run


def add(run: Run, key: str, title: str, score: Callable[[], Any] | str) -> None:
    """Record a detector's scores, or why it has none. One that fails does not take the others with it."""
    run.titles[key] = title
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            values = score if isinstance(score, str) else as_array(score()).astype(float)
    except (ValueError, RuntimeError, IndexError) as error:
        values = f"It failed on these inputs: {str(error).splitlines()[0]}"
    if isinstance(values, str) or not np.isfinite(values).all():
        run.not_run[key] = values if isinstance(values, str) else "Its scores are not finite on these features."
    else:
        run.scores[key] = values


def _last(growing: Iterator[Run]) -> Run:
    return list(growing)[-1]


def finished(split: Split, result: Audit) -> Run:
    return _last(running(split, result))


def run_of(explorer: Explorer, setting: Setting, name: str = "", follow: Follow = _last) -> Run:
    """A bundle's runs are kept. `follow` sees a new one grow, and returns it when it is whole."""
    run = remember(
        (explorer.content_key, "run", explorer.canonical(setting)),
        lambda: follow(running(explorer.split(setting), explorer.audit(setting))),
    )
    return replace(run, name=name)


def of_setting(explorer: Explorer, setting: Setting, follow: Follow = _last) -> Comparison:
    return Comparison(explorer.audit(setting).origin.about, [run_of(explorer, setting, follow=follow)])


def benchmark_settings(
    explorer: Explorer, kind: Benchmark, features: Features, count: int
) -> tuple[str, dict[str, Setting]]:
    """A line on an open-set or one-class benchmark of a bundle, and its splits by name."""
    classes = explorer.bundle.classes
    drawn = [np.random.default_rng([explorer.seed, at]).permutation(classes).tolist() for at in range(count)]
    if kind == "one-class":
        normal = sorted(drawn[0][:MOST_ONE_CLASS])
        about = f"One-class anomaly detection on frozen features: each of {len(normal)} classes in turn is the only ID."
        return about, {
            name: Setting(tuple(other for other in classes if other != name), "retrained", features="frozen")
            for name in normal
        }
    unknown = max(1, round(UNKNOWN_SHARE * len(classes)))
    features = "frozen" if features == "frozen" else "head"
    trained = "the head is retrained on the known ones" if features == "head" else "the features are frozen"
    about = (
        f"Open-set recognition, {len(classes) - unknown} known and {unknown} unknown classes, {count} seeds; {trained}."
    )
    return about, {
        f"seed {at}": Setting(tuple(order[:unknown]), "retrained", features=features) for at, order in enumerate(drawn)
    }


def by_condition(explorer: Explorer, setting: Setting) -> dict[str, Comparison]:
    return {CONDITION_NAMES[each.condition]: of_setting(explorer, each) for each in explorer.conditions(setting)}


def after_repair(split: Split, found: Comparison) -> dict[str, Comparison]:
    """A user's split with and without its leaked rows; empty if it has none. Retraining is theirs to do."""
    result = found.runs[0].audit
    removed = rows_to_remove(split, result)
    if not 0 < len(removed) <= len(split.fit) - MIN_ROWS:
        return {}
    repaired = without_rows(split, removed)
    after = replace(found, runs=[finished(repaired, audit_split(repaired, result.seed))])
    return {CONDITION_NAMES["leaked"]: found, CONDITION_NAMES["fit-excluded"]: after}
