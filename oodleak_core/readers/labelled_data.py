"""Labelled features with no OOD set, saved as a temporary bundle so that classes can be held out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets import bundle as bundles
from oodleak_core.sets.arrays import check_features
from oodleak_core.sets.labels import UNLABELLED, as_words
from oodleak_core.sets.sampling import with_parts
from oodleak_core.support.errors import InputError

PARTS = {"fit": "train", "id_test": "test"}


def bundle_of(
    parts: Mapping[str, Any], origins: Mapping[str, str], folder: Path, provenance: dict[str, Any]
) -> bundles.Bundle:
    """`parts` holds `fit` and its labels. Without an `id_test` too, a seeded third of each class is the test part."""
    names = [name for name in PARTS if parts.get(name) is not None]
    arrays = list(check_features({origins.get(name, name): parts[name] for name in names}).values())
    tables = []
    for name, features in zip(names, arrays, strict=True):
        labels = as_words(f"{name}_labels", parts.get(f"{name}_labels", ()))
        if len(labels) != len(features) or (labels == UNLABELLED).any():
            raise InputError(f"To hold classes out, each of the {len(features):,} rows of {name} needs a label.")
        ids = np.asarray(parts.get(f"{name}_ids", np.arange(len(labels)))).astype(str)
        tables.append(pd.DataFrame({"part": PARTS[name] * (len(names) > 1), "label": labels, "name": ids, "digest": 0}))
    rows = pd.concat(tables, ignore_index=True)
    if rows["label"].nunique() < 2:
        raise InputError("To hold a class out, the data set needs two or more classes.")
    if len(names) == 1:
        rows = with_parts(rows.sample(frac=1, random_state=0)).sort_index()
        arrays = [arrays[0][rows["part"] == part] for part in PARTS.values()]
        rows = rows.sort_values("part", ascending=False, kind="stable")
    folder.mkdir(exist_ok=True)
    bundles.write_features(folder / bundles.FEATURES, arrays, np.float32)
    bundles.write_rows(folder / bundles.ROWS, rows)
    provenance = {"model": "your model", **provenance}
    bundles.write_manifest(folder, {"title": "Your data", "temporary": True, "provenance": provenance})
    return bundles.read_bundle(folder)
