"""Measure screening against labelled sets: python -m benchmarks.screening DATA WORK [--store]

DATA is the folder of docs/screening.md. What the models see of each image is kept in WORK, so a run resumes.
--store writes the purity curves that the Screen page shows.
"""

import json
import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from oodleak_core.scoring.metrics import auroc, auroc_interval, share_interval
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing, save
from oodleak_core.support.terminal import showing_progress
from oodleak_tools.screening import encoders, screener
from oodleak_tools.screening.classes import IdClass, imagenet_classes, wordnet_overlap
from oodleak_tools.screening.corpus import Candidate, Corpus
from oodleak_tools.screening.effects import purity_curve
from oodleak_tools.screening.gallery import MEASURED
from oodleak_tools.screening.screener import Screener, Settings
from oodleak_tools.sources.source import digest

# Model-labelled: the COCO categories whose objects belong to ImageNet-1K classes.
COCO_ID = (
    "backpack, banana, bear, broccoli, cat, cell phone, cup, dining table, dog, elephant, hair drier, hot dog, "
    "keyboard, laptop, microwave, mouse, orange, parking meter, pizza, refrigerator, remote, skis, teddy bear, "
    "tennis racket, toaster, traffic light, tv, umbrella, vase, zebra"
)
SMALL = 0.02  # of the image, for its largest ID object
# Model-labelled: Caltech-101 classes that are not in ImageNet-1K but look like classes that are.
LOOK_ALIKES = ["emu", "gerenuk", "ibis", "lotus", "mayfly", "octopus", "okapi", "pigeon", "rhino", "sunflower"]
IMAGENET = "ImageNet, labels withheld"
COCO_WITH_ID = "COCO, with an ID object"
COCO_SMALL = "COCO, those with only small ones"
COCO_WITHOUT_ID = "COCO, none annotated"
CALTECH = "Caltech look-alikes, contamination unknown"
GROUPS = {  # the share to drop, or to keep, that a threshold is chosen for
    IMAGENET: ("dropped", 0.99),
    COCO_WITH_ID: ("dropped", 0.95),
    COCO_SMALL: ("dropped", None),
    COCO_WITHOUT_ID: ("dropped", None),
    "Textures, contaminated": ("dropped", 0.9),
    "Textures, clean": ("kept", 0.7),
    "Food, contaminated": ("dropped", None),
    "Food, clean": ("kept", None),
    CALTECH: ("kept", None),
}
FOLDS = 5
COCO_LISTS = 60
CLASSIFIER = "resnet50.a1_in1k"


def evidence(data: Path, work: Path) -> pd.DataFrame:
    rows = []
    for name in ("imagenet", "coco", "ninco_textures", "ninco_food", "caltech101"):
        corpus, table = Corpus(data / f"{name}.parquet"), pd.read_parquet(data / f"{name}.parquet")
        labels = [""] * len(table) if name == "imagenet" else corpus.labels
        wanted = {row for row, label in enumerate(labels) if name != "caltech101" or label in LOOK_ALIKES}
        judge = Screener.of(Settings(), {labels[row] for row in wanted})
        by_wordnet = {label for label in judge.overlaps if wordnet_overlap(label, imagenet_classes())}
        for _, each in zip(track(list(wanted), name), corpus.read(wanted), strict=True):
            image, label = features_of(each, work), labels[each.row]
            found = judge.weigh(image, label)
            rows.append(
                {
                    **vars(found),
                    # The baseline: SigLIP's best similarity of the whole image to an ID class.
                    "whole_image": float((image.views @ judge.whole_texts.mT)[:, 0].max()),
                    "by_class": label in judge.overlaps,
                    "by_wordnet": label in by_wordnet,
                    "score": found.score,
                    "candidate": each,
                    "group": group_of(name, table.iloc[each.row]),
                }
            )
    return pd.DataFrame(rows)


def largest(objects: Iterable[dict[str, Any]], names: list[str]) -> float:
    """The share of a COCO image that the largest of these objects covers, or 0."""
    return max((each["box"][2] * each["box"][3] for each in objects if each["name"] in names), default=0)


def group_of(name: str, row: pd.Series) -> str:
    if name == "coco":
        area = largest(row["objects"], COCO_ID.split(", "))
        if not area:
            return COCO_WITHOUT_ID
        return COCO_SMALL if area < SMALL else COCO_WITH_ID
    if name.startswith("ninco"):
        return f"{name.removeprefix('ninco_').title()}, {'clean' if row['decision'] == 'clean' else 'contaminated'}"
    return IMAGENET if name == "imagenet" else CALTECH


