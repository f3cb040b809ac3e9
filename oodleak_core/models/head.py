"""A small head, trained on cached features. Detectors score its hidden layer."""

from dataclasses import dataclass

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from oodleak_core.sets.arrays import BLOCK_VALUES, allocate, blocks
from oodleak_core.sets.progress import track

HIDDEN_UNITS = 128
BATCH_ROWS = 256
LEARNING_RATE = 3e-3
EPOCHS = (3, 100)  # the fewest and the most
ROWS_SEEN = 60_000  # between those bounds, training lasts this long


@dataclass(frozen=True, eq=False)
class Head:
    weights: np.ndarray
    bias: np.ndarray

    def hidden(self, rows: np.ndarray) -> np.ndarray:
        hidden = allocate(len(rows), HIDDEN_UNITS)
        for block in blocks(rows):
            hidden[block] = np.maximum(rows[block] @ self.weights + self.bias, 0)
        return hidden


def train_head(rows: np.ndarray, labels: np.ndarray, seed: int) -> Head:
    """Train a classifier with one hidden layer. Given a single class, it reconstructs its input."""
    classes, codes = np.unique(labels, return_inverse=True)
    rng = np.random.default_rng(seed)
    n_shards = -(-rows.size // BLOCK_VALUES)
    shards = [np.sort(shard) for shard in np.array_split(rng.permutation(len(rows)), n_shards)]
    sample = rows[shards[0]]
    mean = sample.mean(0)
    scale = (sample - mean).std() or np.float32(1)

    kind = MLPClassifier if len(classes) > 1 else MLPRegressor
    network = kind(
        hidden_layer_sizes=(HIDDEN_UNITS,),
        batch_size=min(BATCH_ROWS, len(shards[-1])),
        learning_rate_init=LEARNING_RATE,
        random_state=np.random.RandomState(seed),
    )
    epochs = int(np.clip(ROWS_SEEN // len(rows), *EPOCHS))
    for shard in track(shards * epochs, "Training the head"):
        inputs = (rows[shard] - mean) / scale
        if len(classes) > 1:
            network.partial_fit(inputs, codes[shard], classes=np.arange(len(classes)))
        else:
            network.partial_fit(inputs, inputs)
    weights = network.coefs_[0] / scale
    return Head(weights, network.intercepts_[0] - mean @ weights)
