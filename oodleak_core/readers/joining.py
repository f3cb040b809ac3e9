"""Join sets whose roles are known into the arrays of one split, named as docs/formats.md names them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oodleak_core.readers import naming
from oodleak_core.readers.named_arrays import SHARED, Piece
from oodleak_core.readers.roles import IGNORED, Found, Roles, labelled_ood
from oodleak_core.sets.arrays import as_array, check_features
from oodleak_core.sets.labels import as_words
from oodleak_core.sets.split import SET_NAMES
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

TESTS = ("id_test", "ood_test")
SCORE_FIELDS = ("scores", "conf")


@dataclass(eq=False)
class Joined:
    parts: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)  # where each part came from
    notes: list[str] = field(default_factory=list)  # what was left out, or read in a special way


def join(sets: list[Found], loose: list[Piece], roles: Roles) -> Joined:
    joined, unused = Joined(), [found.features for found in sets if roles[found.name] == IGNORED]
    unused += [piece for found in sets if roles[found.name] == IGNORED for piece in found.beside]
    used = [Found(f.words, f.features, list(f.beside)) for f in sets if roles[f.name] in SET_NAMES]
    for piece in loose:
        if piece.field in SHARED.values():
            joined.parts[piece.field] = piece.values
        elif owner := _place(piece, loose, used, roles):
            owner.beside.append(piece)
        else:
            unused.append(piece)
    heads = [found.features for found in used]
    aligned = in_one_order({p.origin: (p.values, p.columns, p.unused) for p in heads if p.columns})
    detectors = _detectors([found for found in used if roles[found.name] in TESTS], joined.notes)

    for role in SET_NAMES:
        if not (members := [found for found in used if roles[found.name] == role]):
            continue
        fields = [_fields(found) | detectors.get(found, {}) for found in members]
        origins = [found.features.origin for found in members]
        arrays = [aligned.get(found.features.origin, found.features.values) for found in members]
        joined.origins[role] = listing(origins)
        if len(members) > 1:  # checked one by one, so that a message names the file and its own row
            checked = check_features(dict(zip(origins, arrays, strict=True)), rescale=False, fewest=1)
            arrays = [np.concatenate(list(checked.values()))]
        joined.parts[role] = arrays[0]
        for name in dict.fromkeys(name for each in fields for name in each):
            if (values := _stacked(name, members, [each.get(name) for each in fields])) is not None:
                joined.parts[f"{role}_{name}"] = values
        if role == "ood_test" and len(members) > 1:
            joined.parts["ood_test_sets"] = _set_names(members, fields)
        for found, each in zip(members, fields, strict=True):
            spare = [piece for piece in found.beside if piece not in each.values()]
            for piece in spare:
                if role == "fit" and piece.values.shape[:1] == arrays[0].shape[:1]:  # repair must cut these too
                    joined.parts.setdefault("fit_" + piece.key.removeprefix("fit_"), piece.values)
                else:
                    unused.append(piece)

    for piece in unused:
        if piece.key and piece.rows is None and piece.key.split("_")[0] not in ("label", "conf", "pred"):
            joined.parts.setdefault(piece.key if _is_spare(piece.key) else f"unused_{piece.key}", piece.values)
    if names := dict.fromkeys(piece.origin for piece in unused if piece.values.size and piece.field != "other"):
        joined.notes.append(f"Not used: {listing(names)}.")
    if names := dict.fromkeys(
        name for found in used for name in found.features.unused if not name.startswith("unnamed")
    ):
        joined.notes.append(f"Columns that are not features: {listing(names)}.")
    return joined


def _is_spare(key: str) -> bool:
    """Whether the audit would pass over a part of this name."""
    rest = next((key.removeprefix(role) for role in SET_NAMES if key.startswith(role)), "other")
    return bool(rest) and rest.split("_")[1:2] not in (["labels"], ["ids"], ["sets"], ["scores"], ["conf"])


def _place(piece: Piece, loose: list[Piece], used: list[Found], roles: Roles) -> Found | None:
    """Find a piece's set by its role and its length, where its name has not done it."""
    role = naming.role_of(piece.inner) or naming.role_of(piece.outer)
    siblings = [other for other in loose if (other.file, other.inner) == (piece.file, piece.inner)]
    alone = all(found.features.file != piece.file for found in used)
    if alone and (is_ood := labelled_ood(siblings)).size:
        role = "ood_test" if is_ood.all() else role or "id_test"
    if piece.field == "other" or not (role or alone):
        return None
    fitting = [
        found
        for found in used
        if roles[found.name] in ([role] if role else TESTS)
        and found.features.values.shape[:1] == piece.values.shape[:1]
    ]
    if len(fitting) != 1 and alone and piece.field in SCORE_FIELDS:
        sets = listing(f"{found.name} ({len(found.features.values):,} rows)" for found in used)
        raise InputError(
            f"The {len(piece.values):,} scores of {piece.origin} do not point to one set. "
            f"Name the file after its set: {sets}."
        )
    return fitting[0] if len(fitting) == 1 else None


