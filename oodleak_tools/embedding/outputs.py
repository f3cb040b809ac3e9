"""What embed writes: a bundle of the labelled train and test rows, and a split if the source has OOD rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from oodleak_core.sets import bundle as bundles
from oodleak_core.sets.arrays import take_rows
from oodleak_core.sets.ledger import Ledger
from oodleak_core.sets.model import Model
from oodleak_core.sets.row_set import RowSet
from oodleak_core.sets.split import SET_NAMES, Origin, Split
from oodleak_core.sets.split_file import write_split
from oodleak_core.support.errors import InputError
from oodleak_core.support.saving import replacing
from oodleak_tools.embedding.selection import fit_classes, has_split


@dataclass(frozen=True, eq=False)
class Outputs:
    """Each method takes features with one row for each of `rows`, which stand set by set."""

    folder: Path
    rows: pd.DataFrame
    pixel_hashes: Mapping[int, np.ndarray]
    inputs: Ledger
    dtype: type[np.floating]

    @cached_property
    def in_bundle(self) -> np.ndarray:
        """A mask of the bundle's rows. It is empty of them unless there are two classes to hold out."""
        role, classes = self.rows["role"], fit_classes(self.rows)
        is_train = (role == "fit") & self.rows["label"].notna()
        # An OOD class that the train part holds too is one that the bundle can hold out.
        shares_a_class = (role == "ood_test") & self.rows["is_ood"] & self.rows["label"].isin(classes)
        is_test = ((role == "id_test") & self.rows["label"].notna()) | shares_a_class
        if len(classes) < 2 or not is_test.any():
            return np.zeros(len(role), bool)
        return (is_train | is_test).to_numpy()

    def write_rows(self) -> None:
        rows = self.rows.assign(part=self.rows["role"])
        if has_split(rows):
            bundles.write_rows(self.folder / bundles.SPLIT_ROWS, rows[~self.in_bundle])
        if not self.in_bundle.any():
            return
        own = rows[self.in_bundle]
        bundles.write_rows(self.folder / bundles.ROWS, own.assign(part=np.where(own["part"] == "fit", "train", "test")))
        if (hashes := self._hashes_of(own)) is not None:
            with replacing(self.folder / bundles.PIXEL_HASHES) as draft:
                np.save(draft, hashes)

    def write_features(self, name: str, features: np.ndarray) -> None:
        if self.in_bundle.any():
            own = features if self.in_bundle.all() else take_rows(features, np.flatnonzero(self.in_bundle))
            bundles.write_features(self.folder / name, [own], self.dtype)

    def write_split(self, features: np.ndarray, model: Model) -> None:
        if not has_split(self.rows):
            return
        if not np.isfinite([features.min(), features.max()]).all():
            raise InputError("The model's features overflow. Use --full-precision.")
        sets = {}
        for role in SET_NAMES:
            if len(places := np.flatnonzero(self.rows["role"] == role)):
                table = self.rows.iloc[places]
                sets[role] = RowSet(
                    features[places[0] : places[-1] + 1],
                    labels=table["label"].fillna("").to_numpy(dtype=str) if table["label"].notna().any() else None,
                    ids=table["name"].to_numpy(dtype=object),
                    is_ood=table["is_ood"].to_numpy(bool) if role == "fit" and table["is_ood"].any() else None,
                    pixel_hashes=self._hashes_of(table),
                    sets=table["set"].to_numpy(dtype=str) if role == "ood_test" else None,
                )
        with replacing(self.folder / bundles.SPLIT) as draft, draft.open("wb") as file:
            write_split(Split(sets, model, origin=Origin(inputs=self.inputs)), file)

    def _hashes_of(self, rows: pd.DataFrame) -> np.ndarray | None:
        return np.stack([self.pixel_hashes[row] for row in rows.index]) if self.pixel_hashes else None
