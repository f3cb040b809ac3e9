"""One set of a split: its features, and whatever else is known of each row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.sets.arrays import as_array, check_features, take_rows
from oodleak_core.sets.labels import UNLABELLED, as_texts, as_words
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

WORD_FIELDS = ("labels", "ids", "groups", "sets", "source_files")  # a string a row; an empty one where it is unknown
ROW_FIELDS = ("features", "logits", "is_ood", "pixel_hashes", "source_rows", *WORD_FIELDS)
# Parts of one set may lack these. They must all have, or all lack, the others.
BLANKS: dict[str, Any] = {"is_ood": False, "source_rows": -1, **dict.fromkeys(WORD_FIELDS, UNLABELLED)}
ALL_LOGITS_OR_NONE = "Give one model's logits for every test set, or leave them all out, as --ignore logits does."
FLAG_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "ood", "out"), True),
    **dict.fromkeys(("0", "false", "no", "id", "in", UNLABELLED), False),
}


@dataclass(frozen=True)
class OwnDetector:
    """A detector of the user's own. A confidence is higher for ID rows, as in OpenOOD, and a score for OOD rows."""

    name: str = ""
    is_confidence: bool = False

    @property
    def title(self) -> str:
        return f"your −{self.name or 'conf'}" if self.is_confidence else f"your {self.name or 'score'}"

    @property
    def key(self) -> str:
        """What follows the set's name in an .npz."""
        kind = "conf" if self.is_confidence else "scores"
        return f"{kind}_{self.name}" if self.name else kind


@dataclass(frozen=True, eq=False)
class RowSet:
    """Every array has one entry a row. Readers fill it with what they find, and `make_split` checks it."""

    features: np.ndarray
    labels: np.ndarray | None = None
    ids: np.ndarray | None = None
    logits: np.ndarray | None = None
    groups: np.ndarray | None = None  # the patient, video or author that each row comes from
    is_ood: np.ndarray | None = None  # a mask of the rows that the user's own data marks as OOD, in a set that is not
    pixel_hashes: np.ndarray | None = None  # bytes of a perceptual hash, from `oodleak embed`
    sets: np.ndarray | None = None  # which named OOD set each row is in
    source_files: np.ndarray | None = None  # the user's file that each row came from
    source_rows: np.ndarray | None = None  # and its place there, from 0
    scores: Mapping[OwnDetector, np.ndarray] = field(default_factory=dict)
    as_given: Mapping[str, np.ndarray] = field(default_factory=dict)  # the user's own arrays, for repair to write
    source: str = ""  # what messages call it

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def classes(self) -> dict[str, np.ndarray]:
        """The rows of each class. Empty when the set has no labels."""
        if self.labels is None:
            return {}
        found = pd.Series(self.labels).groupby(self.labels).indices
        return {str(label): np.asarray(rows) for label, rows in found.items() if label != UNLABELLED}

    @property
    def fields(self) -> dict[str, Any]:
        """Those of ROW_FIELDS that it has."""
        return {name: values for name in ROW_FIELDS if (values := getattr(self, name)) is not None}

    def take(self, rows: np.ndarray) -> "RowSet":
        taken: dict[str, Any] = {name: take_rows(values, rows) for name, values in self.fields.items()}
        scores = {detector: values[rows] for detector, values in self.scores.items()}
        as_given = {name: take_rows(values, rows) for name, values in self.as_given.items()}
        return replace(self, **taken, scores=scores, as_given=as_given)

    def describe(self, rows: np.ndarray) -> pd.DataFrame:
        """What lets the user find these rows: `row` in this set, and `file`, `file_row`, `id` and `label` if known."""
        known = {"file": self.source_files, "file_row": self.source_rows, "id": self.ids, "label": self.labels}
        columns = {name: values[rows] for name, values in known.items() if values is not None}
        return pd.DataFrame({"row": rows, **columns})

    def without_features(self) -> "RowSet":
        """What names its rows, which is cheap to keep."""
        return replace(
            self, features=np.empty((len(self), 0), np.float32), logits=None, pixel_hashes=None, scores={}, as_given={}
        )


