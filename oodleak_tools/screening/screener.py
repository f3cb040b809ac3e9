"""From what the models see to a decision. Neither the ID task's model nor any OOD score has a part in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from oodleak_tools import wordnet
from oodleak_tools.screening import encoders
from oodleak_tools.screening.classes import IdClass, imagenet_classes, wordnet_overlap
from oodleak_tools.screening.corpus import Candidate
from oodleak_tools.screening.manifest import BOX
from oodleak_tools.sources.source import UNREADABLE

THRESHOLD = 0.5
# The score is the sigmoid of VIEW_WEIGHT × view + regions − OFFSET. benchmarks.screening chooses the offset.
VIEW_WEIGHT, OFFSET = 50, -4.3
# The best of fewer classes matches less well by chance, so the offset falls by this for each e-fold below 1,000.
SHORT_LIST_SLOPE = 0.25
DOUBT = 3  # a region counts in full only where an ID class beats the candidate's own name by this many logits
ALONE = 7  # at this discount, one region at even odds drops an image of usual similarity
SAME_NAME = 0.8  # centred cosine of two names: rooster and cock have 0.81, emu and ostrich 0.69
FEWEST_TO_CENTRE = 50  # ID classes; the mean of fewer would lie among them
SAME_NAME_UNCENTRED = 0.965
EVEN_VIEW, EVEN_REGION = 0.065, -1  # evidence of about equal weight, to say which gives the reason
PROMPT = "a photo of a {}"


@dataclass(frozen=True)
class Settings:
    classes: tuple[IdClass, ...] | None = None  # ImageNet-1K
    threshold: float = THRESHOLD
    whole_model: str = encoders.WHOLE_MODEL
    region_model: str = encoders.REGION_MODEL

    @property
    def id_classes(self) -> list[IdClass]:
        return list(self.classes or imagenet_classes())

    @property
    def eyes(self) -> tuple[encoders.Eye, encoders.Eye]:
        return encoders.eyes(self.whole_model, self.region_model)

    @property
    def described(self) -> dict[str, Any]:
        models = [self.whole_model, self.region_model]
        return {"threshold": self.threshold, "models": models, "id_classes": [each.name for each in self.id_classes]}


@dataclass(frozen=True)
class Evidence:
    plain: float  # SigLIP's best similarity of the whole image to an ID class
    view: float  # its best of the image or a tile, less the lead that the candidate's own name has there
    regions: float  # the log odds, pooled, that a region is an ID object and not the candidate
    id_class: str
    box: tuple[float, ...]  # empty where the whole image gives the reason
    n_classes: int

    @property
    def score(self) -> float:
        offset = OFFSET + SHORT_LIST_SLOPE * np.log(min(self.n_classes / 1000, 1))
        return float(special.expit(VIEW_WEIGHT * self.view + self.regions - offset))


@dataclass(frozen=True, eq=False)
class Screener:
    """It holds text vectors and no model, so that it is cheap to send to a worker."""

    settings: Settings
    names: list[str]
    whole_texts: np.ndarray  # each ID class by its name, then by its definition
    region_texts: np.ndarray
    own_texts: dict[str, tuple[np.ndarray, np.ndarray]]  # by candidate class
    overlaps: dict[str, tuple[str, str]]  # by candidate class: the ID class, and why

    @classmethod
    def of(cls, settings: Settings, labels: Iterable[str]) -> "Screener":
        classes, (siglip, owl) = settings.id_classes, settings.eyes
        names = [each.name for each in classes]
        prompts = list(map(PROMPT.format, names))
        defined = [
            f"{prompt}, {each.definition}".removesuffix(", ") for prompt, each in zip(prompts, classes, strict=True)
        ]
        by_name = siglip.read(prompts)
        labels = sorted(filter(None, labels))
        overlaps = {label: found for label in labels if (found := wordnet_overlap(label, classes))}
        own = {}
        if rest := [label for label in labels if label not in overlaps]:
            own_prompts = [PROMPT.format(wordnet.readable(label)) for label in rest]
            own = dict(zip(rest, zip(siglip.read(own_prompts), owl.read(own_prompts), strict=True), strict=True))
        for label, (vector, _) in own.items():
            if (at := _same_name(vector, by_name)) is not None:
                overlaps[label] = names[at], f"its class, {wordnet.readable(label)}, reads much like {names[at]}"
        return cls(settings, names, np.stack([by_name, siglip.read(defined)]), owl.read(prompts), own, overlaps)

    def weigh(self, seen: encoders.Sight, label: str = "") -> Evidence:
        similarities = (seen.views @ self.whole_texts.mT).max(0)
        logits = (seen.regions @ self.region_texts.T + seen.shift) * seen.scale
        views, best = similarities.max(1), logits.max(1)
        if label in self.own_texts:  # so that an okapi is not dropped for looking like a zebra
            own_view, own_region = self.own_texts[label]
            views = views - (seen.views @ own_view - views).clip(0)
            own = (seen.regions @ own_region + seen.shift[:, 0]) * seen.scale[:, 0]
            own = (own + np.log(seen.overlaps().clip(1e-9))).max(1)  # one object fills several boxes
            best = best + special.log_expit(best - own - DOUBT)
        # The odds are averaged by their roots, so that many doubtful objects add up. One likely object counts alone.
        regions = float(max(2 * special.logsumexp(best / 2, b=1 / len(best)), best.max() - ALONE))
        top, view = best.argmax(), 0 if views[0] >= EVEN_VIEW else views.argmax()
        if best[top] - EVEN_REGION > VIEW_WEIGHT * (views[view] - EVEN_VIEW):
            at, box = logits[top].argmax(), tuple(seen.boxes[top].tolist())
        else:
            at, box = similarities[view].argmax(), tuple(seen.tiles[view - 1].tolist()) if view else ()
        return Evidence(float(similarities[0].max()), float(views.max()), regions, self.names[at], box, len(self.names))

    def judge(self, candidate: Candidate) -> dict[str, Any]:
        """A row of the manifest. Doubt means drop."""
        row = {"path": candidate.path, "label": candidate.label, "row": candidate.row, "decision": "drop", "score": 1.0}
        if overlap := self.overlaps.get(candidate.label):
            return row | {"id_class": overlap[0], "reason": overlap[1]}
        try:
            image = candidate.image()
        except UNREADABLE:
            return row | {"reason": "it cannot be read"}
        found = self.weigh(encoders.look(image, *self.settings.eyes), candidate.label)
        if (score := round(found.score, 4)) < self.settings.threshold:
            return row | {"decision": "keep", "score": score, "reason": "no ID object was found"}
        reason = f"{'a region' if found.box else 'the whole image'} looks like {found.id_class}"
        box = {name: round(value, 3) for name, value in zip(BOX, found.box, strict=False)}
        return row | {"score": score, "id_class": found.id_class, "reason": reason, **box}


def _same_name(vector: np.ndarray, id_vectors: np.ndarray) -> int | None:
    """The ID class whose name reads like this one. All prompts are much alike, so their mean is taken off first."""
    enough = len(id_vectors) >= FEWEST_TO_CENTRE
    vector, id_vectors = (rows - id_vectors.mean(0) * enough for rows in (vector, id_vectors))
    cosines = id_vectors @ vector / np.linalg.norm(id_vectors, axis=1) / np.linalg.norm(vector)
    return int(cosines.argmax()) if cosines.max() >= (SAME_NAME if enough else SAME_NAME_UNCENTRED) else None
