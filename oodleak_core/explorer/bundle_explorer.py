"""Any setting of one bundle, audited live."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import xxhash

from oodleak_core.checks.case import Case
from oodleak_core.diagnosis.fingerprint import Fingerprint, Rule
from oodleak_core.explorer.spaces import Space
from oodleak_core.explorer.stored_sweep import StoredSweep, Summary
from oodleak_core.pipeline import audit_split, conclude
from oodleak_core.result import Curves
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.sets.arrays import MIN_ROWS, float_rows
from oodleak_core.sets.bundle import Bundle
from oodleak_core.sets.holdout import hold_out
from oodleak_core.sets.labels import class_key, spelled_as_labels
from oodleak_core.sets.ledger import Entry
from oodleak_core.sets.model import Model
from oodleak_core.sets.row_set import RowSet
from oodleak_core.sets.setting import CONDITIONS, FEATURES, Condition, Features, Setting
from oodleak_core.sets.split import SET_NAMES, TESTS, Origin, Role, Split
from oodleak_core.support.cache import remembered
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.wording import listing, series
from oodleak_core.views.audit import Audit
from oodleak_core.views.text import CONDITION_NAMES

DOSES = (0.0, 0.05, 0.1, 0.25, 0.5, 1.0)


class Explorer:
    """Later settings reuse the work of earlier ones. Safe to share between threads."""

    def __init__(self, bundle: Bundle, seed: int = 0) -> None:
        self.bundle, self.seed = bundle, seed

    @cached_property
    def content_key(self) -> str:
        """It covers all that a result shows, so that one visitor never gets another's ids or file names."""
        key = xxhash.xxh3_128(repr((self.bundle.content_key, self.seed, self.bundle.manifest)).encode())
        key.update(pd.util.hash_pandas_object(self.bundle.rows).to_numpy().data)
        key.update(self.bundle.folder.resolve().name.encode())
        return key.hexdigest()

    @property
    def feature_kinds(self) -> list[Features]:
        return [kind for kind in FEATURES if kind != "fine-tuned" or self.bundle.variants]

    def can(self, setting: Setting) -> bool:
        """Whether the bundle has the model that the setting needs."""
        return setting.features != "fine-tuned" or self.bundle.find_classes(setting.untrained) in self.bundle.variants

    def conditions(self, setting: Setting) -> list[Setting]:
        return [each for each in (replace(setting, condition=name) for name in CONDITIONS) if self.can(each)]

    def canonical(self, setting: Setting) -> Setting:
        """One spelling for all settings that are the same computation."""
        held_out = self.bundle.find_classes(setting.held_out)
        if not 0 < len(held_out) < len(self.bundle.classes):
            raise InputError("Hold out at least one class, and leave at least one as ID.")
        if not self.can(setting):
            raise InputError(self._no_backbone_for(held_out))
        condition: Condition = "retrained" if setting.untrained else "leaked"
        return Setting(held_out, condition, float(setting.share_in_fit), setting.features)

    def space(self, setting: Setting) -> Space:
        """The features that the setting's detectors score."""
        return Space(self.bundle, self.seed, setting.features, self.canonical(setting).untrained)

    def rows(self, setting: Setting) -> dict[Role, np.ndarray]:
        """The bundle's row numbers for each set of the split, in the split's order."""
        bundle = self.bundle
        held_out = bundle.find_classes(setting.held_out)
        rows = hold_out(bundle.train_labels, bundle.test_labels, held_out, setting.share_in_fit, self.seed)
        if small := [SET_NAMES[role] for role, members in rows.items() if len(members) < MIN_ROWS]:
            raise InputError(f"Holding out {listing(held_out)} leaves under {MIN_ROWS} {small[0]} rows.")
        return rows

    def split(self, setting: Setting) -> Split:
        space, rows = self.space(setting), self.rows(setting)
        fit = float_rows(space.embedded().train, space.fit_mask(rows["fit"]))
        return replace(self._split(self.canonical(setting), fit), origin=self._origin(setting))

    def audit(self, setting: Setting, rule: Rule = Rule()) -> Audit:
        result = self._audit(self.canonical(setting))
        return replace(result, rule=rule, origin=self._origin(setting), get_split=partial(self.split, setting))

    def prepare(self, settings: list[Setting]) -> None:
        """Audit these settings in the background, so that they are ready when asked for."""
        threading.Thread(target=lambda: list(map(self.audit, settings))).start()

    def sweep_settings(
        self, features: Features = "head", conditions: Iterable[Condition] = CONDITIONS
    ) -> list[Setting]:
        """Each class that has enough test rows, held out in turn."""
        names, counts = np.unique(self.bundle.test_labels, return_counts=True)
        if not (counts >= MIN_ROWS).any():
            raise InputError(f"No class of this bundle has the {MIN_ROWS} test rows that an audit needs.")
        conditions = list(conditions)
        held_out = names[counts >= MIN_ROWS].tolist()
        return list(filter(self.can, (Setting(name, c, features=features) for name in held_out for c in conditions)))

    def dose_settings(self, setting: Setting) -> list[Setting]:
        return [replace(setting, condition="leaked", share=share) for share in DOSES]

    def sweep(self, features: Features = "head", conditions: Iterable[Condition] = CONDITIONS) -> list[Summary]:
        return self.summaries(self.sweep_settings(features, conditions))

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

    def is_stored(self, settings: list[Setting]) -> bool:
        return all(self._stored.get(self.canonical(setting)) for setting in settings)

    def store(self, settings: list[Setting]) -> None:
        """Add these settings' summaries to the bundle's stored sweep."""
        settings = [self.canonical(setting) for setting in settings]
        self._stored.add({setting: self._summary(setting) for setting in track(settings, "Auditing settings")})

    @cached_property
    def _stored(self) -> StoredSweep:
        return StoredSweep(self.bundle, self.seed)

    def _recall(self, setting: Setting) -> Summary:
        setting = self.canonical(setting)
        return self._stored.get(setting) or self._summary(setting)

    @remembered
    def _summary(self, setting: Setting) -> Summary:
        result = self._audit(setting)
        return {
            "verdict": result.verdict,
            "decodability": result.fingerprint.decodability,
            "best_unsupervised": result.fingerprint.best_unsupervised,
            "auroc": {name: result.metrics[name].auroc for name in DETECTORS},
            "rows_in_fit": int(np.isin(self.bundle.labels[self.rows(setting)["fit"]], setting.held_out).sum()),
            # The fit-set check's own count. Class names would give the answer away.
            "leaked_rows": result.checks["fit_set"].evidence["leaked_rows"],
            "curves": result.curves,
        }

    @remembered
    def _audit(self, setting: Setting) -> Audit:
        space, rows = self.space(setting), self.rows(setting)
        if space.treatment() == "table":  # its columns are standardised by the fit set, so no work carries over
            return audit_split(self.split(setting), self.seed)
        test_rows = np.concatenate([rows[role] for role in TESTS]) - self.bundle.n_train
        fitted = space.fitted(rows["fit"]).for_tests(test_rows)
        case = Case(self._split(setting, fitted.fit), fitted, self.seed)
        return conclude(case, space.reader_scores(setting.held_out), partial(self.split, setting))

    def _split(self, setting: Setting, fit: np.ndarray) -> Split:
        bundle, space = self.bundle, self.space(setting)
        sets = {
            role: RowSet(
                fit if role == "fit" else space.features(rows),
                bundle.labels[rows],
                bundle.names[rows],
                pixel_hashes=None if bundle.pixel_hashes is None else bundle.pixel_hashes[rows],
                **bundle.row_details(rows),
                source=role,
            )
            for role, rows in self.rows(setting).items()
        }
        return Split(sets, self._model(setting), one_dataset=True, treat_as=space.treatment())

    def _model(self, setting: Setting) -> Model:
        """Whatever was trained last, unless the backbone itself is known to have trained on a held-out class."""
        model = Model(
            spelled_as_labels(self.bundle.provenance.get("trained_on") or (), self.bundle.classes) or None,
            "the backbone",
        )
        if setting.features == "frozen":  # a user's own features may come from a model that trained on these rows
            return replace(model, is_frozen=not (model.trained_on or self.bundle.manifest.get("temporary")))
        if not set(map(class_key, model.trained_on or ())) & set(map(class_key, setting.held_out)):
            trained_on = tuple(np.setdiff1d(self.bundle.train_labels, setting.untrained).tolist())
            model = Model(trained_on, "the head" if setting.features == "head" else "the backbone")
        layer = self.space(setting).embedded().layer
        return model if layer is None else replace(model, weight=layer[:, :-1], bias=layer[:, -1])

    def describe(self, setting: Setting, model: str | None = None) -> str:
        """What was trained and what the fit set holds. `model` is what to call the backbone."""
        setting = replace(setting, held_out=self.bundle.find_classes(setting.held_out))
        is_held_out = np.isin(self.bundle.labels, setting.held_out)
        in_fit, in_train = is_held_out[self.rows(setting)["fit"]].sum(), is_held_out[: self.bundle.n_train].sum()
        return setting.describe(model or self.bundle.model, int(in_fit), int(in_train))

    def _origin(self, setting: Setting) -> Origin:
        bundle = self.bundle
        setting = replace(setting, held_out=bundle.find_classes(setting.held_out))
        paths = bundle.provenance.get("arguments") or [bundle.folder.resolve().name]
        hashes = {f"{bundle.title} (XXH3 of its features and labels)": bundle.content_key}
        inputs = tuple(Entry(**entry) for entry in bundle.manifest.get("inputs", ()))
        return Origin(self.describe(setting), (*paths, *setting.arguments), hashes, inputs=inputs)

    def _no_backbone_for(self, held_out: tuple[str, ...]) -> str:
        if not self.bundle.variants:
            return "This bundle has no fine-tuned backbone. Embed again with --train-blocks."
        stored = [f"one without {series(names)}" if names else "one on every class" for names in self.bundle.variants]
        return (
            f"No backbone of this bundle was fine-tuned without {series(held_out)}. It has {series(stored)}. "
            "Score the trained head, which is retrained at once, or embed again with --train-blocks and --leave-out."
        )
