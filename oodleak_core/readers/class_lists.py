"""Lists of classes, as users type them or keep them in a text, CSV, JSON or YAML file."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from oodleak_core.readers.naming import file_words, names_training_classes, role_of, words_of
from oodleak_core.readers.text import check_distinct, parse_json, read_text
from oodleak_core.sets.labels import class_list, is_number
from oodleak_core.support.errors import InputError, reading
from oodleak_core.support.paths import user_path
from oodleak_core.support.wording import listing

FILE_NAME = re.compile(
    r".+\.(txt|csv|tsv|json|jsonl|ya?ml|names|lst|list|xlsx?|np[yz]|pkl|pt)['\"]?|[.~]+/.*", re.IGNORECASE
)
LIST_SUFFIXES = ("", ".txt", ".csv", ".tsv", ".json", ".yaml", ".yml", ".names", ".lst", ".list")
LIST_KEYS = {"names", "classes", "class_names", "labels", "categories", "id2label", "class_to_idx", "trained_on"}
OPPOSITES = ({"known", "unknown"}, {"seen", "unseen"}, {"id", "ood"}, {"in", "out"}, {"train", "ood"})


def classes_in(given: Any) -> tuple[str, ...]:
    """The classes in a file, in typed text, in a list of names and files, or in any other collection of names."""
    names: list[Any] = []
    for item in items_of(given):
        names += read_class_list(item) if isinstance(item, Path) else [item]
    return class_list(names)


def items_typed(words: list[str] | None) -> list[str | Path]:
    """The values of a repeated option: each is a file, a name, or names with commas between them."""
    return [item for word in words or () for item in items_of(word)]


def items_of(given: Any) -> list[str | Path]:
    """Names, and files of them. What is named like a file is one, so that a missing file is not taken for a class."""
    if isinstance(given, list | tuple):
        return [Path(item) if isinstance(item, str) and FILE_NAME.fullmatch(item) else item for item in given]
    if not isinstance(given, str | Path):
        return list(class_list(given))
    is_file = isinstance(given, Path) or FILE_NAME.fullmatch(given) or os.path.isfile(given)  # noqa: PTH113 (any length)
    return [Path(given)] if is_file else list(typed_classes(str(given)))


def read_class_list(file: str | Path) -> list[str]:
    """One entry a class, in the file's order. An entry keeps its other cells, such as a number or a definition."""
    path = user_path(file)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with reading(path):
        text, suffix = read_text(path), path.suffix.lower()
        if suffix in (".json", ".yaml", ".yml"):
            parse = parse_json if suffix == ".json" else _parse_yaml
            entries = _nested(parse(text, path.name), path.name)
        else:
            entries = _entries(text, path.name)
    if not entries:
        raise InputError(f"{path.name} names no class. Give one a line.")
    return entries


def training_classes_in(file: Path) -> list[str]:
    """The classes in a file whose name says that the model trained on them. Empty for any other file."""
    words = file_words(file.name)
    if file.suffix.lower() not in LIST_SUFFIXES or not names_training_classes(words):
        return []
    entries = read_class_list(file)
    cells = [cell for entry in entries for cell in re.split(r"[,;:\t]", entry)]
    could_be_labels = "trained" not in words and len(set(cells)) < len(cells)
    return [] if could_be_labels else entries


def typed_classes(text: str) -> list[str]:
    """The classes in a text box, which never names a file."""
    return _entries(text, "The list of classes")


def _parse_yaml(text: str, name: str) -> Any:
    class Loader(yaml.BaseLoader):  # it keeps every name a string, even `no` and `007`
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            check_distinct(name, "key", (str(key.value) for key, _ in node.value))
            return super().construct_mapping(node, deep)

    return yaml.load(text, Loader)


def _entries(text: str, name: str) -> list[str]:
    if re.match(r"\s*(\[.*\]|\{.*\})\s*$", text, re.DOTALL):  # JSON, or Python's print of a list or a dict
        with reading(Path(name)):
            return _nested(_parse_yaml(text, name), name)
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;")]
    cells = [cell.strip(" \"'#[]") for line in lines for cell in re.split(r"[,;:\t]", line)]
    if len(cells) > len(lines) and any(pair <= set(map(str.casefold, cells)) for pair in OPPOSITES):
        raise InputError(f"{name} lists known and unknown classes together. Give only the known ones.")
    if len(lines) == 1 and ":" not in text:
        return list(filter(None, cells))
    return lines


def _nested(saved: Any, name: str) -> list[str]:
    """A list, a mapping between names and numbers, or the one list in a mapping whose key says that it is meant."""
    if not isinstance(saved, dict):
        return [_entry(item) for item in saved] if isinstance(saved, list) else _entries(str(saved or ""), name)
    lists = [key for key, value in saved.items() if isinstance(value, list | dict) and not is_number(key)]
    if not lists:
        return [_entry([key, value]) for key, value in saved.items()]
    meant = [key for key in lists if key.casefold() in LIST_KEYS or role_of(words_of(key)) in ("fit", "id_test")]
    if len(meant) != 1 and len(saved) > 1:
        raise InputError(f"{name} holds several lists: {listing(lists)}. Give a file with only the one that is meant.")
    return _nested(saved[(meant or lists)[0]], name)


def _entry(item: Any) -> str:
    if not isinstance(item, list | dict):
        return str(item)
    cells = [_entry(cell) for cell in (item.values() if isinstance(item, dict) else item)]
    return ": ".join([cell for cell in cells if not is_number(cell)] or cells[:1])