def in_one_order(tables: dict[str, tuple[np.ndarray, tuple[str, ...], tuple[str, ...]]]) -> dict[str, np.ndarray]:
    """Put tables' features in one column order, less the columns that any of them rules out.

    Each table is its features, their column names, and the names of the columns that it did not use.
    """
    ruled_out = {name for _, _, unused in tables.values() for name in unused}
    aligned: dict[str, np.ndarray] = {}
    for origin, (values, columns, _) in tables.items():
        places = {name: at for at, name in enumerate(columns) if name not in ruled_out}
        if not aligned:
            first, order = origin, list(places)
        if len(columns) == values.shape[1] and list(columns) != order:
            if set(places) == set(order):
                values = values[:, [places[name] for name in order]]
            elif len(places) == len(order) and set(places) & set(order) and not "".join(order).isdecimal():
                differing = listing(sorted(set(places) ^ set(order)))
                raise InputError(f"{first} and {origin} differ in their feature columns: {differing}.")
        aligned[origin] = values
    return aligned


def _fields(found: Found) -> dict[str, Piece]:
    """The set's labels, ids, logits and set names: of each, the piece with the plainest name."""
    chosen = {}
    count = len(found.features.values)
    for name in ("labels", "ids", "logits", "sets"):
        pieces = sorted((p for p in found.beside if p.field == name), key=lambda p: len(naming.words_of(p.key)))
        pieces.sort(key=lambda piece: piece.file != found.features.file)
        fitting = [piece for piece in pieces if len(piece.values) == count]
        if name == "labels" and pieces and not fitting and "class" not in pieces[0].key:
            raise InputError(f"{pieces[0].origin} has {len(pieces[0].values)} labels for {count} rows.")
        if fitting:
            chosen[name] = fitting[0]
        for other in fitting[1:] if name in ("labels", "ids") else ():
            scored = any(p.file == other.file != fitting[0].file and p.field in SCORE_FIELDS for p in found.beside)
            ours, theirs = (as_words(piece.origin, piece.values) for piece in (fitting[0], other))
            if scored and (ours != theirs).any() and (np.sort(ours) == np.sort(theirs)).all():
                raise InputError(
                    f"{other.file} and {fitting[0].file} list their rows in different orders: their {name} first "
                    f"differ at row {(ours != theirs).argmax()} (counting from 0). Save both in one order."
                )
    return chosen


def _detectors(tests: list[Found], notes: list[str]) -> dict[Found, dict[str, Piece]]:
    """By test set, the scores of each detector that has scored all of them."""
    scored = {found: [piece for piece in found.beside if piece.field in SCORE_FIELDS] for found in tests}

    def own_words(piece: Piece, found: Found) -> list[str]:
        words = piece.inner if piece.file == found.features.file else (*piece.outer, *piece.inner)
        return [word for word in words if word not in found.words and word not in naming.ROLE_WORDS]

    common = None
    if {len(pieces) for pieces in scored.values()} == {1}:
        common = set.intersection(*(set(own_words(pieces[0], found)) for found, pieces in scored.items()))
    by_name: dict[str, dict[Found, Piece]] = defaultdict(dict)
    for found, pieces in scored.items():
        for piece in pieces:
            words = [word for word in own_words(piece, found) if common is None or word in common]
            by_name["_".join([piece.field, *words])][found] = piece
    detectors: dict[Found, dict[str, Piece]] = defaultdict(dict)
    for name, pieces_of in by_name.items():
        if missing := [found.name for found in tests if found not in pieces_of]:
            notes.append(f"The scores called {name} are not drawn: there are none for {listing(missing)}.")
            continue
        for found, piece in pieces_of.items():
            _check_scores(piece, len(found.features.values))
            detectors[found][name] = piece
        if name.startswith("conf"):
            notes.append(f"{name} is a confidence, higher for ID rows as in OpenOOD, so its negative is the score.")
    return detectors


def _check_scores(piece: Piece, count: int) -> None:
    if piece.values.shape != (count,) or piece.values.dtype.kind not in "fiub":
        raise InputError(f"{piece.origin} must hold one score for each of {count:,} rows, not {piece.values.shape}.")
    if not (finite := np.isfinite(piece.values)).all():
        row = f"{finite.argmin()} (counting from 0)" if piece.rows is None else piece.rows[finite.argmin()]
        raise InputError(f"{piece.origin} has a missing or infinite score at row {row}.")


def _stacked(name: str, members: list[Found], pieces: list[Piece | None]) -> np.ndarray | None:
    if len(pieces) == 1 and pieces[0]:
        return pieces[0].values
    if name in ("labels", "ids"):
        blanks = [np.full(len(found.features.values), "") for found in members]
        return np.concatenate([as_words(p.origin, p.values) if p else b for p, b in zip(pieces, blanks, strict=True)])
    arrays = [as_array(piece.values) for piece in pieces if piece]
    whole = len(arrays) == len(pieces) and len({array.shape[1:] for array in arrays}) == 1
    return np.concatenate(arrays) if whole else None


def _set_names(members: list[Found], fields: list[dict[str, Piece]]) -> np.ndarray:
    names = [naming.ood_name(found.words) for found in members]
    if len(set(names)) < len({naming.whole_of(found.words) for found in members}):
        names = [found.name for found in members]
    return np.concatenate(
        [
            each["sets"].values.astype(str) if "sets" in each else np.full(len(found.features.values), name)
            for found, each, name in zip(members, fields, names, strict=True)
        ]
    )
