"""WordNet 3.0's nouns: what a class name may mean, and whether one class is a kind of another."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import pandas as pd

from oodleak_core.sets.labels import class_key
from oodleak_core.support.paths import APP_FOLDER

FILE = APP_FOLDER / "data" / "wordnet" / "nouns.parquet"
PHYSICAL_ENTITY, ANIMAL, PLANT = 1930, 15388, 17222
# Plurals, and adjectives made from a thing's name: striped, cobwebbed, bubbly.
ENDINGS = (("ies", "y"), ("ves", "f"), ("es", ""), ("s", ""), ("ed", "e"), ("bbed", "b"), ("tted", "t"), ("ly", "le"))


class Nouns(NamedTuple):
    names: dict[int, list[str]]
    parents: dict[int, list[int]]
    senses: dict[str, list[int]]  # the most frequent first


@cache
def nouns() -> Nouns:
    table = pd.read_parquet(FILE)
    offsets = table["offset"].tolist()
    names = dict(zip(offsets, table["names"].str.split("|"), strict=True))
    ranked = defaultdict(list)
    for offset, ranks in zip(offsets, table["ranks"], strict=True):
        for name, rank in zip(names[offset], ranks, strict=True):
            ranked[class_key(name)].append((rank, offset))
    senses = {name: [offset for _, offset in sorted(found)] for name, found in ranked.items()}
    return Nouns(names, dict(zip(offsets, (row.tolist() for row in table["parents"]), strict=True)), senses)


@cache
def ancestors(synset: int) -> frozenset[int]:
    parents = nouns().parents.get(synset, [])
    return frozenset(parents).union(*map(ancestors, parents))


def synset_of(label: str) -> int | None:
    """The synset that an id such as n02084071 stands for."""
    match = re.match(r"n(\d{8})(?!\d)", label)
    return int(match[1]) if match and int(match[1]) in nouns().names else None


def readable(label: str) -> str:
    synset = synset_of(label)
    return nouns().names[synset][0] if synset else re.sub(r"[\s_]+", " ", label).strip()


def meanings(label: str, most: int) -> list[int]:
    """The likeliest senses of a class name, things first. A phrase that WordNet lacks is taken word by word."""
    if synset := synset_of(label):
        return [synset]
    phrase = class_key(label)
    whole = [sense for sense in senses(phrase) if PHYSICAL_ENTITY in ancestors(sense)] or senses(phrase)
    if not whole and " " in phrase:
        return [sense for word in phrase.split() for sense in meanings(word, 1)]
    # WordNet lists the fastener before the seal and the fierce person before the tiger; data sets mean the animal.
    living = [sense for sense in whole if ancestors(sense) & {ANIMAL, PLANT}]
    return list(dict.fromkeys(whole[:most] + living[:1]))


def overlap(candidate: Iterable[int], known: dict[int, str]) -> tuple[str, str] | None:
    """The closest ID class that a candidate overlaps, and how. `known` names the ID class of each synset."""
    senses = list(candidate)
    for relation, related in (
        ("is a synonym of", lambda sense, other: sense == other),
        ("is a kind of", lambda sense, other: other in ancestors(sense)),
        ("includes", lambda sense, other: sense in ancestors(other)),
    ):
        for sense in senses:
            if found := next((name for other, name in known.items() if related(sense, other)), None):
                return found, relation
    return None


def senses(label: str) -> list[int]:
    """Every sense of a name. Those that it is the usual word for come first, and then the more frequent."""
    word = class_key(label)
    forms = [word, word.replace(" ", "")]
    forms += [form.removesuffix(ending) + stem for form in forms for ending, stem in ENDINGS if form.endswith(ending)]
    found = dict.fromkeys(sense for form in forms for sense in nouns().senses.get(form, []))
    return sorted(found, key=lambda sense: class_key(nouns().names[sense][0]) not in forms)
