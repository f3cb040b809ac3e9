"""ID rows in an OOD set: the mirror image of a leak. A detector rightly lets them pass, and is marked wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oodleak_core.checks.case import Case
from oodleak_core.checks.finding import Exhibit, Finding, Note
from oodleak_core.checks.registry import check
from oodleak_core.checks.thresholds import FEWEST_TO_CLEAR, ID_EVENNESS, ID_NOTED, ID_SHARE, ID_SHARE_OF_MANY, PRESENT
from oodleak_core.scoring.metrics import share_below
from oodleak_core.sets.arrays import MIN_ROWS
from oodleak_core.sets.split import OOD_ROLES, SET_NAMES, Role

FRINGE, CORE = 0.03, 0.3  # percentiles among ID test rows
RESTYLED = "ID classes that the OOD set shows in another style"


@dataclass(frozen=True)
class IdShare:
    """Estimates of the share of an OOD set that is ID rows."""

    of_any_class: float  # each row is compared with the ID test rows of its nearest class
    of_all_classes: float  # or with all of them. It sees less of a single class, and less of a look-alike
    evenness: float  # ID rows fill their class's core as they do its fringe. A look-alike reaches only the fringe

    @property
    def share(self) -> float:
        return min(1, self.of_all_classes if self.of_all_classes >= self.of_any_class / 2 else self.of_any_class)

    def is_large(self, has_classes: bool) -> bool:
        """With labels on both sides, the class-twins check compares the classes one by one."""
        holds_one_class = self.of_any_class >= ID_SHARE and self.evenness >= ID_EVENNESS
        return self.of_all_classes >= ID_SHARE_OF_MANY or (holds_one_class and not has_classes)


@check(
    "ID rows called OOD",
    "whether the OOD set holds ID examples",
    "no large share of ID examples in the OOD set",
    place=5,
)
def id_in_ood(case: Case) -> Finding:
    roles = [role for role in OOD_ROLES if len(case.independent.get(role, ())) >= FEWEST_TO_CLEAR]
    if not case.has_enough_rows or not roles:
        return Finding("not_checked", "There are too few distinct rows to learn the classes from.")
    if any(case.finding(name).status == "found" for name in ("fit_set", "class_twins")):
        return Finding("not_checked", "While an OOD class is in the fit set, its rows cannot be told from ID rows.")
    large, notes, exhibits = [], [], []
    evidence: dict[str, Any] = {}
    for role in roles:
        found, usable = _id_share(case, role), case.independent[role]
        is_large = found.is_large(has_classes=bool(case.classifier(role).ood.names and case.fit_parts.names))
        evidence[role] = {"share": found.share, "rows": []}
        if not is_large and found.of_all_classes < ID_NOTED:
            continue
        reading = case.classifier(role).read(role)
        rows = case.with_their_groups(
            role, usable[np.argsort(reading.ood_odds[usable])[: round(found.share * len(usable))]]
        )
        names = case.fit_parts.names
        exhibits.append(
            Exhibit("like ID", role, rows, "fit", resembles=np.array(names)[reading.id_part[rows]] if names else None)
        )
        evidence[role]["rows"] = rows.tolist()
        some = f"{len(rows):,} of the {len(case.split.sets[role]):,} {SET_NAMES[role]} rows"
        words = f"About {some} ({found.share:.0%}) look just like ID rows."
        if is_large:
            large.append(words)
        else:
            notes.append(Note(words))
    if not large:
        sentence = "No large share of the OOD rows looks like ID rows."
        gaps = () if case.split.one_dataset else (RESTYLED,)
        return Finding("not_found", sentence, evidence, notes=tuple(notes), blind_spots=gaps, exhibits=tuple(exhibits))
    large.append("They may belong to ID classes. Look at them, and supply class labels or take them out.")
    return Finding("inconclusive", " ".join(large), evidence, notes=tuple(notes), exhibits=tuple(exhibits))


def _id_share(case: Case, role: Role) -> IdShare:
    """An ID row is as likely to stand at any percentile of the ID test rows. An OOD row stands below them."""
    classifier = case.classifier(role)
    known, unknown = (classifier.read(at)[case.independent[at]] for at in ("id_test", role))
    by_nearest, by_mean = np.zeros((2, len(unknown.id_part)))
    for part in np.unique(unknown.id_part):
        rows, peers = unknown.id_part == part, known.id_part == part
        if peers.mean() < PRESENT * len(classifier.fit.rows[part]) / len(case.independent["fit"]):
            continue  # the ID test set lacks this part of the fit set, so it is no ID class
        if peers.sum() < MIN_ROWS:
            peers[:] = True
        by_nearest[rows] = share_below(known.id_margin[peers], unknown.id_margin[rows])
        by_mean[rows] = share_below(known.id_margin_to_mean[peers], unknown.id_margin_to_mean[rows])
    overall = share_below(known.id_margin, unknown.id_margin)
    reached = max(float(np.mean(by_mean > FRINGE)), 1e-3)
    return IdShare(_uniform_share(by_nearest), _uniform_share(overall), _uniform_share(by_mean) / reached)


def _uniform_share(percentiles: np.ndarray) -> float:
    """The share of rows that are spread evenly over the percentiles, judged by those above CORE."""
    return float((percentiles - CORE).clip(0).mean() / ((1 - CORE) ** 2 / 2))
