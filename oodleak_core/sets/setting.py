"""The three conditions under which a class can be held out of a bundle."""

from dataclasses import dataclass
from typing import Literal, get_args

from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

Condition = Literal["leaked", "fit-excluded", "retrained"]
Features = Literal["head", "frozen", "fine-tuned"]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
FEATURES: tuple[Features, ...] = get_args(Features)


@dataclass(frozen=True)
class Setting:
    """Which split of a bundle to audit. In every condition the held-out classes leave the ID test set.

    `share` is how much of those classes the leaked condition leaves in the fit set. `features` is
    what the detectors score: a trained head's hidden layer, the backbone's frozen output, or that of
    a fine-tuned backbone that the bundle holds.
    """

    held_out: tuple[str, ...]
    condition: Condition = "leaked"
    share: float = 1.0
    features: Features = "head"

    def __post_init__(self) -> None:
        names = [self.held_out] if isinstance(self.held_out, str | int) else self.held_out
        object.__setattr__(self, "held_out", tuple(map(str, names)))
        if self.condition not in CONDITIONS or self.features not in FEATURES:
            raise InputError(f"The conditions are {listing(CONDITIONS)}, and the features are {listing(FEATURES)}.")
        if not 0 <= self.share <= 1:
            raise InputError(f"The share that leaks must lie between 0 and 1, not {self.share}.")

    @property
    def share_in_fit(self) -> float:
        return self.share if self.condition == "leaked" else 0.0

    @property
    def untrained(self) -> tuple[str, ...]:
        """The classes that the head or the backbone does not train on."""
        return self.held_out if self.condition == "retrained" and self.features != "frozen" else ()

    @property
    def arguments(self) -> tuple[str, ...]:
        """The options that choose this setting on the command line."""
        share = ("--share", f"{self.share:g}") if self.condition == "leaked" and self.share != 1 else ()
        held_out = (word for name in self.held_out for word in ("--hold-out", name))
        return (*held_out, "--condition", self.condition, *share, "--features", self.features)

    def describe(self, model: str, in_fit: int, in_train: int) -> str:
        """Say what was trained, and how many of the held-out classes' train rows the fit set holds."""
        names = listing(self.held_out, 5)
        if not in_train:
            return f"The train part has no row of {names}, so neither the fit set nor anything trained on it saw one."
        amount = "none" if not in_fit else "all" if in_fit == in_train else f"{in_fit:,} of the {in_train:,} train rows"
        sentences = [self._what_is_scored(model, names), f"The fit set holds {amount} of {names}."]
        if self.features == "frozen" and self.condition != "leaked":
            sentences.append("Fit-excluded and leave-class-out are the same computation here.")
        elif self.condition == "fit-excluded":
            sentences.append("This is not leave-class-out.")
        elif self.condition == "retrained":
            sentences.append("The backbone's pretraining may still have covered it.")
        return " ".join(sentences)

    def _what_is_scored(self, model: str, names: str) -> str:
        if self.features == "frozen":
            return f"Nothing was trained: detectors score the frozen features of {model}."
        if self.features == "fine-tuned":
            tuned = f"without {names}" if self.untrained else f"on every class, {names} too"
            return f"Detectors score the features of {model}, fine-tuned {tuned}."
        trained = f"retrained without {names}" if self.untrained else f"trained on every class, {names} too"
        return f"Detectors score the hidden layer of a small head, {trained}; {model} stayed frozen."
