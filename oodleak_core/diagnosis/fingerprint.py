"""The paper's rule: a class that is decodable but not detectable looks leaked.

V. B. Balachandran, "Decodable but Not Detectable", arXiv:2607.19393, 2026.
"""

from dataclasses import dataclass

from oodleak_core.support.errors import InputError


@dataclass(frozen=True)
class Rule:
    """The defaults are the paper's thresholds."""

    decodable: float = 0.95
    detectable: float = 0.65

    def __post_init__(self) -> None:
        if not (0 <= self.decodable <= 1 and 0 <= self.detectable <= 1):
            raise InputError("The rule's thresholds are AUROCs, so they must lie between 0 and 1.")


@dataclass(frozen=True)
class Fingerprint:
    decodability: float
    best_unsupervised: float
    rule: Rule = Rule()

    @property
    def decodable(self) -> bool:
        return self.decodability >= self.rule.decodable

    @property
    def fired(self) -> bool:
        return self.decodable and self.best_unsupervised < self.rule.detectable

    @property
    def sentence(self) -> str:
        reader = f"{self.decodability:.3f} {'≥' if self.decodable else '<'} {self.rule.decodable:g}"
        sign = "<" if self.best_unsupervised < self.rule.detectable else "≥"
        detector = f"best unsupervised AUROC {self.best_unsupervised:.3f} {sign} {self.rule.detectable:g}"
        if self.fired:
            reading = "fires: the OOD rows are decodable but not detectable"
        elif self.decodable:
            reading = "is silent: a detector finds the OOD rows"
        else:
            reading = "is silent: the OOD rows are not decodable enough"
        return f"The fingerprint {reading} (decodability {reader}, {detector})."