def checked(given: RowSet, features: np.ndarray) -> RowSet:
    """Check what goes with the `features`, which are checked already, and make its labels and ids strings."""
    fields: dict[str, Any] = {"features": features}
    for name in WORD_FIELDS:
        if name in given.fields:
            words = _words(given, name)
            fields[name] = words if (words != UNLABELLED).any() else None
    if given.logits is not None:
        (logits,) = check_features({f"the logits of {given.source}": given.logits}, rescale=False, fewest=1).values()
        fields["logits"] = _one_a_row(given, "rows of logits", logits)
    if given.is_ood is not None:
        fields["is_ood"] = _one_a_row(given, "is_ood marks", as_flags(f"is_ood of {given.source}", given.is_ood))
    for name, dtype, ndim in (("source_rows", np.int64, 1), ("pixel_hashes", np.uint8, 2)):
        if name in given.fields:
            values = as_array(given.fields[name])
            if values.dtype.kind not in "iu" or values.ndim != ndim:
                raise InputError(f"The {name} of {given.source} must be whole numbers in {ndim} dimensions.")
            fields[name] = _one_a_row(given, name, values.astype(dtype, copy=False))
    scores = {detector: _scores(given, detector) for detector in given.scores}
    changed = {name: as_array(values) for name, values in given.fields.items() if fields[name] is not values}
    storable = {
        name: values
        for name, values in changed.items()
        if values.shape[:1] == (len(features),) and values.dtype != object
    }
    return replace(given, **fields, scores=scores, as_given={**storable, **given.as_given})


def stack(parts: Sequence[RowSet]) -> RowSet:
    """Join shards or named OOD sets. Labels and ids are blank for a part that has none."""
    if len(parts) == 1:
        return parts[0]
    # Each part is checked on its own, so that a message names its file and its own row.
    if len({part.source for part in parts}) < len(parts):
        parts = [replace(part, source=f"{part.source} (part {number})") for number, part in enumerate(parts, 1)]
    features = {part.source: part.features for part in parts}
    has_only_scores = all(getattr(values, "shape", ())[1:] == (0,) for values in features.values())
    if not has_only_scores:
        features = check_features(features, rescale=False, fewest=1)
    parts = [checked(part, features[part.source]) for part in parts]
    fields: dict[str, Any] = {"features": np.concatenate([part.features for part in parts])}
    for name, blank in BLANKS.items():
        if any(name in part.fields for part in parts):
            fields[name] = np.concatenate([part.fields.get(name, np.full(len(part), blank)) for part in parts])
    for name in ("logits", "pixel_hashes"):
        if any(name in part.fields for part in parts):
            fields[name] = _from_all(name, {part.source: part.fields.get(name) for part in parts})
    scores = {
        detector: _from_all(detector.key, {part.source: part.scores.get(detector) for part in parts})
        for detector in dict.fromkeys(detector for part in parts for detector in part.scores)
    }
    as_given = {
        name: np.concatenate([part.as_given[name] for part in parts])
        for name in parts[0].as_given
        if name not in ROW_FIELDS and all(name in part.as_given for part in parts)
    }
    return RowSet(**fields, scores=scores, as_given=as_given, source=listing((part.source for part in parts), 4))


def as_flags(name: str, values: Any) -> np.ndarray:
    """A mask from 1 and 0, true and false, yes and no, or OOD and ID."""
    codes, words = pd.factorize(as_words(name, values))
    if unclear := [word for word in words if word.casefold() not in FLAG_WORDS]:
        raise InputError(f"{name} must hold 1 or 0, true or false, or yes or no. It has: {listing(unclear, 4)}.")
    return np.array([FLAG_WORDS[word.casefold()] for word in words], bool)[codes]


def _from_all(name: str, by_source: Mapping[str, np.ndarray | None]) -> np.ndarray:
    arrays = [values for values in by_source.values() if values is not None]
    remedy = ALL_LOGITS_OR_NONE if name == "logits" else "Give them for all or none."
    if missing := [source for source, values in by_source.items() if values is None]:
        raise InputError(f"{missing[0]} has no {name}, and the other parts of its set do. {remedy}")
    if len({values.shape[1:] for values in arrays}) > 1:
        widths = ", ".join(f"{source} has {values.shape[1]}" for source, values in zip(by_source, arrays, strict=True))
        raise InputError(f"The {name} must come from one model, but their numbers differ: {widths}. {remedy}")
    return np.concatenate(arrays)


def _words(given: RowSet, name: str) -> np.ndarray:
    values = given.fields[name]
    if name == "ids":
        return _one_a_row(given, name, as_texts(values))
    if name == "source_files":  # a few names, which all the rows share
        codes, files = pd.factorize(as_array(values).ravel(), use_na_sentinel=False)
        return _one_a_row(given, name, as_texts(files)[codes])
    return _one_a_row(given, name, as_words(f"The {name} of {given.source}", values))


def _scores(given: RowSet, detector: OwnDetector) -> np.ndarray:
    scores = as_array(given.scores[detector]).ravel()
    if len(scores) != len(given) or scores.dtype.kind not in "fiub" or not np.isfinite(scores).all():
        raise InputError(f"{detector.key} of {given.source} must hold one finite score for each of {len(given)} rows.")
    return scores


def _one_a_row(given: RowSet, name: str, values: np.ndarray) -> np.ndarray:
    if len(values) != len(given):
        raise InputError(f"{given.source} has {len(values)} {name} for {len(given)} rows.")
    return values
