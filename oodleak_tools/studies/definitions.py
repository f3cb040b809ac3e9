"""The paper's four studies. Each yields one row a setting; docs/results.md describes them."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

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
from oodleak_tools.studies.model_cache import Lab, Network
from oodleak_tools.studies.plan import MINILM, OTHER_CIFAR, RESNET18, RESNET50, SEED, TITLES, VIT, draw_classes

Row = dict[str, Any]
Sets = tuple[np.ndarray, np.ndarray, np.ndarray]  # fit, ID test, OOD test


def battery(lab: Lab) -> Iterator[Row]:
    """From embeddings alone: no labels and no provenance, so the verdict speaks of the fit set."""
    for network in (lab.network(recipe, dataset) for recipe in (RESNET50, VIT) for dataset in OTHER_CIFAR):
        for name in draw_classes(lab.labels(network.dataset, "train"), plan.BATTERY_CLASSES):
            for kind, leaked in (("leaked", True), ("matched control", False)):
                yield _row(network, name, kind, leaked, _audit(_held_out(network, [name], leaked)))
        for other in (OTHER_CIFAR[network.dataset], "textures", "scenes"):
            yield _row(network, TITLES[other], "novel source", False, _audit(_against(network, other)))


def pairs(lab: Lab) -> Iterator[Row]:
    for network in (lab.network(recipe, dataset) for recipe in (RESNET50, VIT, RESNET18) for dataset in OTHER_CIFAR):
        others = {OTHER_CIFAR[network.dataset]: "near", "tiny_imagenet": "near", "mnist": "far", "textures": "far"}
        for other, distance in others.items():
            sets = _against(network, other)
            row = _row(network, TITLES[other], f"{distance} images", False, _audit(sets))
            yield row | (_class_overlap(network, other, sets) if other == "tiny_imagenet" else {})
    for dataset, count in plan.NEAR_TEXT_CLASSES.items():
        unseen = draw_classes(lab.labels(dataset, "train"), count)
        network = lab.network(MINILM, dataset, unseen)
        fit, id_test, _ = _held_out(network, unseen, False)
        tests = network.features("test")
        near = {name: tests[lab.labels(dataset, "test") == name] for name in unseen}
        if dataset == "clinc150":
            near = {
                f"{count} intents": np.vstack(list(near.values())),
                "out of scope": network.features("out_of_scope"),
            }
        far = {TITLES[other]: network.features("test", other) for other in plan.NEAR_TEXT_CLASSES if other != dataset}
        for distance, named in (("near", near), ("far", far)):
            for name, ood in named.items():
                yield _row(network, name, f"{distance} text", False, _audit((fit, id_test, ood)))


def protocol(lab: Lab) -> Iterator[Row]:
    for recipe, dataset, count, first in plan.RETRAINS:
        for name in draw_classes(lab.labels(dataset, "train"), count, first):
            for condition in CONDITIONS:
                network, leaked = (
                    lab.network(recipe, dataset, [name] * (condition == "retrained")),
                    condition == "leaked",
                )
                row = _row(network, name, condition, leaked, _audit(_held_out(network, [name], leaked)))
                if name in first:
                    row["signature"] = _figures(_audit(_signatures(network, name, leaked)))
                yield row


def perturbation(lab: Lab) -> Iterator[Row]:
    for recipe, dataset, count, first in plan.PERTURBED:
        for name in draw_classes(lab.labels(dataset, "train"), count, first):
            network = lab.network(recipe, dataset, [name])
            signatures = _signatures(network, name, False)
            embeddings = _audit(_held_out(network, [name], False))
            row = _row(network, name, "retrained", False, embeddings)
            yield row | {"signature": _figures(_audit(signatures)), "spectrum": whitened_spectrum(*signatures)}


def openood(lab: Lab) -> Iterator[Row]:
    """OpenOOD's CIFAR-10 benchmark. As there, Tiny ImageNet loses the classes that overlap CIFAR-10's."""
    if not lab.scale.full:
        train, test = plan.OPENOOD_ROWS
        lab.scale = replace(lab.scale, train_rows=lab.scale.train_rows or train, test_rows=lab.scale.test_rows or test)
    network = lab.network(plan.WHOLE_RESNET18, "cifar10")
    sets = {TITLES[name]: network.features("test", name) for names in plan.OPENOOD_SETS.values() for name in names}
    labels = lab.labels("tiny_imagenet", "test")
    sets[TITLES["tiny_imagenet"]] = sets[TITLES["tiny_imagenet"]][~np.isin(labels, list(_overlapping(network, labels)))]
    yield compare(
        network.features("train"),
        network.features("test"),
        sets,
        near=map(TITLES.__getitem__, plan.OPENOOD_SETS["near"]),
        far=map(TITLES.__getitem__, plan.OPENOOD_SETS["far"]),
        fit_labels=lab.labels("cifar10", "train"),
        id_test_labels=lab.labels("cifar10", "test"),
        head_weight=network.layer[:, :-1],
        head_bias=network.layer[:, -1],
        seed=SEED,
        progress=False,
    ).to_dict()


STUDIES = {"battery": battery, "pairs": pairs, "protocol": protocol, "perturbation": perturbation, "openood": openood}


def whitened_spectrum(fit: np.ndarray, id_test: np.ndarray, ood_test: np.ndarray) -> dict[str, list[float]]:
    """How far test rows reach along each direction in which the fit set has unit variance.

    Mahalanobis adds all directions up, so a few that OOD rows stretch are lost among the rest. Half of the OOD
    rows choose and order the directions, and the other half are measured, so that noise does not pass for stretch.
    """
    space = Gaussian(Moments.of(fit.astype(np.float32)))
    choosing, *measured = (space.whiten(rows.astype(np.float32)) for rows in (ood_test[::2], id_test, ood_test[1::2]))
    directions = linalg.eigh(choosing.T @ choosing)[1][:, ::-1]
    reaches = (np.square(rows @ directions, dtype=float).mean(0).round(4).tolist() for rows in measured)
    return dict(zip(("id_test", "ood_test"), reaches, strict=True))


def _audit(sets: Sets) -> Audit:
    return audit(*sets, seed=SEED, progress=False)


def _divide(
    train: tuple[np.ndarray, np.ndarray], test: tuple[np.ndarray, np.ndarray], names: list[str], leaked: bool
) -> Sets:
    features = np.concatenate([train[0], test[0]])
    fit, id_test, ood_test = hold_out(train[1], test[1], names, share=float(leaked)).values()
    return features[fit], features[id_test], features[ood_test]


def _held_out(network: Network, names: list[str], leaked: bool) -> Sets:
    train, test = ((network.features(part), network.lab.labels(network.dataset, part)) for part in ("train", "test"))
    return _divide(train, test, names, leaked)


def _against(network: Network, other: str) -> Sets:
    return network.features("train"), network.features("test"), network.features("test", other)


def _signatures(network: Network, name: str, leaked: bool) -> Sets:
    """Standardised by the fit set, since a signature's columns have different units."""
    fit, id_test, ood_test = _divide(network.signatures("train"), network.signatures("test"), [name], leaked)
    mean, spread = fit.mean(0), fit.std(0).clip(1e-12)
    return (fit - mean) / spread, (id_test - mean) / spread, (ood_test - mean) / spread


def _overlapping(network: Network, labels: np.ndarray) -> dict[str, tuple[str, str]]:
    known = {sense: name for name in network.classes.tolist() for sense in wordnet.meanings(name, 1)}
    found = {label: wordnet.overlap(wordnet.meanings(label, 1), known) for label in np.unique(labels).tolist()}
    return {label: how for label, how in found.items() if how}


def _class_overlap(network: Network, other: str, sets: Sets) -> Row:
    """The OOD classes that WordNet puts in an ID class, and the verdict on the rest."""
    labels = network.lab.labels(other, "test")
    found = _overlapping(network, labels)
    rest = _audit((*sets[:2], sets[2][~np.isin(labels, list(found))]))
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


def _row(network: Network, ood: str, kind: str, leaked: bool, result: Audit) -> Row:
    what = {"model": network.recipe.title, "dataset": network.dataset, "ood": ood, "kind": kind, "leaked": leaked}
    return {**what, "accuracy": network.accuracy, **_figures(result)}
