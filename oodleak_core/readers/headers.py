"""Where a text table begins, what separates its cells, and whether it has a header."""

import csv
import re
from collections import Counter
from collections.abc import Callable

from oodleak_core.readers.naming import column_key
from oodleak_core.support.errors import InputError

SEPARATORS = "\t;|,"  # the comma comes last, since it may be a decimal mark
NO_SEPARATOR = "\x1f"  # it is in no file, which then has one column
HEADER_WITHIN_LINES = 50
LONE_HEADERS = ("label", "labels", "class", "target", "id", "path", "name", "split", "group")
NUMBER = re.compile(r"\s*[-+−]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
IsText = Callable[[str], bool]


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def find_header(lines: list[str], is_text: IsText) -> tuple[int, str, list[str]] | None:
    """The first line of several cells that names a text column, and that no fuller line follows directly."""
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            cells = _cells(line, separator) if separator in line else []
            if _filled(cells) > 1 and any(is_text(column_key(cell)) for cell in cells) and not _are_data(cells):
                below = [_filled(_cells(other, separator)) for other in lines[number + 1 : number + 4]]
                if min(filter(None, below), default=0) <= len(cells) + 1:
                    return number, separator, cells
    return None


def guess_layout(name: str, lines: list[str]) -> tuple[int, str, list[str] | None]:
    """Take the separator that gives most lines the same number of cells, and start at the first such line."""
    if not any(line.strip(' \t\r\n"') for line in lines):
        raise InputError(f"{name} is empty.")
    for separator in (*SEPARATORS, " ", NO_SEPARATOR):
        rows = [_cells(line, separator) for line in lines]
        widths = Counter(len(cells) for cells in rows if _filled(cells))
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        last = next((cells for cells in reversed(rows) if len(cells) == width and _filled(cells)), [])
        is_prose = separator == " " and not all(map(NUMBER.fullmatch, last))
        if width > 1 and 2 * count > widths.total() and not is_prose:
            break

    def starts_table(cells: list[str]) -> bool:
        """A title fills few cells. A header may leave its first one empty, above pandas' index."""
        return 2 * _filled(cells) > width or 0 < _filled(cells[1:]) == width - 1 or cells == last

    start, first = next((at, cells) for at, cells in enumerate(rows) if starts_table(cells))
    if width > 1:
        return start, separator, None if _are_data(first) else first
    is_above_numbers = not _are_data([first[0]]) and "[" not in first[0] and (_are_data(last) or "[" in last[0])
    return start, separator, first if is_above_numbers or column_key(first[0]) in LONE_HEADERS else None


def _are_data(cells: list[str]) -> bool:
    """Mostly numbers, and not the 0, 1, 2, … that pandas writes as a header."""
    numbers = [cell.strip() for cell in cells if NUMBER.fullmatch(cell)]
    counting = len(numbers) > 1 and any(numbers == [str(at + start) for at in range(len(numbers))] for start in (0, 1))
    return 2 * len(numbers) >= _filled(cells) and not counting
