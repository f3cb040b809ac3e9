"""Group pieces into sets, and say which set is which. Where the names do not settle it, nothing is guessed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from oodleak_core.readers.named_arrays import SHARED, Piece
from oodleak_core.readers.naming import Words, role_of, set_words, whole_of, words_of
from oodleak_core.sets.split import REQUIRED, SET_NAMES
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

IGNORED = "ignored"
OPTIONS = {
    "fit": "--fit",
    "id_test": "--id-test",
    "ood_test": "--ood",
    "id_val": "--id-val",
    "ood_val": "--ood-val",
    IGNORED: "--ignore",
}
ROLE_NAMES = dict(zip(OPTIONS, (*SET_NAMES.values(), "not used"), strict=True))
ONE_OF_A_KIND = ("fit", "id_test", "id_val")
Roles = dict[str, str | None]  # by set name: a key of OPTIONS, or None where the user must say


@dataclass(frozen=True, eq=False)
class Found:
    """One set's features, and the labels, ids, logits and scores that go with them."""

    words: Words
    features: Piece
    beside: list[Piece] = field(default_factory=list)

    @property
    def name(self) -> str:
        return "_".join(self.words)

    @property
    def described(self) -> str:
        rows = self.features.rows
        return self.features.origin + ("" if rows is None else f" (first at row {rows[0]})")


def group(pieces: list[Piece]) -> tuple[list[Found], list[Piece]]:
    """The sets, and the pieces whose names point to none of them."""
    kind = "features" if any(piece.field == "features" for piece in pieces) else "logits"
    heads = [piece for piece in pieces if piece.field == kind]
    repeated = Counter(piece.inner for piece in heads)
    several_files = len({piece.file for piece in heads}) > 1
    sets: list[Found] = []
    for piece in heads:
        from_file = several_files and (repeated[piece.inner] > 1 or (role_of(piece.outer) and not role_of(piece.inner)))
        words = (*piece.outer, *piece.inner) if from_file or not piece.inner else piece.inner
        if not words or any(found.words == words for found in sets):
            words = words_of(f"{piece.file} {piece.key}" if several_files or not piece.key else piece.key)
        sets.append(Found(words, piece))
    loose: list[Piece] = []
    for piece in pieces:
        if piece.field != kind:
            owner = None if piece.field in SHARED.values() else _owner(piece, sets)
            (owner.beside if owner else loose).append(piece)
    return _without_ood_rows(sets), loose


def _owner(piece: Piece, sets: list[Found]) -> Found | None:
    """The set that the piece's name spells most fully: in its own file if there is one, or else anywhere."""
    near = [(found.features.inner, found) for found in sets if found.features.file == piece.file]
    words = piece.inner if near else (*piece.outer, *piece.inner)
    role = role_of(piece.inner) or (None if near else role_of(words))
    fitting = [
        (len(name), -len(found.features.key), found)
        for name, found in near or [(found.words, found) for found in sets]
        if set(name) <= set(words) and (not name or role is None or role_of(name) in (role, None))
    ]
    return max(fitting, key=lambda entry: entry[:2])[2] if fitting else None


def _without_ood_rows(sets: list[Found]) -> list[Found]:
    """With no OOD set in sight, a test set's rows that are labelled −1 are the OOD set."""
    if any(guess(found) == "ood_test" for found in sets):
        return sets
    parted = []
    for found in sets:
        is_ood = labelled_ood(found.beside)
        if role_of(found.words) != "id_test" or not is_ood.any() or len(is_ood) != len(found.features.values):
            parted.append(found)
            continue
        for words, keep in ((found.words, ~is_ood), (("ood",), is_ood)):
            pieces = [piece for piece in (found.features, *found.beside) if piece.values.shape[:1] == keep.shape]
            features, *beside = (replace(piece, values=piece.values[keep], rows=None) for piece in pieces)
            parted.append(Found(words, features, beside))
    return parted


