"""Run every detector that a benchmark's data allows. None of them votes on the leak verdict."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from oodleak_core.comparison.inputs import Inputs, gather
from oodleak_core.comparison.leaderboard import Comparison
from oodleak_core.comparison.run import Run
from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.pipeline import audit_split
from oodleak_core.readers.from_arrays import split_from
from oodleak_core.readers.naming import words_of
from oodleak_core.repairs import repair_split
from oodleak_core.scoring.detectors import DETECTORS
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
    detectors: Mapping[str, Any] | None = None,
    scores: Mapping[str, Any] | None = None,
    baseline: str | None = None,
    near: Iterable[str] = (),
    far: Iterable[str] = (),
    seed: int = 0,
    progress: bool = True,
    **known: Any,
) -> Comparison:
    """Rank detectors on one split: three sets as for `audit`, a Split, or the result of an audit.

    `detectors` holds your own by name. Each is a function, a scikit-learn or pytorch-ood object, or a pair of score
    arrays for the ID and OOD test sets; `scores` takes the same. A function's or an array's higher score is more OOD.
    `baseline` names a detector to test the others against. `near` and `far` name OOD sets whose own names do not say
    which they are. What else is `known` goes in `audit`'s keywords.
    """
    if twice := set(detectors or {}) & set(scores or {}):
        raise InputError(f"{listing(twice)} is in both `detectors` and `scores`. Give each detector its own name.")
    own = {**(scores or {}), **(detectors or {})}
    to_run = {name: each for name, each in own.items() if callable(each) or hasattr(each, "fit")}
    arrays = {name: each for name, each in own.items() if name not in to_run}
    with showing_progress(progress):
        split = split_from(
            fit.get_split() if isinstance(fit, Audit) else fit, id_test, ood_test, scores=arrays, **known
        )
        groups = groups_of(split, near, far)
        run = _ranked(split, to_run, seed) if "fit" in split.sets else Run.of(split, None)
    return Comparison(split.origin.about, [run], groups).against(baseline)


def _ranked(split: Split, detectors: Mapping[str, Any], seed: int) -> Run:
    """The user's own detectors run first, so that a fault in one shows at once."""
    given, n_id, pairs, notes = gather(split), len(split.id_test), {}, []
    for name, detector in detectors.items():
        from oodleak_core.comparison.own_detectors import own_scores

        scores, note = own_scores(name, detector, split, given, seed)
        pairs[name] = scores[:n_id], scores[n_id:]
        notes.append(note)
    split = split_from(split, scores=pairs)
    run = _last(running(split, audit_split(split, seed), given))
    run.notes += notes
    return run


def groups_of(split: Split, near: Iterable[str] = (), far: Iterable[str] = ()) -> dict[str, list[str]]:
    """The near and the far OOD sets: those that were named, and those whose names say so."""
    given = {name: group for group, names in (("near", near), ("far", far)) for name in names}
    if unknown := set(given) - set(split.ood_sets):
        raise InputError(
            f"There is no OOD set called {listing(unknown)}. There are: {listing(split.ood_sets) or 'none'}."
        )
    groups = {}
    for group in ("near", "far"):
        named_so = [name for name in split.ood_sets if name not in given and group in words_of(name)]
        if members := [name for name in split.ood_sets if given.get(name) == group or name in named_so]:
            groups[group] = members
    return groups


def running(split: Split, result: Audit, given: Inputs | None = None) -> Iterator[Run]:
    """Yield the run each time that it has grown by a detector. The audit's own come first, at no cost."""
    run = Run.of(split, result)
    run.scores = {key: result.scores[key] for key in DETECTORS} | run.scores
    run.titles |= DETECTORS
    yield run
    from oodleak_core.comparison.collection import METHODS  # torch takes a second or two to import

    given = given or gather(split)
    run.accuracy, run.has_stand_in_head = given.accuracy, given.has_stand_in_head
    if given.has_stand_in_head:
        run.notes.append("There were no logits, so a linear head was fitted to the fit set's labels.")
    for key in track(list(METHODS), "Running detectors"):
        method = METHODS[key]
        run.add(key, method.title, given.lacks(method.needs) or partial(method.score, given))
        yield run


def _last(growing: Iterator[Run]) -> Run:
    return list(growing)[-1]


def run_of(explorer: Explorer, setting: Setting, name: str = "", follow: Follow = _last) -> Run:
    """A bundle's runs are kept. `follow` sees a new one grow, and returns it when it is whole."""
    run = remember(
        (explorer.content_key, "run", explorer.canonical(setting)),
        lambda: follow(running(explorer.split(setting), explorer.audit(setting))),
    )
    return replace(run, name=name, held_out=explorer.canonical(setting).held_out if name else ())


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
    if result is None:
        raise InputError("Scores alone cannot be ranked again without the leaked rows. That needs the features.")
    repaired = repair_split(split, result)
    if repaired.removed.empty:
        return {}
    run = _ranked(repaired.split, {}, result.seed)
    if run.own_detectors:
        run.notes.append("Your own scores are the same as before: only you can fit those detectors again.")
    return {CONDITION_NAMES["leaked"]: found, CONDITION_NAMES["fit-excluded"]: replace(found, runs=[run])}
