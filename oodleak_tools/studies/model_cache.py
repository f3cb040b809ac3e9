"""Fine-tuned models and their features for the studies, each computed once and kept on disk."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from oodleak_core.sets.bundle import accuracy
from oodleak_core.sets.sampling import sample_by_class
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing
from oodleak_tools.jobs import in_order
from oodleak_tools.sources.layout import Source
from oodleak_tools.sources.source import open_source
from oodleak_tools.studies import perturbation
from oodleak_tools.studies.plan import SEED, Recipe, Sample, Scale
from oodleak_tools.training import finetune
from oodleak_tools.training.tuner import Cached, Tuner


@dataclass(eq=False)
class ModelCache:
    data: Path
    work: Path
    scale: Scale
    recipes: dict[str, dict[str, Any]] = field(default_factory=dict)  # what was used, for the provenance
    counts: dict[str, int] = field(default_factory=dict)
    _sources: dict[Sample, tuple[Source, pd.DataFrame]] = field(default_factory=dict)
    _tuners: dict[Recipe, Tuner] = field(default_factory=dict)

    def model(self, planned: Recipe, dataset: str, left_out: Iterable[str] = ()) -> "CachedModel":
        recipe = self.scale.recipe(planned)
        size = {"size": recipe.size, "unit": "tokens" if recipe.is_text else "px"}
        made = {"model": recipe.model, **size, "full_precision": recipe.full_precision}
        self.recipes[recipe.title] = made | asdict(recipe.training)
        return CachedModel(self, recipe, dataset, tuple(left_out))

    def open(self, dataset: str, part: str) -> tuple[Source, pd.DataFrame]:
        """A part's source, and its sampled rows."""
        sample = self.scale.sample(dataset, part)
        if sample not in self._sources:
            if not (file := self.data / dataset / f"{part}.parquet").is_file():
                raise InputError(f"This study needs {file}. docs/results.md says how to get the data.")
            source = open_source(str(file))
            self._sources[sample] = source, _sampled(source.rows, sample.rows)
            self.counts[f"{dataset} {part}"] = len(self._sources[sample][1])
        return self._sources[sample]

    def labels(self, dataset: str, part: str) -> np.ndarray:
        return self.open(dataset, part)[1]["label"].to_numpy(dtype=str)

    def stamp(self, dataset: str, part: str) -> tuple[Sample, str]:
        return self.scale.sample(dataset, part), self.open(dataset, part)[0].stamp

    def path(self, kind: str, *key: object) -> Path:
        (self.work / kind).mkdir(parents=True, exist_ok=True)
        return self.work / kind / xxhash.xxh3_64_hexdigest(repr(key).encode())

    def batches(self, recipe: Recipe, dataset: str, part: str) -> tuple[Tuner, Cached]:
        source, rows = self.open(dataset, part)
        if recipe not in self._tuners:
            tuner = Tuner.load(
                recipe.backbone, recipe.size, recipe.full_precision, recipe.training, SEED, source.load(0)
            )
            self._tuners[recipe] = tuner
        folder = self.path("batches", recipe.model, recipe.size, recipe.training.blocks, self.stamp(dataset, part))
        return self._tuners[recipe], self._tuners[recipe].cache(source, rows, folder)


@dataclass(frozen=True, eq=False)
class CachedModel:
    """A recipe trained on one data set, less some classes. It trains when first it must."""

    cache: ModelCache
    recipe: Recipe
    dataset: str
    left_out: tuple[str, ...]

    def features(self, part: str, dataset: str | None = None) -> np.ndarray:
        """A row for each of the part's sampled rows, in float16 as the demos are."""
        dataset = dataset or self.dataset

        def compute() -> np.ndarray:
            cached = self.cache.batches(self.recipe, dataset, part)[1]
            return in_order(finetune.tail_features(self.tuned.tail, cached.files), cached.rows.index).astype(np.float16)

        return self._kept(compute, "features", self.cache.stamp(dataset, part))

    def signatures(self, part: str) -> tuple[np.ndarray, np.ndarray]:
        """The perturbation signatures and the labels of some of the part's rows."""
        scale = self.cache.scale
        rows = _sampled(self.cache.open(self.dataset, part)[1], scale.signature_rows)

        def compute() -> np.ndarray:
            heads, wanted = perturbation.attention_heads(self.tuned.tail.model, scale.heads), set(rows.index)
            signed = (
                (numbers, perturbation.signature(self.tuned, heads, inputs))
                for file in track(self.cache.batches(self.recipe, self.dataset, part)[1].files, "Masking heads")
                for numbers, inputs in finetune.batches([file], wanted)
            )
            return in_order(signed, rows.index)

        key = (self.cache.stamp(self.dataset, part), scale.signature_rows, scale.heads)
        return self._kept(compute, "signatures", *key), rows["label"].to_numpy(dtype=str)

    @property
    def classes(self) -> np.ndarray:
        return np.setdiff1d(self.cache.labels(self.dataset, "train"), self.left_out)

    @property
    def layer(self) -> np.ndarray:
        return self._kept(lambda: self.tuned.layer, "layers")

    @property
    def accuracy(self) -> float:
        """On the test rows of the classes that it trained on."""
        return accuracy(self.features("test"), self.cache.labels(self.dataset, "test"), self.layer, self.classes)

    @cached_property
    def tuned(self) -> finetune.Tuned:
        tuner, cached = self.cache.batches(self.recipe, self.dataset, "train")
        return tuner.train(cached, self.left_out, self.cache.path("models", *self._key))

    @property
    def _key(self) -> tuple[object, ...]:
        return self.recipe, self.cache.stamp(self.dataset, "train"), self.left_out

    def _kept(self, compute: Callable[[], np.ndarray], kind: str, *key: object) -> np.ndarray:
        file = self.cache.path(kind, *self._key, *key).with_suffix(".npy")
        if not file.exists():
            values = compute()
            with replacing(file) as draft:
                np.save(draft, values)
        return np.load(file)


def _sampled(rows: pd.DataFrame, most: int | None) -> pd.DataFrame:
    return sample_by_class(rows.sample(frac=1, random_state=SEED), most)
