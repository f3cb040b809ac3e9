"""What a repaired split remembers, so that a second audit does not take it for a clean one."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from oodleak_core.sets.labels import is_number

APPROXIMATE, REMOVED_LABELS, FROZEN = "repair_was_approximate", "repair_removed_labels", "repair_model_was_frozen"
RECORD_ARRAYS = (APPROXIMATE, REMOVED_LABELS, FROZEN)


@dataclass(frozen=True)
class RepairRecord:
    approximate: bool  # some rows were picked by score, which leaves others behind
    labels: tuple[str, ...] = ("",)  # of the removed rows, with an empty one if any had none
    model_was_frozen: bool = False  # nothing had been trained on the fit set

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "RepairRecord | None":
        """A file from version 0.2.0 has only the first of RECORD_ARRAYS."""
        if APPROXIMATE not in arrays:
            return None
        labels = np.ravel(arrays.get(REMOVED_LABELS, "")).astype(str)
        return cls(bool(np.any(arrays[APPROXIMATE])), tuple(labels.tolist()), bool(np.any(arrays.get(FROZEN, False))))

    def spared(self, trained_on: Collection[str] | None, class_key: Callable[[str], str]) -> bool:
        """Whether the model is known not to have trained on the removed rows."""
        if self.model_was_frozen:
            return True
        if not trained_on or "" in self.labels:
            return False
        trained, removed = set(map(class_key, trained_on)), set(map(class_key, self.labels))
        are_spelled_alike = set(map(is_number, trained)) >= set(map(is_number, removed))
        return are_spelled_alike and not trained & removed

    def to_arrays(self) -> dict[str, np.ndarray]:
        values = (self.approximate, self.labels, self.model_was_frozen)
        return {name: np.array(value) for name, value in zip(RECORD_ARRAYS, values, strict=True)}
