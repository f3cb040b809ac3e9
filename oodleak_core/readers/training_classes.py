"""Add the classes that the user says a model trained on to a split's or a bundle's own list."""

from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from oodleak_core.readers.class_lists import classes_in, items_of
from oodleak_core.sets.bundle import Bundle
from oodleak_core.sets.labels import class_list, is_number, spelled_as_labels
from oodleak_core.sets.ledger import Entry
from oodleak_core.sets.split import Split
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import counted, listing


def add_to_split(split: Split, given: Any) -> Split:
    if not classes_in(given):
        return split
    names, entry = matched_to_split(split, given)
    model = replace(split.model, trained_on=class_list([*(split.model.trained_on or ()), *names]))
    return replace(split, model=model, origin=replace(split.origin, inputs=(*split.origin.inputs, entry)))


def matched_to_split(split: Split, given: Any) -> tuple[tuple[str, ...], Entry]:
    labels = [label for rows in split.sets.values() for label in rows.classes]
    return _matched(given, split.classes("fit") or split.classes("id_test"), labels)


def add_to_bundle(bundle: Bundle, given: Any) -> Bundle:
    """The bundle's folder stays as it is."""
    if not classes_in(given):
        return bundle
    names, entry = _matched(given, bundle.classes, bundle.classes)
    provenance = bundle.provenance | {
        "trained_on": class_list([*(bundle.provenance.get("trained_on") or ()), *names]),
        "arguments": [*(bundle.provenance.get("arguments") or [bundle.folder.resolve().name]), *as_options(given)],
    }
    inputs = [*bundle.manifest.get("inputs", ()), asdict(entry)]
    return replace(bundle, manifest=bundle.manifest | {"provenance": provenance, "inputs": inputs})


def as_options(given: Any) -> list[str]:
    """What gives the command the same list, with no folder in it."""
    names = [item.name if isinstance(item, Path) else str(item) for item in items_of(given)]
    return [word for name in names for word in ("--trained-on", name)]


def _matched(given: Any, id_classes: Collection[str], labels: Collection[str]) -> tuple[tuple[str, ...], Entry]:
    """A list that has nothing in common with the labels was probably spelled another way, and would clear anything."""
    names = spelled_as_labels(classes_in(given), labels)
    unmatched = sorted(set(names) - set(labels))
    are_comparable = set(map(is_number, names)) & set(map(is_number, id_classes))
    if are_comparable and len(unmatched) == len(names):
        raise InputError(
            f"None of the training classes ({listing(names, 5)}) is a class of the fit set ({listing(id_classes, 5)}). "
            "Spell them as the labels do, one a line, or give no list."
        )
    files = [item.name for item in items_of(given) if isinstance(item, Path)]
    note = counted(len(names), "class") + (f"; no label matches {listing(unmatched, 5)}" if unmatched else "")
    return names, Entry(listing(files) or "the list that you gave", "training classes", note)
