"""Write a split as one .npz, under the project's own names. docs/formats.md lists them."""

import json
import zipfile
from typing import IO, Any

import numpy as np

from oodleak_core.sets import ledger
from oodleak_core.sets.arrays import as_array
from oodleak_core.sets.row_set import ROW_FIELDS
from oodleak_core.sets.split import Split

LEDGER, LEFT_OUT_ARRAYS, TREAT_AS = "input_ledger", "left_out_arrays", "treat_as"
MOST_PADDED_CHARACTERS = 256  # numpy pads every string to the longest, so ids with a longer one are stored as JSON


def write_split(split: Split, file: IO[bytes]) -> None:
    """Each array keeps the type that it came in."""
    with zipfile.ZipFile(file, "w") as archive:  # np.savez would mistake an array called `file` for its own argument
        for name, values in _arrays(split).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, _without_objects(name, as_array(values)), allow_pickle=False)


def _arrays(split: Split) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    unused = dict(split.unused)
    for role, rows in split.sets.items():
        scores = {detector.key: values for detector, values in rows.scores.items()}
        for name, values in {**rows.fields, **scores, **rows.as_given}.items():
            is_used = name in ROW_FIELDS or name in scores
            (arrays if is_used else unused)[role if name == "features" else f"{role}_{name}"] = values
    about = {
        "trained_on": split.model.trained_on,
        "head_weight": split.model.weight,
        "head_bias": split.model.bias,
        TREAT_AS: split.treat_as,
        LEDGER: json.dumps(ledger.as_json(split.origin.inputs)) if split.origin.inputs else None,
    }
    arrays |= {name: values for name, values in about.items() if values is not None}
    if split.repaired:
        arrays |= split.repaired.to_arrays()
    if unused := {f"unused_{name}" if name in arrays else name: values for name, values in unused.items()}:
        arrays |= {**unused, LEFT_OUT_ARRAYS: list(unused)}  # so that nobody is asked about them again
    return arrays


def read_long_ids(stored: np.ndarray) -> np.ndarray:
    try:
        return np.array([str(text) for text in json.loads(stored.item())], dtype=object)
    except (ValueError, TypeError):
        return stored


def _without_objects(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype != object:
        return values
    texts = [str(value) for value in values.flat]
    if name.endswith("_ids") and max(map(len, texts), default=0) > MOST_PADDED_CHARACTERS:
        return np.array(json.dumps(texts).encode())
    return np.array(texts, dtype=str).reshape(values.shape)
