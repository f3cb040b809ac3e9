"""The steps of a fine-tune, for `embed` and the studies alike: load, cache the frozen layers, train."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from oodleak_tools.backbones.loading import load_backbone
from oodleak_tools.sources.layout import Example, Source
from oodleak_tools.training import finetune
from oodleak_tools.training.cut import Cut
from oodleak_tools.training.options import Training


@dataclass(frozen=True, eq=False)
class Cached:
    """Some of a source's rows, and the files that hold the frozen layers' output for them."""

    rows: pd.DataFrame
    files: list[Path]


@dataclass(frozen=True, eq=False)
class Tuner:
    cut: Cut
    training: Training
    seed: int

    @classmethod
    def load(
        cls, model: str, size: int | None, full_precision: bool, training: Training, seed: int, example: Example
    ) -> "Tuner":
        backbone = load_backbone(model, isinstance(example, str), size, full_precision, trainable=True)
        return cls(Cut(backbone, training.blocks, backbone.prepare([example] * 2)), training, seed)

    def cache(self, source: Source, rows: pd.DataFrame, folder: Path) -> Cached:
        return Cached(rows, finetune.cache_batches(self.cut, source, rows.index.tolist(), folder, self.seed))

    def train(self, cached: Cached, left_out: Collection[str], saved: Path) -> finetune.Tuned:
        """Train on the labelled rows, less the classes that are left out. `saved` lets it resume."""
        labels = cached.rows["label"].dropna()
        kept = labels[~labels.isin(left_out)]
        return finetune.fine_tune(self.cut, cached.files, kept, self.training, self.seed, saved)

    @property
    def provenance(self) -> dict[str, Any]:
        return {
            "blocks": self.cut.depth or "all",
            "of": len(self.cut.blocks),
            "epochs": self.training.epochs,
            "learning_rate": finetune.learning_rate(self.cut, self.training),
        }
