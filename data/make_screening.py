"""Make the Screen page's demo from the Fashion-MNIST demo's pictures: `python data/make_screening.py`"""

import shutil
import subprocess

import numpy as np
import pandas as pd

from oodleak_core import Explorer, Setting, open_bundle
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.sets.bundle import PREVIEWS
from oodleak_tools.screening.gallery import DEMO

FOOTWEAR = ("Ankle boot", "Sandal", "Sneaker")
CLASSES = (
    "ankle boot: a short boot that covers the ankle\nsandal: an open shoe held on by straps\nsneaker: a sports shoe\n"
)
CANDIDATES = 160


def make() -> None:
    """Footwear is ID. The OOD set is drawn from all ten classes, so three in ten of its pictures do not belong."""
    explorer = Explorer(bundle := open_bundle("fashion-mnist"))
    setting = Setting(tuple(set(bundle.classes) - set(FOOTWEAR)), "retrained", features="frozen")
    rows, scores = explorer.rows(setting), explorer.audit(setting).scores
    table = pd.DataFrame({name: scores[name] for name in DETECTORS}, np.r_[rows["id_test"], rows["ood_test"]])
    drawn = table.sample(CANDIDATES, random_state=0).index
    table = pd.concat(
        [
            table.loc[drawn].assign(split="ood"),
            table.loc[rows["id_test"]].drop(drawn, errors="ignore").assign(split="test"),
        ]
    )
    pictures = pd.read_parquet(bundle.folder / PREVIEWS)["image"]

    shutil.rmtree(DEMO, ignore_errors=True)
    DEMO.mkdir()
    shutil.copy(bundle.folder / "LICENSE", DEMO)
    (DEMO / "classes.txt").write_text(CLASSES)
    table.assign(path=[f"{row}.webp" for row in table.index]).to_csv(
        DEMO / "scores.csv", index=False, float_format="%.4f"
    )
    pd.DataFrame({"image": [{"bytes": pictures[row], "path": f"{row}.webp"} for row in drawn]}).to_parquet(
        DEMO / "images.parquet"
    )
    subprocess.run(
        ["oodleak", "screen", "images.parquet", "--id-classes", "classes.txt", "--out", "manifest.csv"],
        cwd=DEMO,
        check=True,
    )


if __name__ == "__main__":
    make()
