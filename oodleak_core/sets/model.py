"""What is known of the model that made a split's features."""

from dataclasses import dataclass

import numpy as np

from oodleak_core.sets.arrays import as_array
from oodleak_core.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Model:
    trained_on: tuple[str, ...] | None = None
    name: str = "the model"  # what `trained_on` speaks of
    weight: np.ndarray | None = None  # of its last linear layer
    bias: np.ndarray | None = None
    is_frozen: bool = False  # known not to have trained on the split's rows

    def layer(self, width: int) -> np.ndarray | None:
        """The last layer for features of this width, as `last_layer` lays it out."""
        if self.weight is None:
            return None
        weight = np.atleast_2d(as_array(self.weight))
        if weight.shape[1] != width:  # Keras and JAX store it the other way round
            weight = weight.T
        bias = np.zeros(len(weight)) if self.bias is None else as_array(self.bias).ravel()
        if weight.shape != (len(bias), width) or not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise InputError(f"head_weight must hold {width} finite numbers for each entry of head_bias.")
        return last_layer(weight, bias)


def last_layer(weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """A row a class: the weights, then the bias. One logit for two classes becomes two."""
    layer = np.column_stack([weight, bias]).astype(np.float32)
    return np.vstack([-layer, layer]) / 2 if len(layer) == 1 else layer


def apply_layer(layer: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ layer[:, :-1].T + layer[:, -1]