def members(table: pd.DataFrame, group: str) -> np.ndarray:
    groups = [COCO_WITH_ID, COCO_SMALL] if group == COCO_WITH_ID else [group]
    return table["group"].isin(groups).to_numpy()


def choose(table: pd.DataFrame, scores: np.ndarray) -> float:
    """The threshold whose worst target is met by the most, in units of the error that it allows."""
    cuts = np.unique(scores[np.isfinite(scores)])
    cuts = (cuts[1:] + cuts[:-1]) / 2
    errors = [
        ((scores[members(table, group)][:, None] >= cuts) == (what == "kept")).mean(0) / (1 - target)
        for group, (what, target) in GROUPS.items()
        if target
    ]
    worst = np.max(errors, 0) + 1e-3 * np.mean(errors, 0)
    return float(np.median(cuts[worst == worst.min()]))


def cross_validated(table: pd.DataFrame, scores: np.ndarray) -> np.ndarray:
    """Each image's score less a threshold that was chosen without it."""
    margins = np.empty(len(table))
    for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(table, table["group"]):
        margins[test] = scores[test] - choose(table.iloc[train], scores[train])
    return margins


def features_of(each: Candidate, work: Path) -> encoders.ImageFeatures:
    if not (file := work / f"{digest(each.image())}.npz").exists():
        with replacing(file) as draft:
            np.savez(draft, **vars(encoders.encode_image(each.image(), *Settings().encoders)))
    return encoders.ImageFeatures(**np.load(file))


def dropped_by_part(judge: Screener, some: list[int], seen: encoders.ImageFeatures, label: str = "") -> bool:
    texts = {"whole_texts": judge.whole_texts[:, some], "region_texts": judge.region_texts[some]}
    part = replace(judge, names=[judge.names[at] for at in some], **texts)  # type: ignore[arg-type]
    return part.weigh(seen, label).score >= screener.THRESHOLD


def short_lists(table: pd.DataFrame, work: Path) -> None:
    """Screen against random parts of ImageNet's list. An ImageNet image's part holds its own class."""
    clean = table[table["group"].isin(["Textures, clean", CALTECH])]["candidate"].tolist()
    imagenet = table[members(table, IMAGENET)]["candidate"].tolist()
    judge, rng = Screener.of(Settings(), {each.label for each in clean}), np.random.default_rng(0)
    places = {f"n{each.synsets[0]:08}": at for at, each in enumerate(imagenet_classes())}
    features = {each: features_of(each, work) for each in clean + imagenet}

    def dropped(each: Candidate, count: int) -> bool:
        own = [places[each.label]] if each.label in places else []
        some = list(dict.fromkeys(own + rng.permutation(len(places)).tolist()))[:count]
        return dropped_by_part(judge, some, features[each], "" if own else each.label)

    print("\n| ID classes | ImageNet images dropped | Clean textures and look-alikes kept |\n|---|---|---|")
    for count in (3, 10, 100):
        caught, lost = (np.array([dropped(each, count) for each in some]) for some in (imagenet, clean))
        print(f"| {count} | {share(caught)} | {share(~lost)} |")


def coco_lists(file: Path, work: Path) -> None:
    """Screen against random lists of COCO's own categories, for which its annotations also show what is absent."""
    objects = pd.read_parquet(file)["objects"]
    names = sorted({each["name"] for found in objects for each in found} - {"person"})
    judge, rng = Screener.of(Settings(tuple(IdClass(name, "", ()) for name in names)), ()), np.random.default_rng(0)
    features = [features_of(each, work) for each in Corpus(file).read(set(objects.index))]
    print("\n| ID classes | With an ID object: dropped | With only small ones | With none: kept |\n|---|---|---|---|")
    for count in (3, 10):
        lists = [rng.permutation(len(names))[:count].tolist() for _ in range(COCO_LISTS)]
        dropped = np.array([dropped_by_part(judge, some, seen) for some in lists for seen in features])
        areas = np.array([largest(found, [names[at] for at in some]) for some in lists for found in objects])
        parts = (dropped[areas > 0], dropped[(areas > 0) & (areas < SMALL)], ~dropped[areas == 0])
        print(f"| {count} | {' | '.join(f'{part.mean():.0%} of {len(part):,}' for part in parts)} |")


def msp(table: pd.DataFrame, work: Path) -> np.ndarray:
    """An ImageNet classifier's OOD score. It is used to measure, and never to screen."""
    import timm
    import torch

    if not (file := work / "msp.npy").exists():
        model = timm.create_model(CLASSIFIER, pretrained=True).eval().requires_grad_(False)
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        images = (transform(each.image())[None] for each in track(table["candidate"].tolist(), "Classifying"))
        np.save(file, [-float(torch.softmax(model(image), 1).max()) for image in images])
    return np.load(file)


