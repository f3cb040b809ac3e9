"""What the studies run: models, rows and classes, all fixed before the run."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodleak_tools.training.options import Training

SEED = 0


@dataclass(frozen=True)
class Recipe:
    title: str
    model: str
    size: int | None  # pixels a side, or tokens; None is the model's own
    training: Training
    is_text: bool = False
    full_precision: bool = False

    @property
    def backbone(self) -> str:
        """The name to load. A text model's last layer is averaged and not scaled to unit length, as in the demo."""
        return f"transformers:{self.model}" if self.is_text else self.model


@dataclass(frozen=True)
class Sample:
    """Up to `rows` rows of DATA/`dataset`/`part`.parquet."""

    dataset: str
    part: str
    rows: int | None


# These sizes were chosen for speed alone: the four studies take under two hours on two cores with bfloat16.
RESNET_RATE = 5e-4  # their weights are large, so the rate is not divided among the blocks
RESNET50 = Recipe("ResNet-50", "timm/resnet50.a1_in1k", 128, Training(3, learning_rate=RESNET_RATE))
VIT = Recipe("ViT-B/16", "timm/vit_base_patch16_224.augreg2_in21k_ft_in1k", 128, Training(2, epochs=2))
RESNET18 = Recipe("ResNet-18", "timm/resnet18.a1_in1k", 64, Training(4, learning_rate=RESNET_RATE))
WHOLE_RESNET18 = Recipe("ResNet-18", RESNET18.model, 64, Training(None, learning_rate=RESNET_RATE))
# The tobacco3482 demo holds the same models, so that a study's settings open in Explore.
MINILM = Recipe("MiniLM", "sentence-transformers/all-MiniLM-L6-v2", 128, Training(1), is_text=True, full_precision=True)
ROWS: dict[str, dict[str, int | None]] = {
    "cifar10": {"train": 5000, "test": 2000},
    "cifar100": {"train": 10_000, "test": 6000},
    "tiny_imagenet": {"test": 1000},
    "mnist": {"test": 500},
    "textures": {"test": 500},
    "scenes": {"test": 500},
    "tobacco3482": {"train": None, "test": None},
    "newsgroups": {"train": 2000, "test": 1000},
    "clinc150": {"train": 6000, "test": 3000, "out_of_scope": None},
}
BATTERY_CLASSES = 5  # held out of each model's data set
NEAR_TEXT_CLASSES = {"tobacco3482": 2, "newsgroups": 2, "clinc150": 15}  # left out of training, to serve as near OOD
# A recipe, its data set, how many classes are held out in turn, and the paper's own class, which comes first.
RETRAINS = ((MINILM, "tobacco3482", 10, ("Memo",)), (RESNET18, "cifar10", 10, ()), (RESNET18, "cifar100", 15, ()))
PERTURBED = ((MINILM, "tobacco3482", 3, ("Memo",)), (VIT, "cifar10", 3, ()))
OPENOOD_SETS = {"near": ("cifar100", "tiny_imagenet"), "far": ("mnist", "textures", "scenes")}
OPENOOD_ROWS = (10_000, 2000)  # of the train part, and of each test part
SIGNATURE_ROWS = 800  # of the train part, and of the test part
MASKED_HEADS = 12
TITLES = {
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "tiny_imagenet": "Tiny ImageNet",
    "mnist": "MNIST",
    "textures": "Textures",
    "scenes": "Scenes",
    "tobacco3482": "Tobacco3482",
    "newsgroups": "20 Newsgroups",
    "clinc150": "CLINC150",
}
OTHER_CIFAR = {"cifar10": "cifar100", "cifar100": "cifar10"}


@dataclass(frozen=True)
class Scale:
    """A user's changes to the plan. `full` starts from all rows, each model's own size, all blocks and all heads."""

    full: bool = False
    train_rows: int | None = None
    test_rows: int | None = None
    size: int | None = None
    tokens: int | None = None
    blocks: int | None = None
    epochs: int | None = None
    masked_heads: int | None = None

    def recipe(self, planned: Recipe) -> Recipe:
        size = self._choose(self.tokens if planned.is_text else self.size, planned.size)
        blocks, epochs = self._choose(self.blocks, planned.training.blocks), self.epochs or planned.training.epochs
        training = replace(planned.training, blocks=blocks, epochs=epochs)
        return replace(planned, size=size, training=training)

    def sample(self, dataset: str, part: str) -> Sample:
        given = self.train_rows if part == "train" else self.test_rows
        return Sample(dataset, part, self._choose(given, ROWS[dataset][part]))

    @property
    def heads(self) -> int | None:
        return self._choose(self.masked_heads, MASKED_HEADS)

    @property
    def signature_rows(self) -> int | None:
        return self._choose(None, SIGNATURE_ROWS)

    def _choose(self, given: int | None, planned: int | None) -> int | None:
        return given or (None if self.full else planned)


def draw_classes(labels: Any, count: int, first: tuple[str, ...] = ()) -> list[str]:
    """`first`, then classes in a seeded order."""
    drawn = np.random.default_rng(SEED).permutation(np.unique(labels)).tolist()
    return list(dict.fromkeys([*first, *drawn]))[:count]