def labelled_ood(pieces: list[Piece]) -> np.ndarray:
    """Which rows have OpenOOD's label for OOD. Empty if there are no labels."""
    labels = next((piece.values for piece in pieces if piece.field == "labels"), np.empty(0))
    return labels == -1 if labels.dtype.kind in "fi" else labels.astype(str) == "-1"


def guess(found: Found) -> str | None:
    role, is_ood = role_of(found.words), labelled_ood(found.beside)
    if role != "fit" and is_ood.size and is_ood.all():
        return "ood_val" if role in ("id_val", "ood_val") else "ood_test"
    return role


def assign_roles(sets: list[Found], chosen: Mapping[str, str]) -> Roles:
    """Each set's role. `chosen` holds the user's word, by set name or file name."""
    given = {_named(name, sets).name: role for name, role in chosen.items()}
    roles: Roles = {found.name: guess(found) for found in sets} | given
    # In a file of arrays, the project's own names are exact, and whatever else it holds is kept aside.
    exact = {found.features.key: found for found in sets if found.features.key in SET_NAMES}
    settled = {key: key for key, found in exact.items() if found.name not in given} | given
    complete = all(role in settled.values() for role in REQUIRED)
    for found in sets:
        role = roles[found.name]
        if found.name in settled:
            continue
        taken = role in ONE_OF_A_KIND and role in settled.values()
        beside_exact = complete and found.features.file in {each.features.file for each in exact.values()}
        if beside_exact and role:  # unless it is plainly one more set, and not another form of theirs
            width = exact.get("fit", found).features.values.shape[1:]
            beside_exact = found.features.key.startswith(tuple(SET_NAMES)) or found.features.values.shape[1:] != width
        if taken or beside_exact or (role is None and complete and given):
            roles[found.name] = IGNORED

    open_sets = [found for found in sets if roles[found.name] is None]
    if "id_test" not in roles.values():
        if (
            len(open_sets) == 1
            and all(labelled_ood(found.beside).size for found in sets if roles[found.name] in (None, "ood_test"))
            and any(labelled_ood(found.beside).any() for found in sets)
        ):
            roles[open_sets[0].name] = "id_test"  # OpenOOD names it after the data set
        elif not open_sets:  # as for ImageNet, whose validation set is its test set
            roles |= {name: "id_test" for name, role in roles.items() if role == "id_val" and name not in given}
    # Several sets join as one only if they are its shards, or the user says so.
    wholes = {(roles[found.name], None if found.name in given else whole_of(found.words)) for found in sets}
    counts = Counter(role for role, _ in wholes)
    return {name: None if role in ONE_OF_A_KIND and counts[role] > 1 else role for name, role in roles.items()}


def _named(name: str, sets: list[Found]) -> Found:
    tests = (
        lambda found: found.name == name,
        lambda found: found.words in (words_of(name), set_words(words_of(name))) or found.features.key == name,
        lambda found: Path(name).parts[-len(parts := Path(found.features.file).parts) :] == parts,
    )
    for test in tests:
        if len(matches := [found for found in sets if test(found)]) == 1:
            return matches[0]
    raise InputError(
        f"'{name}' does not name one of the sets. They are: {listing((found.name for found in sets), 30)}."
    )


def question(sets: list[Found], roles: Roles) -> str | None:
    """What the user must say before an audit can run, in the command line's terms."""
    if open_sets := [found for found in sets if roles[found.name] is None]:
        name = open_sets[0].name
        options = ", ".join(f"{OPTIONS[role]} {name}" for role in REQUIRED)
        return (
            f"The names do not say what part {listing((found.described for found in open_sets), 6)} "
            f"{'plays' if len(open_sets) == 1 else 'play'}. Say it with {options} or --ignore {name}"
            f"{'' if len(open_sets) == 1 else ', and so on'}."
        )
    if missing := [role for role in REQUIRED if role not in roles.values()]:
        return (
            f"There is no {' and no '.join(SET_NAMES[role] for role in missing)} set among "
            f"{listing(found.described for found in sets)}. "
            f"Add it, or name it with {' and '.join(OPTIONS[role] + ' NAME' for role in missing)}."
        )
    return None
