"""From an image's features to a decision. Neither the ID task's model nor any OOD score has a part in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from oodleak_tools import wordnet
from oodleak_tools.screening.classes import IdClass, Overlap, imagenet_classes, wordnet_overlap
from oodleak_tools.screening.corpus import Candidate
from oodleak_tools.screening.encoders import (
    REGION_MODEL,
    WHOLE_MODEL,
    Encoder,
    ImageFeatures,
    encode_image,
    load_encoders,
)
from oodleak_tools.screening.manifest import BOX, Cause
from oodleak_tools.sources.source import UNREADABLE

THRESHOLD = 0.5
# The score is the sigmoid of VIEW_WEIGHT × view + regions − OFFSET. benchmarks.screening chooses the offset.
VIEW_WEIGHT, OFFSET = 50, -4.3
# Among fewer classes, the best match is weaker by chance. So below 1,000 classes, the offset falls by this much
# times the natural logarithm of 1,000 over their number.
SHORT_LIST_SLOPE = 0.25
OWN_NAME_MARGIN = 3  # a region counts in full only where an ID class beats the candidate's own name by this many logits
LONE_REGION_DISCOUNT = 7  # in logits. With it, one region at even odds is just enough to drop an ordinary image
SAME_NAME = 0.8  # centred cosine of two names: rooster and cock have 0.81, emu and ostrich 0.69
FEWEST_TO_CENTRE = 50  # ID classes. The mean of fewer would be too close to each of them
SAME_NAME_UNCENTRED = 0.965
# A similarity and a region's logit that are about equally strong evidence. They decide which gives the reason.
REFERENCE_VIEW, REFERENCE_REGION = 0.065, -1
PROMPT = "a photo of a {}"


@dataclass(frozen=True)
class Settings:
    classes: tuple[IdClass, ...] | None = None  # None stands for ImageNet-1K
    threshold: float = THRESHOLD
    whole_model: str = WHOLE_MODEL
    region_model: str = REGION_MODEL

    @property
    def id_classes(self) -> list[IdClass]:
        return list(self.classes or imagenet_classes())

    @property
    def encoders(self) -> tuple[Encoder, Encoder]:
        return load_encoders(self.whole_model, self.region_model)

    @property
    def described(self) -> dict[str, Any]:
        models = [self.whole_model, self.region_model]
        return {"threshold": self.threshold, "models": models, "id_classes": [each.name for each in self.id_classes]}


@dataclass(frozen=True)
class Evidence:
    view: float  # the best similarity of the image or a tile to an ID class, less the lead of the candidate's own name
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
    names: list[str]  # of the ID classes
    whole_texts: np.ndarray  # SigLIP's vectors of the ID classes' names, stacked on those of their definitions
    region_texts: np.ndarray  # OWL-ViT's vectors of the names
    own_texts: dict[str, tuple[np.ndarray, np.ndarray]]  # SigLIP's and OWL-ViT's vector of each candidate class
    overlaps: dict[str, Overlap]  # the candidate classes that are dropped whole

    @classmethod
    def of(cls, settings: Settings, labels: Iterable[str]) -> "Screener":
        classes = settings.id_classes
        siglip, owl = settings.encoders
        names = [each.name for each in classes]
        prompts = [PROMPT.format(name) for name in names]
        by_name = siglip.encode_texts(prompts)
        by_definition = siglip.encode_texts([_defined_prompt(each) for each in classes])

        labels = sorted(label for label in labels if label)
        overlaps = {label: found for label in labels if (found := wordnet_overlap(label, classes))}
        own_texts = _encode_labels([label for label in labels if label not in overlaps], siglip, owl)
        for label, (vector, _) in own_texts.items():
            if (at := _same_name(vector, by_name)) is not None:
                reason = f"its class, {wordnet.readable(label)}, reads much like {names[at]}"
                overlaps[label] = Overlap(names[at], reason)
        return cls(settings, names, np.stack([by_name, by_definition]), owl.encode_texts(prompts), own_texts, overlaps)

    def weigh(self, image: ImageFeatures, label: str = "") -> Evidence:
        """The evidence that an image of the candidate class `label` holds an ID object."""
        similarities = (image.views @ self.whole_texts.mT).max(0)  # views × classes, by name or by definition
        logits = image.region_logits(self.region_texts)
        view_scores, region_scores = similarities.max(1), logits.max(1)
        if label in self.own_texts:  # so that an okapi is not dropped for looking like a zebra
            view_scores, region_scores = _discounted(image, view_scores, region_scores, *self.own_texts[label])

        # Averaging the roots of the odds lets many doubtful objects add up. One likely object counts by itself.
        many_regions = 2 * special.logsumexp(region_scores / 2, b=1 / len(region_scores))
        one_region = region_scores.max() - LONE_REGION_DISCOUNT

        region = region_scores.argmax()
        view = 0 if view_scores[0] >= REFERENCE_VIEW else view_scores.argmax()  # view 0 is the whole image
        if region_scores[region] - REFERENCE_REGION > VIEW_WEIGHT * (view_scores[view] - REFERENCE_VIEW):
            id_class, box = logits[region].argmax(), image.boxes[region].tolist()
        elif view == 0:
            id_class, box = similarities[0].argmax(), []
        else:
            id_class, box = similarities[view].argmax(), image.tiles[view - 1].tolist()
        pooled = float(max(many_regions, one_region))
        return Evidence(float(view_scores.max()), pooled, self.names[id_class], tuple(box), len(self.names))

    def judge(self, candidate: Candidate) -> dict[str, Any]:
        """A row of the manifest. An image is dropped unless it is seen to be clean."""
        row = {"path": candidate.path, "label": candidate.label, "row": candidate.row, "decision": "drop", "score": 1.0}
        if overlap := self.overlaps.get(candidate.label):
            return row | {"id_class": overlap.id_class, "reason": overlap.reason, "cause": Cause.CLASS}
        try:
            image = candidate.image()
        except UNREADABLE:
            return row | {"reason": "it cannot be read", "cause": Cause.UNREADABLE}
        found = self.weigh(encode_image(image, *self.settings.encoders), candidate.label)
        score = round(found.score, 4)
        if score < self.settings.threshold:
            return row | {"decision": "keep", "score": score, "reason": "no ID object was found"}
        reason = f"{'a region' if found.box else 'the whole image'} looks like {found.id_class}"
        box = {name: round(value, 3) for name, value in zip(BOX, found.box, strict=False)}
        return row | {"score": score, "id_class": found.id_class, "reason": reason, "cause": Cause.IMAGE, **box}


def _defined_prompt(id_class: IdClass) -> str:
    prompt = PROMPT.format(id_class.name)
    return f"{prompt}, {id_class.definition}" if id_class.definition else prompt


def _encode_labels(labels: list[str], siglip: Encoder, owl: Encoder) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    if not labels:
        return {}
    prompts = [PROMPT.format(wordnet.readable(label)) for label in labels]
    whole, region = siglip.encode_texts(prompts), owl.encode_texts(prompts)
    return {label: (whole[at], region[at]) for at, label in enumerate(labels)}


def _discounted(
    image: ImageFeatures,
    view_scores: np.ndarray,
    region_scores: np.ndarray,
    own_view: np.ndarray,
    own_region: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The scores, lowered where the candidate's own name explains a view or a region better than an ID class."""
    own_lead = (image.views @ own_view - view_scores).clip(0)
    own_logits = image.region_logits(own_region[None])[:, 0]
    # One object fills several boxes, so a box is also explained by those that overlap it, in proportion.
    explained = (own_logits + np.log(image.region_overlaps().clip(1e-9))).max(1)
    return view_scores - own_lead, region_scores + special.log_expit(region_scores - explained - OWN_NAME_MARGIN)


def _same_name(vector: np.ndarray, id_vectors: np.ndarray) -> int | None:
    """The place of the ID class whose name reads like this one, if there is one."""
    least = SAME_NAME_UNCENTRED
    if len(id_vectors) >= FEWEST_TO_CENTRE:  # all prompts are much alike, so what they share is taken off
        centre = id_vectors.mean(0)
        vector, id_vectors, least = vector - centre, id_vectors - centre, SAME_NAME
    cosines = id_vectors @ vector / np.linalg.norm(id_vectors, axis=1) / np.linalg.norm(vector)
    return int(cosines.argmax()) if cosines.max() >= least else None
