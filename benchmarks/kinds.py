"""Leaks that are not a class's clean rows added to the fit set, and clean splits that look like leaks.

Each function makes the settings of one kind from one seeded draw. The tests run a few draws on the demos.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from benchmarks.settings import Setting
from oodleak_core import audit, repair
from oodleak_core.explorer.head import train_head
from oodleak_core.sets.bundle import Bundle
from oodleak_core.sets.model import apply_layer

MOST_CLASSES, TRAIN_ROWS, TEST_ROWS = 30, 3600, 2400
VIEWS, VIEWED_ROWS = 10, (500, 300)
Change = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]  # of a set, given the fit set
CHANGES: dict[str, Change] = {
    "L2-normalised": lambda rows, _, __: rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9),
    "z-scored": lambda rows, _, __: (rows - rows.mean(0)) / rows.std(0).clip(1e-9),
    "z-scored by the fit set": lambda rows, fit, _: (rows - fit.mean(0)) / fit.std(0).clip(1e-9),
    "scaled by 0.8": lambda rows, _, __: 0.8 * rows,
    "scaled by 10": lambda rows, _, __: 10 * rows,
    "reordered": lambda rows, _, rng: rows[:, rng.permutation(rows.shape[1])],
}
SETS = ("ood_test", "fit", "id_test")


@dataclass(frozen=True, eq=False)
class Draw:
    """Some of a data set's rows, shuffled, with the classes that are called OOD."""

    train: np.ndarray
    train_labels: np.ndarray
    test: np.ndarray
    test_labels: np.ndarray
    held_out: list[str]
    seed: int

    @classmethod
    def of(cls, bundle: Bundle, seed: int, share_held_out: float = 0) -> "Draw":
        """One class is held out, or that share of them."""
        rng = np.random.default_rng(seed)
        order = np.roll(np.random.default_rng(seed // len(bundle.classes)).permutation(bundle.classes), -seed)
        classes = [order[0], *rng.permutation(order[1:])][:MOST_CLASSES]
        rows = rng.permutation(np.flatnonzero(np.isin(bundle.labels, classes)))
        train, test = rows[rows < bundle.n_train][:TRAIN_ROWS], rows[rows >= bundle.n_train][:TEST_ROWS]
        held_out = [str(name) for name in classes[: max(1, round(share_held_out * len(classes)))]]
        features = np.asarray(bundle.features, np.float32)
        return cls(features[train], bundle.labels[train], features[test], bundle.labels[test], held_out, seed)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1])

    @property
    def in_class(self) -> np.ndarray:
        return np.isin(self.train_labels, self.held_out)

    @property
    def is_ood(self) -> np.ndarray:
        return np.isin(self.test_labels, self.held_out)

    @property
    def id_classes(self) -> np.ndarray:
        return np.setdiff1d(self.train_labels, self.held_out)

    def setting(
        self, case: str, fit: Any = None, id_test: Any = None, ood_test: Any = None, labelled: str = ""
    ) -> Setting:
        """The sets are masks, and by default those of a clean split. `labelled` names the sets that keep their labels.

        In every third draw the detectors score a head that was trained on that very fit set.
        """
        fit = ~self.in_class if fit is None else fit
        ood_test = self.is_ood if ood_test is None else ood_test
        id_test = ~ood_test if id_test is None else id_test
        train, test, features = self.train[fit], self.test, "frozen"
        if self.seed % 3 == 2 and len(self.id_classes) > 1:
            head = train_head(train, self.train_labels[fit], seed=0)
            train, test, features = head.hidden(train), head.hidden(test), "trained"
        labels = {
            "fit": self.train_labels[fit],
            "id_test": self.test_labels[id_test],
            "ood_test": self.test_labels[ood_test],
        }
        known = {f"{name}_labels": labels[name] for name in labelled.split()}
        return Setting(
            case, features, self.held_out[0], train, test[id_test], test[ood_test], self.in_class[fit], known
        )


ALL = "fit id_test ood_test"


