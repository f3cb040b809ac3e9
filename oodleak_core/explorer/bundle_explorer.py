"""A bundle's conditions, with the caches that make switching between them live."""

import json
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.api import Audit, conclude
from oodleak_core.diagnosis.fingerprint import Fingerprint, Rule
from oodleak_core.explorer.head import train_head
from oodleak_core.result import Curves
from oodleak_core.scoring.detectors import DETECTORS, Fitted, Pool
from oodleak_core.scoring.oracle_lda import oracle_lda
from oodleak_core.sets.arrays import MIN_ROWS, check_features, float_rows
from oodleak_core.sets.bundle import SWEEP, Bundle
from oodleak_core.sets.labels import class_key
from oodleak_core.sets.setting import CONDITIONS, FEATURES, Condition, Features, Setting
from oodleak_core.sets.split import SET_NAMES, Origin, Split, parts_of
from oodleak_core.support.cache import remembered
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.saving import save
from oodleak_core.support.wording import listing
from oodleak_core.views.maps import Atlas
from oodleak_core.views.scene import Scene
from oodleak_core.views.text import CONDITION_NAMES

DOSES = (0.0, 0.05, 0.1, 0.25, 0.5, 1.0)
SWEEP_METHOD = 1  # raise it when a change alters results: stored sweeps are then computed afresh
Summary = dict[str, Any]


