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
        oracle = f"OracleLDA tells the OOD rows apart (AUROC {self.decodability:.3f} ≥ {self.rule.decodable:g})"
        best, limit = f"{self.best_unsupervised:.3f}", f"{self.rule.detectable:g}"
        if self.fired:
            return f"The fingerprint fires: {oracle}, and no detector does (the best has {best} < {limit})."
        if self.decodable:
            return f"The fingerprint does not fire: {oracle}, but so does a detector ({best} ≥ {limit})."
        return (
            f"The fingerprint does not fire: OracleLDA's AUROC is {self.decodability:.3f}, and it needs "
            f"{self.rule.decodable:g}. The best detector's is {best}."
        )
