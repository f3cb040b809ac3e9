"""Sample files to try the audit on, cut from the Fashion-MNIST demo's features."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from oodleak_core.sets.demos import demos, open_bundle

LEAKING, CLEAN = "Ankle boot", "Bag"
EVERY = 2  # of the demo's rows


def sample_table(leaked: bool = True, with_ood: bool = True) -> pd.DataFrame:
    """Two OOD sets, boots and bags. If `leaked`, the boots are in the train rows too."""
    bundle = open_bundle(demos()["fashion-mnist"])
    table = bundle.rows.rename(columns={"part": "split", "name": "id"})[["id", "split", "label"]]
    if with_ood:
        sets = table["label"].map({LEAKING: "ood_boots", CLEAN: "ood_bags"})
        kept = sets.isna() | (table["split"] == "test") | ((table["label"] == LEAKING) & leaked)
        table = table.assign(split=sets.where(sets.notna() & (table["split"] == "test"), table["split"]))[kept]
    table = table[::EVERY]
    return table.join(pd.DataFrame(bundle.features[table.index], table.index).add_prefix("f"))


def npz(leaked: bool) -> bytes:
    arrays = {}
    for name, rows in sample_table(leaked).groupby("split", sort=False):
        arrays[str(name)] = rows.iloc[:, 3:].to_numpy()
        arrays |= {f"{name}_{column}s": rows[column].to_numpy(dtype=str) for column in ("label", "id")}
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def write_opening(folder: Path) -> Path:
    (file := folder / "leaked.npz").write_bytes(npz(True))
    return file


FILES: dict[str, tuple[str, Callable[[], bytes | str]]] = {
    "leaked.npz": ("Arrays named train, test, ood_boots and ood_bags. The boots leak.", partial(npz, True)),
    "clean.npz": ("The same without the leak.", partial(npz, False)),
    "leaked.csv": ("The leaked split as one table.", lambda: sample_table().to_csv(index=False)),
    "labelled.parquet": (
        "A labelled data set with no OOD set, to hold classes out of.",
        lambda: sample_table(with_ood=False).to_parquet(index=False),
    ),
}
