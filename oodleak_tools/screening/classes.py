"""The ID classes, and which candidate classes overlap them by name."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from oodleak_core.readers.class_lists import read_class_list
from oodleak_core.sets.labels import class_key
from oodleak_core.support.errors import InputError
from oodleak_tools import wordnet

MOST_CLASSES = 25_000  # ImageNet-21K has fewer
CANDIDATE_SENSES = 2  # doubt means drop, so a name is tried in more than one sense


@dataclass(frozen=True)
class IdClass:
    name: str
    definition: str
    synsets: tuple[int, ...]


@cache
def imagenet_classes() -> list[IdClass]:
    from timm.data import ImageNetInfo

    info = ImageNetInfo()
    parts = ((label, info.label_name_to_description(label, True).partition(": ")[2]) for label in info.label_names())
    return [IdClass(wordnet.readable(label), gloss, (int(label[1:]),)) for label, gloss in parts]


def read_classes(file: Path) -> list[IdClass]:
    """One class a line: a name or a WordNet id, and optionally a colon and its definition."""
    lines = read_class_list(file)
    if len(lines) > MOST_CLASSES:
        raise InputError(f"{file.name} has {len(lines):,} classes, and the limit is {MOST_CLASSES:,}.")
    # A spreadsheet's copy has a header, and a tab, a comma or a semicolon where the colon should be.
    cells = [[cell.strip(' "') for cell in re.split(r"[:\t,;]", line, maxsplit=1)] for line in lines]
    cells = cells[class_key(cells[0][0]) in ("class", "classes", "label", "name", "class name") :]
    if not (named := [(name, "".join(rest).strip(",;")) for name, *rest in cells if name]) or named[0][0].isdecimal():
        raise InputError(f"Each line of {file.name} must begin with a class's name or its WordNet id.")
    return [IdClass(wordnet.readable(name), gloss, tuple(wordnet.meanings(name, 1))) for name, gloss in named]


def wordnet_overlap(label: str, classes: list[IdClass]) -> tuple[str, str] | None:
    """The ID class that a candidate class overlaps, and why."""
    name = wordnet.readable(label)
    if not wordnet.synset_of(label) and (same := [each for each in classes if class_key(each.name) == class_key(name)]):
        return same[0].name, f"its class, {name}, is an ID class"
    known = {synset: each.name for each in classes for synset in each.synsets}
    synonyms = [sense for sense in wordnet.senses(label) if sense in known]  # in however rare a sense
    found = wordnet.overlap(synonyms or wordnet.meanings(label, CANDIDATE_SENSES), known)
    return found and (found[0], f"its class, {name}, {found[1]} {found[0]} in WordNet")
