"""A split from a torch classifier and its data loaders. `audit_model` and `compare_live` both read it here."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn

from oodleak_core.readers.from_arrays import split_from
from oodleak_core.readers.torch_classifier import Classifier
from oodleak_core.readers.torch_loaders import Loader, in_order
from oodleak_core.sets.arrays import as_array
from oodleak_core.sets.ledger import Entry
from oodleak_core.sets.split import Split
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import report

Scorer = Callable[[Any], torch.Tensor]  # from a batch's inputs to a score for each row
AUGMENTED = "gives other inputs on each pass, as random augmentation does. That hides copies: use the test transform."


@dataclass(frozen=True, eq=False)
class Session:
    classifier: Classifier
    example: Any  # the inputs of the first fit batch
    fit: Loader
    id_test: Loader
    ood_sets: dict[str, Loader]

    def read(self, scorers: Mapping[str, Scorer], known: Mapping[str, Any]) -> tuple[Split, dict[str, np.ndarray]]:
        """The split, and what the `scorers` make of its test rows. What the user gives as `known` has the last word."""
        fit = self._read_set("fit", self.fit, {})
        id_test = self._read_set("id_test", self.id_test, scorers)
        ood_sets = {name: self._read_set(name, loader, scorers) for name, loader in self.ood_sets.items()}
        has_names = "class_names" in fit and "class_names" in id_test

        def arrays(rows: dict[str, Any]) -> dict[str, Any]:
            labels = rows.get("class_names" if has_names else "labels", rows.get("labels"))
            return {"": rows["features"], "_logits": rows["logits"], "_ids": rows["ids"], "_labels": labels}

        given: dict[str, Any] = {"treat_as": "embeddings"}
        for ending in arrays(fit):
            given[f"fit{ending}"], given[f"id_test{ending}"] = arrays(fit)[ending], arrays(id_test)[ending]
            by_set = {name: values for name, rows in ood_sets.items() if (values := arrays(rows)[ending]) is not None}
            given[f"ood_test{ending}"] = by_set.get("ood_test") if list(ood_sets) == ["ood_test"] else by_set or None
        if self.classifier.head_takes_features:
            head: Any = self.classifier.head
            given["head_weight"] = as_array(head.weight).copy()  # the user may go on training
            given["head_bias"] = None if head.bias is None else as_array(head.bias).copy()
        split = split_from(**{**given, **known})

        remarks = [rows["remark"] for rows in (fit, id_test, *ood_sets.values()) if "remark" in rows]
        about = f"Features and logits of a {type(self.classifier.model).__name__}."
        origin = replace(split.origin, about=about, inputs=(*remarks, *split.origin.inputs))
        scores = {
            key: np.concatenate([rows["scores"][key] for rows in (id_test, *ood_sets.values())]) for key in scorers
        }
        return replace(split, origin=origin, one_dataset=self._is_one_dataset), scores

    @property
    def _is_one_dataset(self) -> bool:
        """Class numbers mean the same in every set only if the OOD rows come from an ID set's own data set."""
        own = {*self.fit.datasets, *self.id_test.datasets}
        return all(loader.places and set(loader.datasets) <= own for loader in self.ood_sets.values())

    def _read_set(self, name: str, loader: Loader, scorers: Mapping[str, Scorer]) -> dict[str, Any]:
        """One pass, so that a stream which shuffles itself cannot mix up rows and their scores."""
        found, scores = defaultdict(list), defaultdict(list)
        for done, (inputs, labels) in enumerate(loader, 1):
            inputs = self.classifier.prepared(inputs)
            with torch.no_grad():
                features, logits = self.classifier.features_and_logits(inputs)
            if len(features) != len(logits):
                raise InputError(f"The layer gives {len(features)} rows for {len(logits)} examples. Name another.")
            found["features"].append(as_array(features))
            found["logits"].append(as_array(logits))
            if labels is not None:
                found["labels"].append(as_array(labels))
            for key, score in scorers.items():
                scores[key].append(as_array(score(inputs)))
            report(f"Reading {name}", done, max(done, len(loader)))
        if not found:
            raise InputError(f"The {name} loader has no batches.")
        rows: dict[str, Any] = {key: np.concatenate(batches) for key, batches in found.items()}
        if loader.places and len(loader.places) != len(rows["features"]):
            raise InputError(
                f"The {name} loader gave {len(rows['features']):,} rows for {len(loader.places):,} examples, "
                "so they cannot be named. Its collate_fn must keep one row for each."
            )
        if (names := loader.class_names()) and _name_the_labels(names, rows.get("labels")):
            rows["class_names"] = names
        if loader.places and self._changes(loader, found["features"][0]):
            warnings.warn(f"The {name} loader {AUGMENTED}", stacklevel=2)
            rows["remark"] = Entry(f"the {name} loader", "model inputs", f"it {AUGMENTED}")
        scored = {key: np.concatenate(batches) for key, batches in scores.items()}
        return {**rows, "ids": loader.ids(), "scores": scored}

    def _changes(self, loader: Loader, first_features: np.ndarray) -> bool:
        with torch.no_grad():
            again = as_array(self.classifier.features_and_logits(next(iter(loader))[0])[0])
        return np.abs(again - first_features).max() > 0.01 * np.abs(first_features).max()


def _name_the_labels(names: list[str], labels: np.ndarray | None) -> bool:
    """Not if a transform has merged or split the classes. One label for all rows only marks them as OOD."""
    if labels is None or len(np.unique(labels)) == 1:
        return True
    return labels.ndim == 1 and len(set(zip(names, labels, strict=True))) == len(set(names)) == len(set(labels))


@contextmanager
def opened(model: nn.Module, fit: Any, id_test: Any, ood_test: Any, layer: Any, seed: int) -> Iterator[Session]:
    """The model in evaluation mode, with seeded randomness. Both are put back afterwards."""
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch nn.Module, not a {type(model).__name__}. Build it, then load it.")
    modes = {module: module.training for module in model.modules()}
    named = ood_test if isinstance(ood_test, Mapping) else {"ood_test": ood_test}
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        try:
            model.eval()
            fit_loader, id_loader = in_order(fit, "fit"), in_order(id_test, "id_test")
            ood_sets = {str(name): in_order(loader, str(name)) for name, loader in named.items()}
            if not ood_sets or (first := next(iter(fit_loader), None)) is None:
                raise InputError("The fit loader has no batches." if ood_sets else "Give at least one OOD loader.")
            if isinstance(fit, Iterator):  # give back the batch that was taken
                fit_loader = Loader(chain([first], fit_loader), [])
            yield Session(Classifier(model, layer, first[0]).eval(), first[0], fit_loader, id_loader, ood_sets)
        finally:
            for module, was_training in modes.items():
                module.training = was_training