class Explorer:
    """Audits any Setting of one bundle. Safe to share between threads."""

    def __init__(self, bundle: Bundle, seed: int = 0) -> None:
        self.bundle, self.seed = bundle, seed
        self.train_labels, self.test_labels = np.split(bundle.labels, [bundle.n_train])

    @property
    def content_key(self) -> str:
        return f"{self.bundle.content_key}-{self.seed}"

    @property
    def feature_kinds(self) -> list[Features]:
        return [kind for kind in FEATURES if kind != "fine-tuned" or self.bundle.variants]

    def can(self, setting: Setting) -> bool:
        """Whether the bundle has the model that the setting needs."""
        return setting.features != "fine-tuned" or self.bundle.find_classes(setting.untrained) in self.bundle.variants

    def conditions(self, setting: Setting) -> list[Setting]:
        return [each for each in (replace(setting, condition=name) for name in CONDITIONS) if self.can(each)]

    def audit(self, setting: Setting, rule: Rule = Rule()) -> Audit:
        return replace(self._audit(self.canonical(setting)), rule=rule, origin=self._origin(setting))

    def split(self, setting: Setting) -> Split:
        """The setting's split. Its parts hold the last layer too, where a model was trained."""
        origin, setting = self._origin(setting), self.canonical(setting)
        train, test = self._features(setting.features, setting.untrained)
        rows = self.rows(setting)
        split = self._split(setting, rows, float_rows(train, self._kept(setting, rows)), test)
        parts = parts_of(split)
        if setting.features != "frozen" and len(layer := self._trained(setting.features, setting.untrained)["layer"]):
            parts |= {"head_weight": layer[:, :-1], "head_bias": layer[:, -1]}
        return replace(split, origin=origin, parts=parts)

    def scene(self, setting: Setting, result: Audit, previews: pd.DataFrame | None = None, umap: bool = True) -> Scene:
        setting, n_train = self.canonical(setting), self.bundle.n_train

        def scored(rows: np.ndarray) -> np.ndarray:
            train, test = self._features(setting.features, setting.untrained)
            numbers = np.flatnonzero(~np.isin(self.train_labels, setting.untrained))
            return np.array([test[r - n_train] if r >= n_train else train[numbers.searchsorted(r)] for r in rows])

        previews = pd.DataFrame(index=self.bundle.rows.index) if previews is None else previews
        rows, atlas = self.rows(setting), Atlas.of(self.bundle)
        return Scene(
            result, rows, self.bundle.labels, self._ids, previews, atlas, scored, lambda: self.split(setting).fit, umap
        )

    def rows(self, setting: Setting) -> dict[str, np.ndarray]:
        """The bundle's row numbers for each set of the split, in the split's order."""
        held_out = self.bundle.find_classes(setting.held_out)
        keep = ~np.isin(self.train_labels, held_out)
        for name in held_out:  # one order for every share, so that a larger leak contains a smaller one
            members = np.random.default_rng(self.seed).permutation(np.flatnonzero(self.train_labels == name))
            keep[members[: round(setting.share_in_fit * len(members))]] = True
        is_ood = np.isin(self.test_labels, held_out)
        tests = np.arange(self.bundle.n_train, len(self.bundle.labels))
        return {"fit": np.flatnonzero(keep), "id_test": tests[~is_ood], "ood_test": tests[is_ood]}

    def sweep_settings(
        self, features: Features = "head", conditions: Iterable[Condition] = CONDITIONS
    ) -> list[Setting]:
        """Each class that has enough test rows, held out in turn."""
        names, counts = np.unique(self.test_labels, return_counts=True)
        if not (counts >= MIN_ROWS).any():
            raise InputError(f"No class of this bundle has the {MIN_ROWS} test rows that an audit needs.")
        conditions = list(conditions)
        held_out = names[counts >= MIN_ROWS].tolist()
        return list(filter(self.can, (Setting(name, c, features=features) for name in held_out for c in conditions)))

    def dose_settings(self, setting: Setting) -> list[Setting]:
        return [replace(setting, condition="leaked", share=share) for share in DOSES]

    def summaries(self, settings: list[Setting], rule: Rule = Rule()) -> list[Summary]:
        """A few figures for each setting, from the bundle's stored sweep where it has them."""
        rows = []
        for setting in track(settings, "Auditing settings"):
            row = {key: value for key, value in self._recall(setting).items() if key != "curves"}
            fired = Fingerprint(row["decodability"], row["best_unsupervised"], rule).fired
            what = {"held_out": ", ".join(setting.held_out), "condition": setting.condition}
            rows.append({**what, "share": setting.share_in_fit, "fingerprint_fired": fired, **row})
        return rows

    def curves_by_condition(self, setting: Setting) -> dict[str, Curves]:
        """The ROC curves under each condition, from the stored sweep if it has them."""
        return {CONDITION_NAMES[each.condition]: self._recall(each)["curves"] for each in self.conditions(setting)}

    def prepare(self, settings: list[Setting]) -> None:
        """Audit these settings in the background, so that they are ready when asked for."""
        threading.Thread(target=lambda: list(map(self.audit, settings))).start()

    def sweep(self, features: Features = "head", conditions: Iterable[Condition] = CONDITIONS) -> list[Summary]:
        return self.summaries(self.sweep_settings(features, conditions))

    def is_stored(self, settings: list[Setting]) -> bool:
        return all(self._name(setting) in self._stored for setting in settings)

    def store(self, settings: list[Setting]) -> None:
        """Add these settings' summaries to the bundle's stored sweep."""
        for setting in track(settings, "Auditing settings"):
            self._stored[self._name(setting)] = self._summary(self.canonical(setting))
        stored = {"content": self.content_key, "method": SWEEP_METHOD, "settings": self._stored}
        save(self.bundle.folder / SWEEP, json.dumps(stored, separators=(",", ":")))

    @cached_property
    def _stored(self) -> dict[str, Summary]:
        try:
            stored = json.loads((self.bundle.folder / SWEEP).read_text(encoding="utf-8"))
        except (FileNotFoundError, ValueError):  # it only saves time, so a damaged one is as good as none
            return {}
        current = (stored.get("content"), stored.get("method")) == (self.content_key, SWEEP_METHOD)
        return stored["settings"] if current else {}

    def _recall(self, setting: Setting) -> Summary:
        return self._stored.get(self._name(setting)) or self._summary(self.canonical(setting))

    def _name(self, setting: Setting) -> str:
        return json.dumps(list(vars(self.canonical(setting)).values()))

    def canonical(self, setting: Setting) -> Setting:
        """One spelling for all settings that are the same computation."""
        held_out = self.bundle.find_classes(setting.held_out)
        if not 0 < len(held_out) < len(self.bundle.classes):
            raise InputError("Hold out at least one class, and leave at least one as ID.")
        if not self.can(setting):
            groups = listing(" + ".join(names) for names in self.bundle.variants if names)
            raise InputError(
                f"This bundle has no backbone that was fine-tuned without {listing(held_out)}"
                f"{f', only without {groups}' * bool(groups)}. Score the trained head, which is retrained at once, "
                "or embed again with --train-blocks and --leave-out."
                if self.bundle.variants
                else "This bundle has no fine-tuned backbone. Embed again with --train-blocks."
            )
        condition: Condition = "retrained" if setting.untrained else "leaked"
        return Setting(held_out, condition, float(setting.share_in_fit), setting.features)

    def _origin(self, setting: Setting) -> Origin:
        bundle = self.bundle
        setting = replace(setting, held_out=bundle.find_classes(setting.held_out))
        paths = bundle.provenance.get("arguments") or [bundle.folder.resolve().name]
        hashes = {f"{bundle.title} (XXH3 of its features and labels)": bundle.content_key}
        return Origin(setting.describe(bundle.model), (*paths, *setting.arguments), hashes)

    @cached_property
    def _ids(self) -> np.ndarray:
        """The user's own ids where the bundle was made from their features, and else the row numbers."""
        own = self.bundle.manifest.get("temporary")
        return self.bundle.rows["name"].to_numpy(dtype=str) if own else np.arange(len(self.bundle.labels))

    @cached_property
    def _names(self) -> np.ndarray:
        return self.bundle.rows["name"].to_numpy(dtype=object)

    @cached_property
    def _frozen(self) -> tuple[np.ndarray, np.ndarray]:
        parts = dict(zip(("train", "test"), np.split(self.bundle.features, [self.bundle.n_train]), strict=True))
        train, test = check_features(parts).values()
        return train, test

    def _features(self, features: Features, untrained: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The train rows, less the `untrained` classes, and all test rows."""
        if features == "frozen":
            return self._frozen
        trained = self._trained(features, untrained)
        return trained["train"], trained["test"]

    @remembered
    def _trained(self, features: Features, untrained: tuple[str, ...]) -> dict[str, np.ndarray]:
        keep = ~np.isin(self.train_labels, untrained)
        if features == "fine-tuned":
            variant = self.bundle.variants[untrained]
            train, test = np.split(variant.features, [self.bundle.n_train])
            return {"train": float_rows(train, keep), "test": float_rows(test), "layer": np.array(variant.layer)}
        train = float_rows(self._frozen[0], keep)
        head = train_head(train, self.train_labels[keep], self.seed)
        return {"train": head.hidden(train), "test": head.hidden(self._frozen[1]), "layer": head.layer}

    @remembered
    def _pool(self, features: Features, untrained: tuple[str, ...]) -> Pool:
        # A retrained model is only ever fitted whole.
        labels = None if untrained else (self.train_labels, self.test_labels)
        return Pool(*self._features(features, untrained), labels)

    @remembered
    def _fitted_on_all(self, features: Features, untrained: tuple[str, ...]) -> Fitted:
        return self._pool(features, untrained).fit(self.seed)

    @remembered
    def _reader(self, features: Features, untrained: tuple[str, ...], held_out: tuple[str, ...]) -> np.ndarray:
        test, is_ood = self._features(features, untrained)[1], np.isin(self.test_labels, held_out)
        return oracle_lda(test[~is_ood], test[is_ood], self.seed)

    @remembered
    def _audit(self, setting: Setting) -> Audit:
        rows, space = self.rows(setting), (setting.features, setting.untrained)
        keep = self._kept(setting, rows)
        pool = self._pool(*space)
        fitted = self._fitted_on_all(*space) if keep.all() else pool.fit(self.seed, keep)
        order = np.r_[rows["id_test"], rows["ood_test"]] - self.bundle.n_train
        split = self._split(setting, rows, fitted.fit, pool.test)
        return conclude(split, fitted.for_tests(order), self._reader(*space, setting.held_out), self.seed)

    @remembered
    def _summary(self, setting: Setting) -> Summary:
        result = self._audit(setting)
        return {
            "verdict": result.verdict,
            "decodability": result.fingerprint.decodability,
            "best_unsupervised": result.fingerprint.best_unsupervised,
            "auroc": {name: result.metrics[name].auroc for name in DETECTORS},
            "rows_in_fit": int(np.isin(self.train_labels[self.rows(setting)["fit"]], setting.held_out).sum()),
            # The fit-set check's own count. Class names would give the answer away.
            "leaked_rows": result.checks["fit_set"].evidence["leaked_rows"],
            "curves": result.curves,
        }

    def _kept(self, setting: Setting, rows: dict[str, np.ndarray]) -> np.ndarray:
        """Which of the train rows of `_features` are in the fit set."""
        if small := [SET_NAMES[name] for name, members in rows.items() if len(members) < MIN_ROWS]:
            raise InputError(f"Holding out {listing(setting.held_out)} leaves under {MIN_ROWS} {small[0]} rows.")
        keep = np.zeros(self.bundle.n_train, bool)
        keep[rows["fit"]] = True
        return keep[~np.isin(self.train_labels, setting.untrained)]

    def _split(self, setting: Setting, rows: dict[str, np.ndarray], fit: np.ndarray, test: np.ndarray) -> Split:
        sets = {
            "fit": fit,
            **{name: test[rows[name] - self.bundle.n_train] for name in ("id_test", "ood_test")},
        }
        labels = {name: self.bundle.labels[members] for name, members in rows.items()}
        trained_on, trained = tuple(self.bundle.provenance.get("trained_on") or ()), "the backbone"
        if setting.features != "frozen" and not set(map(class_key, trained_on)) & set(map(class_key, setting.held_out)):
            trained_on = tuple(name for name in np.unique(self.train_labels).tolist() if name not in setting.untrained)
            trained = "the head" if setting.features == "head" else "the backbone"
        ids = {name: self._names[members] for name, members in rows.items()}
        return Split(sets, labels, trained_on or None, trained, one_dataset=True, ids=ids)
