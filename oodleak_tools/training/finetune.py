"""Fine-tune a backbone's last blocks, or all of it, from cached batches.

The frozen layers run once. Every later epoch and every other choice of classes reads their output from disk.
"""

import math
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from oodleak_core.sets.model import last_layer
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing
from oodleak_tools.backbones.loading import Backbone, Inputs
from oodleak_tools.jobs import run_chunks
from oodleak_tools.sources.layout import Source
from oodleak_tools.training.cut import Cut
from oodleak_tools.training.options import Training

BATCH_ROWS = 32
SORTED_BATCHES = 8  # texts are sorted by length within this many batches: little padding, and still mixed
ONE_BLOCK_RATE = 5e-4  # divided among the trained blocks, which gives the usual 4e-5 for twelve
CLASSIFIER_RATE = 0.05  # divided by the root of the feature count
WARM_UP = 0.1  # of the steps
HALF_RANGE = 6e4
INPUT = "input_"


def cache_batches(cut: Cut, source: Source, rows: list[int], folder: Path, seed: int) -> list[Path]:
    """Run the frozen layers over `rows`, shuffled, and keep one file a batch in `folder`."""
    order = np.random.default_rng(seed).permutation(rows).tolist()
    window = BATCH_ROWS * SORTED_BATCHES
    if source.is_text:
        for at in range(0, len(order), window):
            order[at : at + window] = sorted(order[at : at + window], key=lambda row: len(str(source.load(row))))
    chunks = {folder / f"{at}.npz": order[at : at + BATCH_ROWS] for at in range(0, len(order), BATCH_ROWS)}
    folder.mkdir(parents=True, exist_ok=True)
    missing = sum(not file.exists() for file in chunks)

    def compute(inputs: Inputs) -> dict[str, np.ndarray]:
        nonlocal missing
        arrays = {INPUT + key: _compact(value) for key, value in cut.frozen(inputs).items()}
        needed = missing * sum(array.nbytes for array in arrays.values())
        missing = 0  # the first batch's size is enough to go by
        if needed > shutil.disk_usage(folder).free:
            raise InputError(
                f"Caching the frozen layers needs about {needed / 2**30:.0f} GB in {folder}, which has less free. "
                "Use fewer rows, a smaller --size or another disk."
            )
        return arrays

    run_chunks(source, chunks, cut.backbone.prepare, compute, "Running the frozen layers")
    return list(chunks)


def batches(files: list[Path], wanted: Collection[int] | None = None) -> Iterator[tuple[np.ndarray, Inputs]]:
    """Each cached batch's source rows and inputs, less the rows that are not `wanted`."""
    for file in files:
        with np.load(file) as chunk:
            rows = chunk["rows"]
            keep = np.array([wanted is None or row in wanted for row in rows.tolist()], bool)
            keys = [key for key in chunk if key.startswith(INPUT)]
            inputs = {key.removeprefix(INPUT): torch.from_numpy(chunk[key][keep]) for key in keys}
        if keep.any():
            yield rows[keep], inputs


def tail_features(tail: Backbone, files: list[Path]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The source rows and the features of each cached batch."""
    for file in track(files, "Embedding"):
        for rows, inputs in batches([file]):
            yield rows, tail.features(inputs)


@dataclass(frozen=True, eq=False)
class Tuned:
    """A trained tail, and the linear layer that turns its features into the logits of `classes`."""

    tail: Backbone
    weight: np.ndarray
    bias: np.ndarray
    classes: np.ndarray

    @property
    def layer(self) -> np.ndarray:
        return last_layer(self.weight, self.bias)


def learning_rate(cut: Cut, training: Training) -> float:
    return training.learning_rate or ONE_BLOCK_RATE / (cut.depth or max(len(cut.blocks), 12))


def fine_tune(cut: Cut, files: list[Path], labels: pd.Series, training: Training, seed: int, saved: Path) -> Tuned:
    """Train on the rows in `labels`' index, and on no others. Each finished epoch is kept in `saved`.

    Dropout stays off and batch norm keeps its statistics, so that one seed gives one model.
    """
    classes, codes = np.unique(labels.to_numpy(dtype=str), return_inverse=True)
    if len(classes) < 2:
        raise InputError("Fine-tuning needs two or more classes beside those that are left out.")
    targets = dict(zip(labels.index.tolist(), codes.tolist(), strict=True))
    tail = cut.tail()
    sample = tail.features(next(batches(files, targets))[1])
    scale = float(np.sqrt(np.mean(np.square(sample)))) or 1.0  # backbones differ a hundredfold in this
    classifier = nn.Linear(sample.shape[1], len(classes), device=tail.device)
    for parameter in classifier.parameters():
        nn.init.zeros_(parameter)
    rates = (learning_rate(cut, training), CLASSIFIER_RATE / math.sqrt(sample.shape[1]))
    groups = [{"params": part.parameters()} for part in (tail.model, classifier)]
    optimiser = torch.optim.AdamW(groups, fused=tail.device.type != "mps")
    parts: dict[str, Any] = {"model": tail.model, "classifier": classifier, "optimiser": optimiser}

    state = torch.load(saved, tail.device, weights_only=True) if saved.exists() else {"epochs": 0}
    for name in parts.keys() & state.keys():
        parts[name].load_state_dict(state[name])
    rng = np.random.default_rng(seed)
    steps = [files[at] for _ in range(training.epochs) for at in rng.permutation(len(files))]
    for step in track(range(state["epochs"] * len(files), len(steps)), "Fine-tuning"):
        progress = (step + 0.5) / len(steps)
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        for rows, inputs in batches([steps[step]], targets):
            truth = torch.tensor([targets[row] for row in rows.tolist()], device=tail.device)
            loss = nn.functional.cross_entropy(classifier(tail.run(inputs) / scale), truth, reduction="sum")
            optimiser.zero_grad()
            (loss / BATCH_ROWS).backward()
            optimiser.step()
        if (step + 1) % len(files) == 0:
            kept = {name: part.state_dict() for name, part in parts.items()}
            if step + 1 == len(steps):
                del kept["optimiser"]  # it is twice the model's size, and only resuming needs it
            with replacing(saved) as draft, draft.open("wb") as file:
                torch.save({"epochs": (step + 1) // len(files), **kept}, file)
    weight, bias = (parameter.detach().cpu().numpy() for parameter in classifier.parameters())
    return Tuned(tail, weight / scale, bias, classes)


def _compact(values: torch.Tensor) -> np.ndarray:
    if values.is_floating_point():
        values = values.half() if values.abs().max() < HALF_RANGE else values.float()
    return values.cpu().numpy()
