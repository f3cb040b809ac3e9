"""Where large matrix products run. Small jobs never pay for importing torch."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

LARGE_JOB = 1e11  # multiplications: about the second that torch takes to import


@dataclass(frozen=True)
class Device:
    """`put` gives an array with numpy's operators, and `get` brings one back."""

    put: Callable[[np.ndarray], Any]
    get: Callable[[Any], np.ndarray]


HOST = Device(np.asarray, np.asarray)


def torch_device(name: str) -> Device:
    import torch

    return Device(lambda array: torch.tensor(array, device=name), lambda tensor: tensor.cpu().numpy())


def is_large(multiplications: float) -> bool:
    return multiplications >= (LARGE_JOB / 4 if "torch" in sys.modules else LARGE_JOB)


def device_for(multiplications: float) -> Device:
    if not is_large(multiplications):
        return HOST
    import torch

    return torch_device("cuda") if torch.cuda.is_available() else HOST
