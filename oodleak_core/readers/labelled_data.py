"""Labelled features with no OOD set, saved as a temporary bundle so that classes can be held out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets import bundle as bundles
from oodleak_core.sets.arrays import check_features
from oodleak_core.sets.labels import UNLABELLED
from oodleak_core.sets.ledger import Entry, Ledger, as_json
from oodleak_core.sets.row_set import RowSet, checked
from oodleak_core.sets.sampling import with_parts
from oodleak_core.sets.split import Role
from oodleak_core.support.errors import InputError

PARTS: dict[Role, str] = {"fit": "train", "id_test": "test"}


def bundle_of(
    sets: Mapping[Role, RowSet], folder: Path, provenance: dict[str, Any], inputs: Ledger = ()
) -> bundles.Bundle:
    """Without an ID test set beside the fit set, a seeded third of each class is the test part."""
    roles = [role for role in PARTS if role in sets]
    arrays = list(check_features({sets[role].source: sets[role].features for role in roles}).values())
    tables = []
    for role, features in zip(roles, arrays, strict=True):
        given = checked(sets[role], features)
        if given.labels is None or (given.labels == UNLABELLED).any():
            raise InputError(f"To hold classes out, each of the {len(given):,} rows of {given.source} needs a label.")
        ids = np.arange(len(given)).astype(str) if given.ids is None else given.ids
        part = PARTS[role] if len(roles) > 1 else ""
        details = {"source_file": given.source_files, "source_row": given.source_rows, "group": given.groups}
        details = {name: values for name, values in details.items() if values is not None}
        tables.append(pd.DataFrame({"part": part, "label": given.labels, "name": ids, "digest": 0, **details}))
    rows = pd.concat(tables, ignore_index=True)
    rows = rows.fillna({"group": UNLABELLED})
    if rows["label"].nunique() < 2:
        raise InputError("To hold a class out, the data set needs two or more classes.")
    if len(roles) == 1:
        rows = with_parts(rows.sample(frac=1, random_state=0)).sort_index()
        inputs = (*inputs, Entry("a seeded third of each class", "ID test set", "the data set has no test part"))
        arrays = [arrays[0][rows["part"] == part] for part in PARTS.values()]
        rows = rows.sort_values("part", ascending=False, kind="stable")
    folder.mkdir(exist_ok=True)
    bundles.write_features(folder / bundles.FEATURES, arrays, np.float32)
    bundles.write_rows(folder / bundles.ROWS, rows)
    provenance = {"model": "your model", **provenance}
    bundles.write_manifest(
        folder, {"title": "Your data", "temporary": True, "provenance": provenance, "inputs": as_json(inputs)}
    )
    return bundles.read_bundle(folder)
