"""Write a split as one .npz, under the project's own names. docs/formats.md lists them."""

import zipfile
from typing import IO

import numpy as np

from oodleak_core.sets.arrays import as_array
from oodleak_core.sets.split import Split


def write_split(split: Split, file: IO[bytes]) -> None:
    """Each array keeps the type that it came in."""
    with zipfile.ZipFile(file, "w") as archive:  # np.savez would mistake an array called `file` for its own argument
        for name, values in _arrays(split).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, values, allow_pickle=False)


def _arrays(split: Split) -> dict[str, np.ndarray]:
    arrays = dict(split.unused)
    for role, rows in split.sets.items():
        scores = {detector.key: values for detector, values in rows.scores.items()}
        for name, values in {**rows.fields, **scores, **rows.as_given}.items():
            arrays[role if name == "features" else f"{role}_{name}"] = values
    model = {"trained_on": split.model.trained_on, "head_weight": split.model.weight, "head_bias": split.model.bias}
    arrays |= {name: as_array(values) for name, values in model.items() if values is not None}
    if split.repaired:
        arrays |= split.repaired.to_arrays()
    return arrays
