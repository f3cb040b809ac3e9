"""Read a torch data loader whole and in its data set's order, and name each row as that data set does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import length_hint
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import data

from oodleak_core.sets.arrays import as_array
from oodleak_core.support.errors import InputError

BATCH_ROWS = 64  # for a data set that comes without a loader
LABEL_KEYS = ("labels", "label", "targets", "target", "y")
FILE_LISTS = ("samples", "_samples", "_image_files", "_images")  # where torchvision's data sets keep their paths
Place = tuple[Any, int]  # an innermost data set, and an index into it


@dataclass(frozen=True, eq=False)
class Loader:
    """It yields (inputs, labels). The inputs are a tensor, a tuple or a dict, and the labels may be None."""

    batches: Any
    places: list[Place]  # one a row; empty if the rows have only their order

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return map(_inputs_and_labels, self.batches)

    def __len__(self) -> int:
        """The number of batches, or 0 for a stream."""
        return length_hint(self.batches)

    @property
    def datasets(self) -> dict[int, Any]:
        return {id(dataset): dataset for dataset, _ in self.places}

    def ids(self) -> list[str] | None:
        numbers = {key: number for number, key in enumerate(self.datasets)}
        names = [_name(dataset, index) for dataset, index in self.places]
        if len(numbers) > 1:
            names = [
                f"data set {numbers[id(place[0])]}: {name}" for place, name in zip(self.places, names, strict=True)
            ]
        return names or None

    def class_names(self) -> list[str] | None:
        """Each row's class, if every data set has `classes` that its `targets` still match."""
        targets = {key: as_array(getattr(dataset, "targets", ())) for key, dataset in self.datasets.items()}
        for key, dataset in self.datasets.items():
            n_classes = len(getattr(dataset, "classes", ()))
            # People drop a class by editing `targets`, which leaves `classes` stale.
            if targets[key].shape != (len(dataset),) or set(targets[key].tolist()) != set(range(n_classes)):
                return None
        return [str(dataset.classes[int(targets[id(dataset)][index])]) for dataset, index in self.places] or None


def in_order(given: Any, name: str) -> Loader:
    """Take a DataLoader, a Dataset or any iterable of batches. The user's own loader is left as it is."""
    if isinstance(given[0] if isinstance(given, tuple) and given else given, torch.Tensor | np.ndarray):
        raise InputError(f"{name} is bare arrays. Give a DataLoader, a Dataset or a list of (inputs, labels) batches.")
    loader = data.DataLoader(given, BATCH_ROWS) if isinstance(given, data.Dataset) else given
    # A loader with an __iter__ of its own may change its batches there, so a copy could not stand in for it.
    if getattr(type(loader), "__iter__", None) is not data.DataLoader.__iter__ or loader.batch_sampler is None:
        if getattr(getattr(loader, "loader", loader), "drop_last", False):
            raise InputError(f"{name} is a {type(loader).__name__} that drops its last rows. Set drop_last=False.")
        return Loader(loader, [])
    size = loader.batch_size or len(next(iter(loader.batch_sampler)))
    options = {key: getattr(loader, key) for key in ("num_workers", "collate_fn", "worker_init_fn", "pin_memory")}
    options["multiprocessing_context"] = loader.multiprocessing_context
    if isinstance(loader.dataset, data.IterableDataset):
        return Loader(data.DataLoader(loader.dataset, size, **options), [])
    indices = _indices(loader.batch_sampler, name)
    places = [_place(loader.dataset, index) for index in indices]
    return Loader(data.DataLoader(loader.dataset, size, sampler=indices, **options), places)


def _indices(batch_sampler: Any, name: str) -> list[int]:
    """Every row that the loader can yield, in some epoch or on some worker."""
    sampler: Any = batch_sampler.sampler if type(batch_sampler) is data.BatchSampler else None
    if type(sampler) is data.RandomSampler:
        return list(range(len(sampler.data_source)))
    if type(sampler) is data.DistributedSampler:
        return list(range(len(sampler.dataset)))
    if type(sampler) is data.WeightedRandomSampler:
        return np.flatnonzero(as_array(sampler.weights) > 0).tolist()
    batches = batch_sampler if sampler is None else [sampler]
    first, second = ({int(index) for batch in batches for index in batch} for _ in range(2))
    if first != second:
        raise InputError(f"The sampler of {name} draws other rows on each pass. Give its Dataset, or a Subset of it.")
    return sorted(first)


def _place(dataset: Any, index: int) -> Place:
    if isinstance(dataset, data.Subset):
        return _place(dataset.dataset, int(dataset.indices[index]))
    if isinstance(dataset, data.ConcatDataset):
        part = int(np.searchsorted(dataset.cumulative_sizes, index, side="right"))
        return _place(dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part])
    return dataset, index


def _name(dataset: Any, index: int) -> str:
    """The row's file below the data set's root, or else its index."""
    for attribute in FILE_LISTS:
        entries = getattr(dataset, attribute, None)
        if isinstance(entries, list) and len(entries) == len(dataset):
            file = entries[index][0] if isinstance(entries[index], tuple | list) else entries[index]
            if isinstance(file, str | Path) and Path(file).is_relative_to(getattr(dataset, "root", None) or "?"):
                return Path(file).relative_to(dataset.root).as_posix()
    return str(index)


def _inputs_and_labels(batch: Any) -> tuple[Any, Any]:
    if isinstance(batch, Mapping):
        labels = next((batch[key] for key in LABEL_KEYS if key in batch), None)
        return {key: value for key, value in batch.items() if key not in LABEL_KEYS}, labels
    if not isinstance(batch, tuple | list):
        return batch, None
    if len(batch) == 1:
        return batch[0], None
    if isinstance(batch[1], int | np.integer) or getattr(batch[1], "ndim", None) == 0:
        raise InputError("A loader must yield batches, and this one yields single examples. Put it in a DataLoader.")
    # The labels follow the inputs, as in (tokens, mask, labels) and in (images, labels, indices).
    at = next((at for at in range(1, len(batch)) if getattr(batch[at], "ndim", 1) == 1), 1)
    return (batch[0] if at == 1 else tuple(batch[:at])), batch[at]
