"""One split, looked at whole, by OOD set and by OOD class, with the detectors fitted once."""

from pathlib import Path
from typing import cast

import numpy as np

from oodleak_core.checks.thresholds import CLASS_BUDGET
from oodleak_core.explorer.scenes import split_scene
from oodleak_core.pipeline import audit_case, audit_part, open_case
from oodleak_core.result import Result
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.split import Split
from oodleak_core.views.audit import Audit
from oodleak_core.views.scene import Scene

WHOLE = "All OOD rows"


class SplitExplorer:
    """`parts` holds the OOD test rows of each thing that can be looked at, the whole first."""

    def __init__(self, split: Split, seed: int = 0) -> None:
        self.split, self.seed = split, seed
        self._case = open_case(split, seed)
        self.result = audit_case(self._case, split)
        self._audits: dict[str, Result] = {WHOLE: self.result} | {
            f"Set {name}": each for name, each in self.result.ood_sets.items()
        }
        self.parts = {WHOLE: np.arange(len(split.ood_test))}
        self.parts |= {f"Set {name}": rows for name, rows in split.ood_sets.items()}
        sizes = {len(rows): rows for rows in self.parts.values()}
        for name, rows in self.result.ood_classes.items():
            if len(rows) >= MIN_ROWS and not np.array_equal(sizes.get(len(rows), []), rows):
                self.parts[f"Class {name}"] = rows

    def audit(self, part: str) -> Audit:
        if part not in self._audits:
            share = CLASS_BUDGET / len(self.result.ood_classes)  # as the whole audit gives each class
            self._audits[part] = audit_part(self._case, self.split, self.parts[part], share)
        return cast(Audit, self._audits[part])

    def scene(self, part: str, folder: Path) -> Scene:
        return split_scene(self.split, self.audit(part), self.parts[part], folder)
