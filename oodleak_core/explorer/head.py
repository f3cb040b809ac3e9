"""Heads trained on cached features: a small one whose hidden layer detectors score, and a linear one for logits."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from oodleak_core.sets.arrays import BLOCK_VALUES, allocate, blocks
from oodleak_core.sets.model import last_layer
from oodleak_core.support.progress import track

HIDDEN_UNITS = 128
BATCH_ROWS = 256
LEARNING_RATE = 3e-3
EPOCHS = (3, 100)  # the fewest and the most
ROWS_SEEN = 60_000  # between those bounds, training lasts this long
LINEAR_C = 100  # scikit-learn's C, for rows of length 1


@dataclass(frozen=True, eq=False)
class Head:
    weights: np.ndarray
    bias: np.ndarray
    layer: np.ndarray | None  # the last one, which there is not for a single class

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
    layer = last_layer(network.coefs_[1].T, network.intercepts_[1]) if len(classes) > 1 else None
    return Head(weights, network.intercepts_[0] - mean @ weights, layer)


def train_linear(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The layer of a logistic regression."""
    from sklearn.linear_model import LogisticRegression

    mean = rows.mean(0)
    centred = rows - mean
    centred /= (scale := centred.std() or np.float32(1))
    with warnings.catch_warnings(action="ignore"):  # the last digits of convergence move no ranking
        model = LogisticRegression(C=LINEAR_C / rows.shape[1], tol=1e-3).fit(centred, labels)
    return last_layer(model.coef_ / scale, model.intercept_ - model.coef_ @ mean / scale)
