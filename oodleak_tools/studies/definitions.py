"""The paper's four studies. Each yields one row a setting; docs/results.md describes them."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
from scipy import linalg

from oodleak_core.api import audit
from oodleak_core.comparison.running import compare
from oodleak_core.scoring.detectors import DETECTORS
from oodleak_core.scoring.gaussian import Gaussian, Moments
from oodleak_core.sets.holdout import hold_out
from oodleak_core.sets.setting import CONDITIONS
from oodleak_core.views.audit import Audit
from oodleak_tools import wordnet
from oodleak_tools.studies import plan
from oodleak_tools.studies.model_cache import CachedModel, ModelCache
from oodleak_tools.studies.outcomes import Row
from oodleak_tools.studies.plan import MINILM, OTHER_CIFAR, RESNET18, RESNET50, SEED, TITLES, VIT, draw_classes

Sets = tuple[np.ndarray, np.ndarray, np.ndarray]  # fit, ID test, OOD test


def battery(cache: ModelCache) -> Iterator[Row]:
    """From embeddings alone: no labels and no provenance, so the verdict speaks of the fit set."""
    for model in (cache.model(recipe, dataset) for recipe in (RESNET50, VIT) for dataset in OTHER_CIFAR):
        for name in draw_classes(cache.labels(model.dataset, "train"), plan.BATTERY_CLASSES):
            for kind, leaked in (("leaked", True), ("matched control", False)):
                yield _row(model, name, kind, leaked, _audit(_held_out(model, [name], leaked)))
        for other in (OTHER_CIFAR[model.dataset], "textures", "scenes"):
            yield _row(model, TITLES[other], "novel source", False, _audit(_with_ood_source(model, other)))


def pairs(cache: ModelCache) -> Iterator[Row]:
    yield from _image_pairs(cache)
    yield from _text_pairs(cache)


def _image_pairs(cache: ModelCache) -> Iterator[Row]:
    for model in (cache.model(recipe, dataset) for recipe in (RESNET50, VIT, RESNET18) for dataset in OTHER_CIFAR):
        others = {OTHER_CIFAR[model.dataset]: "near", "tiny_imagenet": "near", "mnist": "far", "textures": "far"}
        for other, distance in others.items():
            sets = _with_ood_source(model, other)
            row = _row(model, TITLES[other], f"{distance} images", False, _audit(sets))
            yield row | (_class_overlap(model, other, sets) if other == "tiny_imagenet" else {})


def _text_pairs(cache: ModelCache) -> Iterator[Row]:
    for dataset, count in plan.NEAR_TEXT_CLASSES.items():
        unseen = draw_classes(cache.labels(dataset, "train"), count)
        model = cache.model(MINILM, dataset, unseen)
        fit, id_test, _ = _held_out(model, unseen, False)
        tests = model.features("test")
        near = {name: tests[cache.labels(dataset, "test") == name] for name in unseen}
        if dataset == "clinc150":
            near = {
                f"{count} intents": np.vstack(list(near.values())),
                "out of scope": model.features("out_of_scope"),
            }
        far = {TITLES[other]: model.features("test", other) for other in plan.NEAR_TEXT_CLASSES if other != dataset}
        for distance, named in (("near", near), ("far", far)):
            for name, ood in named.items():
                yield _row(model, name, f"{distance} text", False, _audit((fit, id_test, ood)))


def protocol(cache: ModelCache) -> Iterator[Row]:
    for recipe, dataset, count, first in plan.RETRAINS:
        for name in draw_classes(cache.labels(dataset, "train"), count, first):
            for condition in CONDITIONS:
                model = cache.model(recipe, dataset, [name] if condition == "retrained" else [])
                leaked = condition == "leaked"
                row = _row(model, name, condition, leaked, _audit(_held_out(model, [name], leaked)))
                if name in first:
                    row["signature"] = _figures(_audit(_signatures(model, name, leaked)))
                yield row


def perturbation(cache: ModelCache) -> Iterator[Row]:
    for recipe, dataset, count, first in plan.PERTURBED:
        for name in draw_classes(cache.labels(dataset, "train"), count, first):
            model = cache.model(recipe, dataset, [name])
            signatures = _signatures(model, name, False)
            embeddings = _audit(_held_out(model, [name], False))
            row = _row(model, name, "retrained", False, embeddings)
            yield row | {"signature": _figures(_audit(signatures)), "spectrum": whitened_spectrum(*signatures)}


def openood(cache: ModelCache) -> Iterator[Row]:
    """OpenOOD's CIFAR-10 benchmark. As there, Tiny ImageNet loses the classes that overlap CIFAR-10's."""
    if not cache.scale.full:
        train, test = plan.OPENOOD_ROWS
        cache.scale = replace(
            cache.scale, train_rows=cache.scale.train_rows or train, test_rows=cache.scale.test_rows or test
        )
    model = cache.model(plan.WHOLE_RESNET18, "cifar10")
    sets = {TITLES[name]: model.features("test", name) for names in plan.OPENOOD_SETS.values() for name in names}
    labels = cache.labels("tiny_imagenet", "test")
    overlaps = np.isin(labels, list(_overlapping(model, labels)))
    sets[TITLES["tiny_imagenet"]] = sets[TITLES["tiny_imagenet"]][~overlaps]
    yield compare(
        model.features("train"),
        model.features("test"),
        sets,
        near=[TITLES[name] for name in plan.OPENOOD_SETS["near"]],
        far=[TITLES[name] for name in plan.OPENOOD_SETS["far"]],
        fit_labels=cache.labels("cifar10", "train"),
        id_test_labels=cache.labels("cifar10", "test"),
        head_weight=model.layer[:, :-1],
        head_bias=model.layer[:, -1],
        seed=SEED,
        progress=False,
    ).to_dict()


STUDIES = {"battery": battery, "pairs": pairs, "protocol": protocol, "perturbation": perturbation, "openood": openood}


def whitened_spectrum(fit: np.ndarray, id_test: np.ndarray, ood_test: np.ndarray) -> dict[str, list[float]]:
    """The test rows' mean square along each direction, after whitening by the fit set.

    Mahalanobis adds up all directions, so it can miss the few in which OOD rows spread more widely. Half of the OOD
    rows choose and order the directions. The other half are measured, so that chance does not pass for spread.
    """
    space = Gaussian(Moments.of(fit.astype(np.float32)))
    choosing = space.whiten(ood_test[::2].astype(np.float32))
    directions = linalg.eigh(choosing.T @ choosing)[1][:, ::-1]

    def mean_squares(rows: np.ndarray) -> list[float]:
        along = space.whiten(rows.astype(np.float32)) @ directions
        return np.square(along, dtype=float).mean(0).round(4).tolist()

    return {"id_test": mean_squares(id_test), "ood_test": mean_squares(ood_test[1::2])}


def _audit(sets: Sets) -> Audit:
    return audit(*sets, seed=SEED, progress=False)


def _split_by_class(
    train: tuple[np.ndarray, np.ndarray], test: tuple[np.ndarray, np.ndarray], names: list[str], leaked: bool
) -> Sets:
    features = np.concatenate([train[0], test[0]])
    fit, id_test, ood_test = hold_out(train[1], test[1], names, share=float(leaked)).values()
    return features[fit], features[id_test], features[ood_test]


def _held_out(model: CachedModel, names: list[str], leaked: bool) -> Sets:
    train, test = ((model.features(part), model.cache.labels(model.dataset, part)) for part in ("train", "test"))
    return _split_by_class(train, test, names, leaked)


def _with_ood_source(model: CachedModel, other: str) -> Sets:
    return model.features("train"), model.features("test"), model.features("test", other)


def _signatures(model: CachedModel, name: str, leaked: bool) -> Sets:
    """Standardised by the fit set, since a signature's columns have different units."""
    fit, id_test, ood_test = _split_by_class(model.signatures("train"), model.signatures("test"), [name], leaked)
    mean, spread = fit.mean(0), fit.std(0).clip(1e-12)
    return (fit - mean) / spread, (id_test - mean) / spread, (ood_test - mean) / spread


