"""Make the demos, or only their maps or their sweeps. data/README.md has the commands and says what SOURCES holds."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.explorer.scenes import SCORED_MAPS, space_atlas
from oodleak_core.explorer.spaces import Space
from oodleak_core.sets.bundle import MANIFEST, MAP, SWEEP, Bundle, read_bundle, read_manifest, write_manifest
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing
from oodleak_core.support.terminal import showing_progress
from oodleak_core.views.frames import DRAWN_ROWS
from oodleak_core.views.umap_worker import make_umap

DATA = Path(__file__).parent
GRID = 1024  # stored places are rounded to this many steps a side, which is finer than the map's pixels
MOST_WHOLE_MAPS = 20  # with more maps, a demo's leave-class-out maps keep only the rows that are drawn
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
        "tobacco3482 --model transformers:sentence-transformers/all-MiniLM-L6-v2 --size 128 --half --full-precision"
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


def embed(name: str, sources: Path) -> None:
    """Features are embedded into SOURCES/demos once, and copied from there."""
    options, about = DEMOS[name]
    embedded, folder = sources / "demos" / name, DATA / name
    if not (embedded / MANIFEST).exists():
        subprocess.run(["oodleak", "embed", *options.split(), "--out", f"demos/{name}"], cwd=sources, check=True)
        (folder / MAP).unlink(missing_ok=True)
    shutil.copytree(embedded, folder, dirs_exist_ok=True)
    write_manifest(folder, {**about, "place": list(DEMOS).index(name), **read_manifest(embedded)} | about)


def scored_spaces(bundle: Bundle) -> list[Space]:
    """The head on every class and without each, and the fine-tuned backbones."""
    heads = [Space(bundle, 0, "head", untrained) for untrained in [(), *((name,) for name in bundle.classes)]]
    return heads + [Space(bundle, 0, "fine-tuned", untrained) for untrained in bundle.variants]


def make_maps(bundle: Bundle) -> None:
    """Make the maps that are missing or stale, and drop the stale ones."""
    spaces = scored_spaces(bundle)
    maps: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        if not (bundle.folder / MAP).exists():
            make_umap(backbone := space_atlas(Space(bundle, 0, "frozen"), Path(folder)))
            np.save(bundle.folder / MAP, backbone.map().points)
        for space in track(spaces, "Making maps"):
            make_umap(atlas := space_atlas(space, Path(folder)))
            points = (atlas.map().points * GRID).round() / GRID
            if atlas.anchor and len(spaces) > MOST_WHOLE_MAPS:
                undrawn = atlas.order[DRAWN_ROWS:]
                points[undrawn[atlas.anchor.is_id[undrawn]]] = np.nan
            maps[atlas.content_key] = points.astype(np.float16, order="F")
    with replacing(bundle.folder / SCORED_MAPS) as draft:
        np.savez_compressed(draft, **maps)


def make_sweep(bundle: Bundle) -> None:
    (bundle.folder / SWEEP).unlink(missing_ok=True)
    explorer = Explorer(bundle)
    for features in explorer.feature_kinds:
        settings = explorer.sweep_settings(features)
        starts = explorer.sweep_settings(features, ["leaked"])[:MOST_DOSED]
        explorer.store(settings + [dose for start in starts for dose in explorer.dose_settings(start)])


def main() -> None:
    steps = {"maps": make_maps, "sweeps": make_sweep}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(DEMOS)}; all of them by default")
    parser.add_argument("--sources", type=Path, metavar="SOURCES", help="embed the features first")
    parser.add_argument("--only", choices=list(steps))
    given = parser.parse_args()
    if unknown := set(given.names) - set(DEMOS):
        parser.error(f"{unknown.pop()} is not a demo")
    with showing_progress():
        for name in given.names or DEMOS:
            if given.sources:
                embed(name, given.sources)
            for step in [given.only] if given.only else steps:
                steps[step](read_bundle(DATA / name))


if __name__ == "__main__":
    main()
