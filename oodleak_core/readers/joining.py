"""Join the sets whose roles are known into those of one split."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oodleak_core.readers import naming
from oodleak_core.readers.named_arrays import SHARED, Piece
from oodleak_core.readers.roles import IGNORED, Found, Roles, labelled_ood
from oodleak_core.sets.labels import as_words
from oodleak_core.sets.row_set import ROW_FIELDS, OwnDetector, RowSet, stack
from oodleak_core.sets.split import SET_NAMES, TESTS, Role
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing

SCORE_FIELDS = ("scores", "conf")


@dataclass(eq=False)
class Joined:
    sets: dict[Role, RowSet] = field(default_factory=dict)
    shared: dict[str, Any] = field(default_factory=dict)  # what belongs to the model, by the values of SHARED
    unused: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what was left out, or read in a special way


def join(sets: list[Found], loose: list[Piece], roles: Roles) -> Joined:
    joined, unused = Joined(), [found.features for found in sets if roles[found.name] == IGNORED]
    unused += [piece for found in sets if roles[found.name] == IGNORED for piece in found.beside]
    used = [Found(f.words, f.features, list(f.beside)) for f in sets if roles[f.name] in SET_NAMES]
    for piece in loose:
        if piece.field in SHARED.values():
            joined.shared[piece.field] = piece.values
        elif owner := _place(piece, loose, used, roles):
            owner.beside.append(piece)
        else:
            unused.append(piece)
    heads = [found.features for found in used]
    aligned = in_one_order({p.origin: (p.values, p.columns, p.unused) for p in heads if p.columns})
    detectors = _detectors([found for found in used if roles[found.name] in TESTS], joined.notes)

    for role in SET_NAMES:
        members = [found for found in used if roles[found.name] == role]
        parts = []
        for found, set_name in zip(members, _set_names(members), strict=True):
            pieces, scores = _fields(found), detectors.get(found, {})
            features = aligned.get(found.features.origin, found.features.values)
            fields: dict[str, Any] = {name: piece.values for name, piece in pieces.items()}
            if role == "ood_test" and len(members) > 1:
                fields.setdefault("sets", np.full(len(features), set_name))
            others = {}
            for piece in found.beside:
                if piece in (*pieces.values(), *scores.values()):
                    continue
                if role == "fit" and piece.values.shape[:1] == features.shape[:1]:  # repair must cut these too
                    others[piece.key.removeprefix("fit_")] = piece.values
                else:
                    unused.append(piece)
            fields["scores"] = {detector: piece.values for detector, piece in scores.items()}
            others = {name: values for name, values in others.items() if name not in ROW_FIELDS}
            parts.append(RowSet(features, **fields, as_given=others, source=found.features.origin))
        if parts:
            joined.sets[role] = stack(parts)

    for piece in unused:
        fit = joined.sets.get("fit")
        if fit and piece.key.startswith("fit_") and _is_spare(piece.key) and piece.values.shape[:1] == (len(fit),):
            joined.sets["fit"] = replace(fit, as_given={**fit.as_given, piece.key.removeprefix("fit_"): piece.values})
        elif piece.key and piece.rows is None and piece.key.split("_")[0] not in ("label", "conf", "pred"):
            joined.unused.setdefault(piece.key if _is_spare(piece.key) else f"unused_{piece.key}", piece.values)
    if names := dict.fromkeys(piece.origin for piece in unused if piece.values.size and piece.field != "other"):
        joined.notes.append(f"Not used: {listing(names)}.")
    if names := dict.fromkeys(
        name for found in used for name in found.features.unused if not name.startswith("unnamed")
    ):
        joined.notes.append(f"Columns that are not features: {listing(names)}.")
    return joined


def _set_names(members: list[Found]) -> list[str]:
    names = [naming.ood_name(found.words) for found in members]
    if len(set(names)) < len({naming.whole_of(found.words) for found in members}):
        return [found.name for found in members]
    return names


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


def _detectors(tests: list[Found], notes: list[str]) -> dict[Found, dict[OwnDetector, Piece]]:
    """By test set, the scores of each detector that has scored all of them."""
    scored = {found: [piece for piece in found.beside if piece.field in SCORE_FIELDS] for found in tests}

    def own_words(piece: Piece, found: Found) -> list[str]:
        words = piece.inner if piece.file == found.features.file else (*piece.outer, *piece.inner)
        return [word for word in words if word not in found.words and word not in naming.ROLE_WORDS]

    common = None
    if {len(pieces) for pieces in scored.values()} == {1}:
        common = set.intersection(*(set(own_words(pieces[0], found)) for found, pieces in scored.items()))
    by_name: dict[OwnDetector, dict[Found, Piece]] = defaultdict(dict)
    for found, pieces in scored.items():
        for piece in pieces:
            words = [word for word in own_words(piece, found) if common is None or word in common]
            by_name[OwnDetector("_".join(words), piece.field == "conf")][found] = piece
    detectors: dict[Found, dict[OwnDetector, Piece]] = defaultdict(dict)
    for name, pieces_of in by_name.items():
        if missing := [found.name for found in tests if found not in pieces_of]:
            notes.append(f"The scores called {name.key} are not drawn: there are none for {listing(missing)}.")
            continue
        for found, piece in pieces_of.items():
            _check_scores(piece, len(found.features.values))
            detectors[found][name] = piece
        if name.is_confidence:
            notes.append(f"{name.key} is a confidence, higher for ID rows as in OpenOOD, so its negative is the score.")
    return detectors


def _check_scores(piece: Piece, count: int) -> None:
    if piece.values.shape != (count,) or piece.values.dtype.kind not in "fiub":
        raise InputError(f"{piece.origin} must hold one score for each of {count:,} rows, not {piece.values.shape}.")
    if not (finite := np.isfinite(piece.values)).all():
        row = f"{finite.argmin()} (counting from 0)" if piece.rows is None else piece.rows[finite.argmin()]
        raise InputError(f"{piece.origin} has a missing or infinite score at row {row}.")
