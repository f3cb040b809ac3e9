"""Class names as users type them, or keep them in a file."""

import os
import re
from pathlib import Path
from typing import Any

from oodleak_core.support.errors import InputError


def classes_in(given: Any) -> Any:
    """One name or one file as a list of classes. Anything else is a list already."""
    if not isinstance(given, str | Path):
        return given
    # Unlike Path.is_file, os.path.isfile takes a list of names that is too long to be a path.
    is_file = Path(given).suffix.lower() in (".txt", ".csv", ".tsv", ".json") or os.path.isfile(given)  # noqa: PTH113
    return class_names(read_class_list(Path(given).expanduser()) if is_file else [str(given)])


def read_class_list(path: Path) -> list[str]:
    """One class a line."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it again as that.") from None
    if not (names := [line.strip() for line in lines if line.strip()]):
        raise InputError(f"{path.name} names no class. Give one a line.")
    return names


def class_names(lines: list[str]) -> list[str]:
    """Each line, and each cell of a line such as `0 cat` or `["cat", "dog"]`. A name too many matches nothing."""
    cells = (cell.strip(" \"'[]{}") for line in lines for cell in (line, *re.split(r"[,;:\t]|^n?\d+[.)]? ", line)))
    return list(filter(None, dict.fromkeys(cells)))
