"""`oodleak embed` against a plain float32 DataLoader loop: python -m benchmarks.embedding SOURCE [ROWS]"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch

from benchmarks.speed import show, timed
from oodleak_core import Explorer
from oodleak_core.sets.bundle import Bundle, read_bundle
from oodleak_tools.embedding.embed import embed
from oodleak_tools.embedding.job import Job
from oodleak_tools.sources.layout import Source
from oodleak_tools.sources.source import open_source

MODELS = ("resnet50.a1_in1k", "vit_base_patch16_224.augreg2_in21k_ft_in1k")


def plain_loop(name: str, source: Source, bundle: Bundle) -> np.ndarray:
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    rows = source.rows.reset_index().set_index("name").loc[bundle.rows["name"], "index"].tolist()
    loader = torch.utils.data.DataLoader(
        rows,
        batch_size=64,
        collate_fn=lambda batch: torch.stack([transform(source.load(row)) for row in batch]),
    )
    with torch.no_grad():
        return torch.cat([model(batch) for batch in loader]).numpy()


def aurocs(bundle: Bundle) -> np.ndarray:
    rows = Explorer(bundle).sweep("frozen", ["fit-excluded"])
    return np.array([[row["auroc"]["mahalanobis"], row["auroc"]["knn"]] for row in rows])


def main() -> None:
    source, count = open_source(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 512
    print("| Model | Plain loop | oodleak embed | Ratio | Largest AUROC gap |\n|---|---|---|---|---|")
    for name in MODELS:
        timm.create_model(name, pretrained=True)  # download it before the clock starts
        with tempfile.TemporaryDirectory() as folder:
            job = Job(f"timm/{name}", train_rows=count // 2, test_rows=count // 2)
            ours, bundle = timed(embed, source, job, Path(folder), {})[0], read_bundle(Path(folder))
            theirs, features = timed(plain_loop, name, source, bundle)
            gap = np.abs(aurocs(bundle) - aurocs(replace(bundle, features=features))).max()
            show(f"{name}, {count} images, {bundle.provenance['precision']}", theirs, ours, f"{gap:.5f}")


if __name__ == "__main__":
    main()
