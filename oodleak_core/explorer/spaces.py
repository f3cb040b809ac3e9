"""A bundle's rows in one feature space, with the costly work on them kept in the cache."""

from dataclasses import dataclass

import numpy as np

from oodleak_core.explorer.head import train_head
from oodleak_core.scoring.detectors import Fitted, Pool
from oodleak_core.scoring.oracle_lda import oracle_lda
from oodleak_core.sets.arrays import check_features, float_rows
from oodleak_core.sets.bundle import Bundle
from oodleak_core.sets.setting import Features
from oodleak_core.sets.split import Treatment
from oodleak_core.sets.treatment import column_scales, standardised, treatment_of
from oodleak_core.support.cache import remembered


@dataclass(frozen=True, eq=False)
class Embedded:
    train: np.ndarray  # less the classes that the model did not train on
    test: np.ndarray
    layer: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Space:
    """The frozen features, or those of a head or a backbone that trained on all but the `untrained` classes."""

    bundle: Bundle
    seed: int
    kind: Features
    untrained: tuple[str, ...] = ()

    @property
    def content_key(self) -> tuple[object, ...]:
        return self.bundle.content_key, self.seed, self.kind, self.untrained

    @property
    def is_trained_on(self) -> np.ndarray:
        """A mask of the bundle's train rows that `embedded` has."""
        return ~np.isin(self.bundle.train_labels, self.untrained)

    @remembered
    def embedded(self) -> Embedded:
        bundle = self.bundle
        if self.kind == "frozen":
            train, test = np.split(bundle.features, [bundle.n_train])
            train, test = check_features({"train": train, "test": test}).values()
            return Embedded(train, test)
        if self.kind == "fine-tuned":
            variant = bundle.variants[self.untrained]
            train, test = np.split(variant.features, [bundle.n_train])
            return Embedded(float_rows(train, self.is_trained_on), float_rows(test), np.array(variant.layer))
        frozen = Space(bundle, self.seed, "frozen").embedded()
        train, test = float_rows(frozen.train, self.is_trained_on), frozen.test
        if Space(bundle, self.seed, "frozen").treatment() == "table":
            scales = column_scales(train, [train, test])
            train, test = standardised(train, *scales), standardised(test, *scales)
        head = train_head(train, bundle.train_labels[self.is_trained_on], self.seed)
        return Embedded(head.hidden(train), head.hidden(test), head.layer)

    @remembered
    def treatment(self) -> Treatment:
        return treatment_of(self.embedded().train) if self.kind == "frozen" else "embeddings"

    def features(self, rows: np.ndarray) -> np.ndarray:
        """Those of some of the bundle's rows."""
        embedded, is_test = self.embedded(), rows >= self.bundle.n_train
        features = np.empty((len(rows), embedded.test.shape[1]), np.float32)
        features[is_test] = embedded.test[rows[is_test] - self.bundle.n_train]
        features[~is_test] = embedded.train[np.flatnonzero(self.is_trained_on).searchsorted(rows[~is_test])]
        return features

    def fit_mask(self, fit_rows: np.ndarray) -> np.ndarray:
        """Which of `embedded`'s train rows are among these rows of the bundle."""
        keep = np.zeros(self.bundle.n_train, bool)
        keep[fit_rows] = True
        return keep[self.is_trained_on]

    def fitted(self, fit_rows: np.ndarray) -> Fitted:
        """The detectors, fitted on these rows of the bundle, with their scores for all of its test rows."""
        keep = self.fit_mask(fit_rows)
        return self._fitted_on_all() if keep.all() else self._pool().fit(self.seed, keep)

    @remembered
    def reader_scores(self, held_out: tuple[str, ...]) -> np.ndarray:
        test, is_ood = self.embedded().test, np.isin(self.bundle.test_labels, held_out)
        return oracle_lda(test[~is_ood], test[is_ood], self.seed)

    @remembered
    def _pool(self) -> Pool:
        embedded = self.embedded()
        if self.untrained:  # a retrained model is only ever fitted whole, so it needs no lists by class
            return Pool(embedded.train, embedded.test)
        return Pool(embedded.train, embedded.test, (self.bundle.train_labels, self.bundle.test_labels))

    @remembered
    def _fitted_on_all(self) -> Fitted:
        return self._pool().fit(self.seed)