def _overlapping(model: CachedModel, labels: np.ndarray) -> dict[str, tuple[str, str]]:
    known = {sense: name for name in model.classes.tolist() for sense in wordnet.meanings(name, 1)}
    found = {label: wordnet.overlap(wordnet.meanings(label, 1), known) for label in np.unique(labels).tolist()}
    return {label: how for label, how in found.items() if how}


def _class_overlap(model: CachedModel, other: str, sets: Sets) -> Row:
    """The OOD classes that WordNet puts in an ID class, and the verdict on the rest."""
    labels = model.cache.labels(other, "test")
    found = _overlapping(model, labels)
    fit, id_test, ood_test = sets
    overlaps = np.isin(labels, list(found))
    rest = _audit((fit, id_test, ood_test[~overlaps]))
    return {
        "overlap": [f"{wordnet.readable(label)} {relation} {name}" for label, (name, relation) in found.items()],
        "without_overlap": _figures(rest),
    }


def _figures(result: Audit) -> Row:
    areas = {name: {key: getattr(result.metrics[name], key) for key in ("auroc", "low", "high")} for name in DETECTORS}
    return {
        "verdict": result.verdict,
        "found": result.judgement.found,
        "fingerprint_fired": result.fingerprint.fired,
        "decodability": result.fingerprint.decodability,
        "best_unsupervised": result.fingerprint.best_unsupervised,
        "detectors": areas,
        "leaked_rows": asdict(result.leaked_rows),
        "reason": result.reason,
        "counts": result.counts,
    }


def _row(model: CachedModel, ood: str, kind: str, leaked: bool, result: Audit) -> Row:
    what = {"model": model.recipe.title, "dataset": model.dataset, "ood": ood, "kind": kind, "leaked": leaked}
    return {**what, "accuracy": model.accuracy, **_figures(result)}
