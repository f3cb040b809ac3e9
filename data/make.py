"""Make the demos: `python data/make.py SOURCES [NAME ...]`. data/README.md says what SOURCES holds.

Features are embedded into SOURCES/demos once. Later runs redo only the maps that are missing, and the sweeps.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.sets.bundle import MANIFEST, MAP, SWEEP, read_bundle, read_manifest, write_manifest
from oodleak_core.support.terminal import showing_progress
from oodleak_core.views.maps import Atlas
from oodleak_core.views.umap_worker import write_umap

MOST_DOSED = 10  # classes whose dose curves are stored; the others take a second on the page
DEMOS: dict[str, tuple[str, dict[str, Any]]] = {
    "fashion-mnist": (
        "torchvision:FashionMNIST --root . --model facebook/dinov2-small --size 112"
        " --train-rows 4000 --test-rows 2000 --half --previews",
        {
            "title": "Fashion-MNIST under DINOv2-small",
            "credit": "Images © 2017 Zalando SE, MIT licence.",
            "opening_class": "Ankle boot",
        },
    ),
    "cifar10": (
        "cifar10 --model timm/vit_base_patch16_224.augreg2_in21k_ft_in1k --train-rows 3000 --test-rows 1500 --half",
        {
            "title": "CIFAR-10 under ViT-B/16",
            "credit": "Data: Krizhevsky 2009.",
            "opening_class": "truck",
            "download": "torchvision:CIFAR10",
        },
    ),
    "tobacco3482": (
        "tobacco3482 --model sentence-transformers/all-MiniLM-L6-v2 --size 128 --half --full-precision"
        " --train-blocks 1 --leave-out Memo --leave-out Email",
        {
            "title": "Tobacco3482 OCR text under MiniLM",
            "credit": "Data: Kumar et al. 2014.",
            "opening_class": "Memo",
            "opening_features": "head",
        },
    ),
    "cifar100": (
        "cifar100 --model facebook/dinov2-small --size 112 --train-rows 5000 --test-rows 2500 --half",
        {
            "title": "CIFAR-100 under DINOv2-small",
            "credit": "Data: Krizhevsky 2009.",
            "opening_class": "apple",
            "download": "torchvision:CIFAR100",
        },
    ),
    "cifar10-resnet50": (
        "cifar10 --model timm/resnet50.a1_in1k --train-rows 1400 --test-rows 700 --half",
        {
            "title": "CIFAR-10 under ResNet-50",
            "credit": "Data: Krizhevsky 2009.",
            "opening_class": "truck",
            "download": "torchvision:CIFAR10",
        },
    ),
}


def make(name: str, sources: Path) -> None:
    options, about = DEMOS[name]
    embedded, folder = sources / "demos" / name, Path(__file__).parent / name
    if not (embedded / MANIFEST).exists():
        subprocess.run(["oodleak", "embed", *options.split(), "--out", f"demos/{name}"], cwd=sources, check=True)
        (folder / MAP).unlink(missing_ok=True)
    shutil.copytree(embedded, folder, dirs_exist_ok=True)
    write_manifest(folder, {**about, "place": list(DEMOS).index(name), **read_manifest(embedded)} | about)
    bundle = read_bundle(folder)
    if not (folder / MAP).exists():
        write_umap(*Atlas.of(bundle).sample(), folder / MAP)
    (folder / SWEEP).unlink(missing_ok=True)
    explorer = Explorer(bundle)
    for features in explorer.feature_kinds:
        settings = explorer.sweep_settings(features)
        starts = explorer.sweep_settings(features, ["leaked"])[:MOST_DOSED]
        explorer.store(settings + [dose for start in starts for dose in explorer.dose_settings(start)])


if __name__ == "__main__":
    with showing_progress():
        for demo in sys.argv[2:] or DEMOS:
            make(demo, Path(sys.argv[1]))
