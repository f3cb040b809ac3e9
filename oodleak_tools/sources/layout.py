"""What every layout of raw data gives: its examples, and the places that they lie in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd
import xxhash
from PIL import Image

from oodleak_core.readers.text import read_text
from oodleak_core.sets.ledger import Ledger

Example = Image.Image | str


@dataclass(frozen=True)
class Reading:
    """The user's word on how to read a source."""

    roots: tuple[Path, ...] = ()
    text_column: str = "text"
    label_column: str = "label"
    roles: Mapping[str, str] = field(default_factory=dict)  # by the name or pattern of a place or a class


@dataclass(frozen=True)
class Place:
    """A folder, a file or a part of a file, whose examples have one role."""

    title: str  # the part of its name that may say which role
    whole: str  # places with the same whole are shards of one set
    note: str = ""  # how it was read, for the ledger
    is_part: bool = False  # a split column says that it is one, whatever it is called


@dataclass(frozen=True, eq=False)
class Source:
    """`rows` has each example's `name`, `label` and `place`, and whether the source itself marks it `is_ood`."""

    rows: pd.DataFrame
    places: Mapping[str, Place]
    load: Callable[[int], Example]
    is_text: bool
    stamp: str  # changes when the files do
    left_out: Ledger = ()  # what cannot be a set, such as a licence or the masks
    unread: Mapping[str, str] = field(default_factory=dict)  # files that could be a set, and why they were not read
    reading: Reading = field(default_factory=Reading)


def stamp(files: Sequence[Path]) -> str:
    return xxhash.xxh3_64_hexdigest(
        repr([(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]).encode()
    )


def read_lines(file: Path) -> list[str]:
    """Unlike str.splitlines, it does not break a line at a form feed or a Unicode separator."""
    return read_text(file).replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")


def names_path(pattern: str, path: str, anywhere: bool = False) -> bool:
    """Whether `pattern` names the first steps of `path`, or with `anywhere` some run of its steps.

    Letter case and a file's suffix do not matter, and the pattern may hold a shell's wildcards.
    """
    wanted, steps = pattern.casefold().strip("/").split("/"), path.casefold().split("/")
    starts = range(len(steps) - len(wanted) + 1)
    return any(
        all(_names_step(word, step) for word, step in zip(wanted, steps[start:], strict=False))
        for start in (starts if anywhere else starts[:1])
    )


def _names_step(word: str, step: str) -> bool:
    return word in (step, step.rpartition(".")[0] or step) or fnmatchcase(step, word)