def misfiled(draw: Draw) -> Iterator[Setting]:
    """A twentieth or a tenth of the held-out classes carry ID labels, in the fit and the ID test set alike."""
    share = (0.05, 0.1)[draw.seed % 2]
    in_fit, in_test = (mask & (draw.rng.random(len(mask)) < share) for mask in (draw.in_class, draw.is_ood))
    sets = (~draw.in_class | in_fit, ~draw.is_ood | in_test, draw.is_ood & ~in_test)
    wrong = _relabelled(draw, in_fit, in_test, nearest=False).setting("misfiled", *sets, ALL)
    yield replace(wrong, leaked=in_fit[sets[0]])
    without = {name: labels for name, labels in wrong.labels.items() if name != "ood_test_labels"}
    yield replace(wrong, case="misfiled, no OOD labels", leaked=in_fit[sets[0]], labels=without)
    nearest = _relabelled(draw, in_fit, in_test, nearest=True).setting("misfiled under the nearest class", *sets, ALL)
    yield replace(nearest, leaked=in_fit[sets[0]])
    yield (clean := draw.setting("clean, several classes", labelled=ALL))
    yield replace(clean, labels={name: clean.labels[name] for name in without})


def quarter_misfiled(draw: Draw) -> Iterator[Setting]:
    in_fit = draw.in_class & (np.cumsum(draw.in_class) <= draw.in_class.sum() / 4)
    wrong = _relabelled(draw, in_fit, np.zeros(len(draw.test), bool), nearest=False)
    setting = wrong.setting("a quarter, misfiled", ~draw.in_class | in_fit, labelled="fit id_test")
    yield replace(setting, leaked=in_fit[~draw.in_class | in_fit])


def in_every_set(draw: Draw) -> Iterator[Setting]:
    called_ood = draw.is_ood & (np.cumsum(draw.is_ood) % 2 == 0)
    whole = draw.setting("in all three sets", np.ones(len(draw.train), bool), ood_test=called_ood, labelled=ALL)
    yield replace(whole, case="in all three sets, no labels", labels={})
    kept = (["id_test", "ood_test"], ["id_test"], ["ood_test"], ["fit"])[draw.seed % 4]
    yield replace(whole, labels={f"{name}_labels": whole.labels[f"{name}_labels"] for name in kept})
    yield replace(whole, case="the ID test set is the fit set", id_test=whole.fit[:: 1 + draw.seed % 2], labels={})


