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
HEADERS = ("class", "classes", "label", "name", "class name")
CANDIDATE_SENSES = 2  # a class is dropped when in doubt, so its name is tried in more than one sense


@dataclass(frozen=True)
class IdClass:
    name: str
    definition: str
    synsets: tuple[int, ...]


@dataclass(frozen=True)
class Overlap:
    """The ID class that a candidate class overlaps, and the reason to give in the manifest."""

    id_class: str
    reason: str


@cache
def imagenet_classes() -> list[IdClass]:
    from timm.data import ImageNetInfo

    info = ImageNetInfo()
    classes = []
    for label in info.label_names():
        _, _, definition = info.label_name_to_description(label, detailed=True).partition(": ")
        classes.append(IdClass(wordnet.readable(label), definition, (int(label.removeprefix("n")),)))
    return classes


def read_classes(file: Path) -> list[IdClass]:
    """One class a line: a name or a WordNet id, and optionally a colon and its definition."""
    lines = read_class_list(file)
    if len(lines) > MOST_CLASSES:
        raise InputError(f"{file.name} has {len(lines):,} classes, and the limit is {MOST_CLASSES:,}.")
    entries = [_name_and_definition(line) for line in lines]
    if class_key(entries[0][0]) in HEADERS:
        entries = entries[1:]
    entries = [(name, definition) for name, definition in entries if name]
    if not entries or entries[0][0].isdecimal():
        raise InputError(f"Each line of {file.name} must begin with a class's name or its WordNet id.")
    return [IdClass(wordnet.readable(name), gloss, tuple(wordnet.meanings(name, 1))) for name, gloss in entries]


def _name_and_definition(line: str) -> tuple[str, str]:
    """A spreadsheet's copy has a tab, a comma or a semicolon where the colon should be."""
    name, *rest = (cell.strip(' "') for cell in re.split(r"[:\t,;]", line, maxsplit=1))
    return name, "".join(rest).strip(",;")


def wordnet_overlap(label: str, classes: list[IdClass]) -> Overlap | None:
    name = wordnet.readable(label)
    if not wordnet.synset_of(label):  # an id names one sense, which an ID class of the same name may not have
        for each in classes:
            if class_key(each.name) == class_key(name):
                return Overlap(each.name, f"its class, {name}, is an ID class")
    known = {synset: each.name for each in classes for synset in each.synsets}
    synonyms = [sense for sense in wordnet.senses(label) if sense in known]  # even a rare sense counts as a synonym
    found = wordnet.overlap(synonyms or wordnet.meanings(label, CANDIDATE_SENSES), known)
    if found is None:
        return None
    id_class, relation = found
    return Overlap(id_class, f"its class, {name}, {relation} {id_class} in WordNet")