def share(hits: np.ndarray) -> str:
    return "{}/{} ({:.0%}–{:.0%})".format(hits.sum(), len(hits), *share_interval(int(hits.sum()), len(hits)))


def area(clean: np.ndarray, dirty: np.ndarray) -> str:
    return "{:.2f} ({:.2f}–{:.2f})".format(*auroc_interval(clean, dirty))


def main(data: Path, work: Path, store: bool) -> None:
    work.mkdir(exist_ok=True)
    table = evidence(data, work)
    ours = np.where(table["by_class"], np.inf, screener.VIEW_WEIGHT * table["view"] + table["regions"])
    methods = {
        "oodleak, cross-validated": cross_validated(table, ours),
        "oodleak, default": np.where(table["by_class"], 1, table["score"]) - screener.THRESHOLD,
        "Whole-image SigLIP": cross_validated(table, table["whole_image"].to_numpy()),
        "WordNet alone": table["by_wordnet"].to_numpy() - 0.5,
    }
    print(f"The offset chosen on all the data is {choose(table, ours):.2f}.\n")
    print(f"| Images | Target | {' | '.join(methods)} |\n|{'---|' * (2 + len(methods))}")
    for group, (what, target) in GROUPS.items():
        cells = [share((margins[members(table, group)] < 0) == (what == "kept")) for margins in methods.values()]
        print(f"| {group}: {what} | {f'{target:.0%}' if target else ''} | {' | '.join(cells)} |")
    curves = {}
    for name, goal in (("Textures", ""), ("Food", "0.75")):
        clean, dirty = (members(table, f"{name}, {kind}") for kind in ("clean", "contaminated"))
        cells = [area(margins[clean], margins[dirty]) for margins in methods.values()]
        print(f"| {name}: AUROC | {goal} | {' | '.join(cells)} |")
        if name == "Food":  # the score's form was chosen on the even rows alone
            odd = table.index % 2 == 1
            cells = [area(margins[clean & odd], margins[dirty & odd]) for margins in methods.values()]
            print(f"| Food, the half held out of development: AUROC | {goal} | {' | '.join(cells)} |")
        scores = (methods["oodleak, default"] + screener.THRESHOLD)[clean | dirty]
        curves[f"NINCO's {name.lower()}"] = purity_curve(scores, scores, clean[clean | dirty])

    is_id, is_clean = members(table, IMAGENET), table["group"].str.endswith("clean").to_numpy()
    confidence = np.zeros(len(table))
    confidence[is_id | is_clean] = msp(table[is_id | is_clean], work)
    before = auroc(confidence[is_id], confidence[is_clean])
    cells = [f"{auroc(confidence[is_id], confidence[is_clean & (m < 0)]) - before:+.3f}" for m in methods.values()]
    print(f"| MSP AUROC on kept clean images, less {before:.3f} on all | +0.03 | {' | '.join(cells)} |")

    short_lists(table, work)
    coco_lists(data / "coco.parquet", work)
    free = (data / "imagenet_ood_classes.txt").read_text().split()
    print("\n| Class names | Overlap by WordNet | With text similarity |\n|---|---|---|")
    classes = imagenet_classes()
    for name, labels in (
        ("Caltech-101", set(Corpus(data / "caltech101.parquet").labels)),
        ("ImageNet-OOD's, chosen as free of overlap", set(free)),
    ):
        found = Screener.of(Settings(), labels).overlaps
        by_wordnet = sum(bool(wordnet_overlap(label, classes)) for label in labels)
        print(f"| {name} | {by_wordnet}/{len(labels)} | {len(found)}/{len(labels)} |")

    print("\n| Images | A second |\n|---|---|")
    judge = Screener.of(Settings(), ())
    judge.judge(table["candidate"][0])
    for name, group in (("64 px", "Food, clean"), ("300 px", "Textures, clean"), ("640 px", COCO_WITHOUT_ID)):
        start = time.perf_counter()
        count = len(list(map(judge.judge, islice(table["candidate"][members(table, group)], 8))))
        print(f"| {name} | {count / (time.perf_counter() - start):.1f} |")
    if store:
        save(MEASURED, json.dumps({"command": "python -m benchmarks.screening DATA WORK --store", "trade": curves}))


if __name__ == "__main__":
    with showing_progress():
        main(Path(sys.argv[1]), Path(sys.argv[2]), "--store" in sys.argv)