def id_rows_called_ood(draw: Draw) -> Iterator[Setting]:
    """A quarter or a half of the OOD set, from all the ID classes or from one."""
    share, clean = (0.25, 0.5)[draw.seed % 2], draw.setting("", labelled="fit id_test")
    labels, known = (
        clean.labels["id_test_labels"],
        {"fit_labels": clean.labels["fit_labels"]} if draw.seed % 4 < 2 else {},
    )
    for case, donors in (("all ID classes", labels == labels), ("one ID class", labels == labels[0])):
        count = min(round(len(clean.ood_test) * share), donors.sum() // 2)
        moved = np.flatnonzero(donors)[:count]
        mixed = np.vstack([clean.ood_test[: round(count / share) - count], clean.id_test[moved]])
        rest = replace(clean, id_test=np.delete(clean.id_test, moved, 0), labels=known)
        yield replace(rest, case=f"OOD set holds {case}", ood_test=mixed)
    half = len(clean.ood_test) // 2
    count = round(half * share / (1 - share))
    validation = np.vstack([clean.ood_test[:half], clean.id_test[:count]])
    rest = replace(clean, id_test=clean.id_test[count:], ood_test=clean.ood_test[half:])
    yield replace(rest, case="OOD validation set holds ID classes", labels=known | {"ood_val": validation})


def preprocessed(draw: Draw) -> Iterator[Setting]:
    leaked = draw.setting("", np.ones(len(draw.train), bool))
    for at, (name, change) in enumerate(CHANGES.items()):
        role = SETS[(draw.seed // 3 + at) % 3 if draw.seed % 2 else 0]
        changed = {role: change(getattr(leaked, role), leaked.fit, draw.rng)}
        yield replace(leaked, case=f"one set {name}", **changed)  # type: ignore[arg-type]


def exposed(draw: Draw) -> Iterator[Setting]:
    """A clean fit set, with the logits of a head that was trained with or without the class."""
    fit, is_ood = ~draw.in_class, draw.is_ood
    for case, rows in (("an unused output", slice(None)), ("clean, with logits", fit)):
        head = train_head(draw.train[rows], draw.train_labels[rows], seed=0)
        sets = {
            "fit": head.hidden(draw.train[fit]),
            "id_test": head.hidden(draw.test[~is_ood]),
            "ood_test": head.hidden(draw.test[is_ood]),
        }
        assert head.layer is not None
        known = {f"{name}_logits": apply_layer(head.layer, features) for name, features in sets.items()}
        if draw.seed % 2:
            known |= {"fit_labels": draw.train_labels[fit], "id_test_labels": draw.test_labels[~is_ood]}
        yield Setting(case, "trained", draw.held_out[0], **sets, leaked=np.zeros(fit.sum(), bool), labels=known)


def repaired(draw: Draw) -> Iterator[Setting]:
    leaked = draw.setting(
        "repaired, and audited again", np.ones(len(draw.train), bool), labelled=ALL if draw.seed % 2 else ""
    )
    fixed = repair(audit(leaked.fit, leaked.id_test, leaked.ood_test, **leaked.labels, progress=False))
    if len(fixed.removed):
        yield replace(
            leaked,
            fit=fixed.split,
            id_test=None,
            ood_test=None,
            labels={},
            leaked=np.delete(leaked.leaked, fixed.removed["row"]),
        )


def hidden_otherwise(draw: Draw) -> Iterator[Setting]:
    """Further ways for a whole class to leak."""
    everything, nothing = np.ones(len(draw.train), bool), np.zeros(len(draw.test), bool)
    called_ood = draw.is_ood & (np.cumsum(draw.is_ood) % 2 == 0)
    merged = draw.id_classes[draw.seed % len(draw.id_classes)]
    train_labels, test_labels = (
        np.where(draw.in_class, merged, draw.train_labels),
        np.where(draw.is_ood, merged, draw.test_labels),
    )
    renamed = replace(draw, train_labels=train_labels, test_labels=test_labels)
    setting = renamed.setting(
        "in all three sets, inside another class", everything, ood_test=called_ood, labelled="fit id_test"
    )
    yield replace(setting, leaked=draw.in_class)
    scattered = _relabelled(draw, draw.in_class, draw.is_ood, nearest=False)
    setting = scattered.setting(
        "in all three sets, under random labels", everything, ood_test=called_ood, labelled="fit id_test"
    )
    yield replace(setting, leaked=draw.in_class)
    leaked = draw.setting("whole class, in groups", everything, ~draw.is_ood, draw.is_ood | nothing)
    yield _with_views(leaked, draw.rng)
    noise = draw.rng.normal(size=leaked.ood_test.shape) * leaked.fit.std(0)
    yield replace(leaked, case="whole class, noisy OOD rows", ood_test=leaked.ood_test + 0.7 * noise.astype(np.float32))
    yield replace(
        leaked, case="whole class, offset OOD rows", ood_test=leaked.ood_test + 0.35 * noise[0].astype(np.float32)
    )


def look_alikes(draw: Draw) -> Iterator[Setting]:
    """Clean splits with a trait that leaks have too."""
    clean = draw.setting("")
    yield _with_views(replace(clean, case="grouped rows"), draw.rng)
    yield _with_views(replace(clean, case="augmented fit rows"), draw.rng, ("fit",))
    yield replace(clean, case="multiples of fit rows", ood_test=np.vstack([clean.ood_test, 3 * clean.fit[:20]]))
    mean = clean.id_test.mean(0)
    drifted = mean + 0.95 * (clean.id_test - mean) + 0.1 * (clean.id_test[0] - mean)
    yield replace(clean, case="mild drift", id_test=drifted)


def few_rows_a_class(bundle: Bundle, seed: int) -> Iterator[Setting]:
    """Two fit rows and two ID test rows for each of many classes."""
    rng, features = np.random.default_rng(seed), np.asarray(bundle.features, np.float32)
    held_out, *classes = rng.permutation(bundle.classes)
    fit, id_test = np.hstack(
        [rng.permutation(np.flatnonzero(bundle.labels == name))[:4].reshape(2, 2) for name in classes]
    )
    ood_test = features[bundle.labels == held_out][:50]
    yield Setting(
        "two rows a class", "frozen", held_out, features[fit], features[id_test], ood_test, np.zeros(len(fit), bool)
    )


def one_of_many(bundle: Bundle, seed: int) -> Iterator[Setting]:
    """An unlabelled OOD set of half of the classes, with ten or twenty rows each, and one of them leaked or none."""
    rng, features, n = np.random.default_rng(seed), np.asarray(bundle.features, np.float32), bundle.n_train
    held_out = rng.permutation(bundle.classes)[: min(len(bundle.classes) // 2, 50)]
    is_ood, is_leaked = np.isin(bundle.labels, held_out), bundle.labels[:n] == held_out[0]
    ood = np.concatenate([np.flatnonzero(bundle.labels[n:] == name)[: (10, 20)[seed % 2]] for name in held_out])
    for case, keep in (
        ("one of many, few rows each", ~is_ood[:n] | is_leaked),
        ("none of many, few rows each", ~is_ood[:n]),
    ):
        yield Setting(
            case,
            "frozen",
            held_out[0],
            features[:n][keep],
            features[n:][~is_ood[n:]],
            features[n:][ood],
            is_leaked[keep],
        )


ONE_CLASS = (
    quarter_misfiled,
    in_every_set,
    id_rows_called_ood,
    preprocessed,
    exposed,
    repaired,
    hidden_otherwise,
    look_alikes,
)


def settings_of(bundle: Bundle, seed: int) -> Iterator[Setting]:
    yield from misfiled(Draw.of(bundle, seed, share_held_out=0.3))
    for kind in ONE_CLASS:
        yield from kind(Draw.of(bundle, seed))
    if len(bundle.classes) >= 20:
        yield from one_of_many(bundle, seed)
    if len(bundle.classes) >= 100:
        yield from few_rows_a_class(bundle, seed)


def _relabelled(draw: Draw, in_train: np.ndarray, in_test: np.ndarray, nearest: bool) -> Draw:
    """Give these rows an ID label: a random one, or that of the class whose mean is nearest."""
    means = np.array([draw.train[draw.train_labels == name].mean(0) for name in draw.id_classes])
    labels = []
    for rows, names, chosen in ((draw.train, draw.train_labels, in_train), (draw.test, draw.test_labels, in_test)):
        closeness = (
            rows @ means.T - np.vecdot(means, means) / 2 if nearest else draw.rng.random((len(rows), len(means)))
        )
        labels.append(np.where(chosen, draw.id_classes[closeness.argmax(1)], names))
    return replace(draw, train_labels=labels[0], test_labels=labels[1])


def _with_views(setting: Setting, rng: np.random.Generator, roles: tuple[str, ...] = SETS) -> Setting:
    """Ten views of fewer examples. A view moves a quarter of the way along the step between two random rows."""
    changed: dict[str, Any] = {"leaked": np.repeat(setting.leaked[: VIEWED_ROWS[0]], VIEWS)}
    for role in roles:
        rows = np.repeat(getattr(setting, role)[: VIEWED_ROWS[role != "fit"]], VIEWS, 0)
        first, second = setting.fit[rng.integers(len(setting.fit), size=(2, len(rows)))]
        changed[role] = rows + 0.25 * (first - second) / 2**0.5
    return replace(setting, **changed)
