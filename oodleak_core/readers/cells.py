"""The numbers in a table's cells: plain ones, ones with a decimal comma, and lists however Python printed them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from oodleak_core.support.errors import InputError

WRAPPING = re.compile(r"\b(?:np\.\w+\(|tensor\(|array\(|\w+=[^,)]*)|\)")  # as in np.float32(1) or tensor([1], dtype=x)
LIST_START = re.compile(r"\s*(\(?\[[\[\s]*[-+.\d]|\([-+.\deE]+,|([-+]?[\d.]+(e[-+]?\d+)?[\s,]+){3})", re.IGNORECASE)


class BadColumn(InputError):
    """The table could be read without this column."""

    def __init__(self, column: pd.Series, message: str) -> None:
        super().__init__(message)
        self.column = str(column.name)


def list_length(column: pd.Series) -> int:
    """How many numbers the column's first cell lists, or 0 if it is no list of numbers."""
    cell = column.dropna().iloc[0] if column.dtype.kind == "O" else None
    if isinstance(cell, str):
        return len(_listed(cell)) if LIST_START.match(WRAPPING.sub("", cell[:200])) else 0
    is_list = isinstance(cell, list | tuple) or bool(getattr(cell, "ndim", 0))
    return len(cell) if is_list and len(cell) and not isinstance(cell[0], str | dict) else 0  # type: ignore


def is_numeric(column: pd.Series) -> bool:
    """Most of its cells are numbers, so that one bad cell is reported and does not turn the column into text."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind in "fiub"
    return (
        column.dropna().astype(str).str.fullmatch(r"\s*([-+−]?[\d.,]+(e[-+]?\d+)?|true|false)\s*", False).mean() >= 0.5
    )


def is_whole(column: pd.Series) -> bool:
    values = numbers(column)
    return bool((values[:16] % 1 == 0).all() and (values % 1 == 0).all())


def is_serial(column: pd.Series) -> bool:
    """Whole numbers that never repeat, and that rise or lie close together."""
    values = numbers(column)
    if not is_whole(column) or not column.is_unique:
        return False
    return bool((np.diff(values) > 0).all() or np.ptp(values) < 4 * len(values))


def texts(column: pd.Series) -> np.ndarray:
    return column.convert_dtypes().astype("string").fillna("").to_numpy(dtype=object)


def numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for whatever is not a plain finite number."""
    if column.dtype.kind not in "fiub":
        words = column.astype("string").str.normalize("NFKC").str.strip().str.lower().str.replace("\u2212", "-")
        # 1,234 may mean a thousand; a column is read with decimal commas only if some value cannot.
        is_unclear = words[words.str.contains(",")].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all()
        if not is_unclear and not words.str.contains(".", regex=False).any():
            words = words.str.replace(",", ".")
        column = pd.to_numeric(words.replace({"true": "1", "false": "0"}), errors="coerce")
    values = column.to_numpy(dtype=np.float32 if column.dtype in ("float16", "float32") else float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def matrix(file: str, columns: list[pd.Series]) -> np.ndarray:
    parts = [_lists(file, column) if list_length(column) else numbers(column)[:, None] for column in columns]
    for column, values in zip(columns, parts, strict=True):
        if not (is_finite := np.isfinite(values).all(1)).all():
            cell = column.iloc[is_finite.argmin()]
            found = "a missing or infinite value" if values.shape[1] > 1 else f"'{str(cell)[:40]}'"
            raise BadColumn(
                column,
                f"Row {column.index[is_finite.argmin()]} of {file} has {'nothing' if pd.isna(cell) is True else found} "
                f"in column '{column.name}', where a plain finite number is needed. Correct the value.",
            )
    with_commas = [column for column in columns if column.dtype.kind == "O" and not list_length(column)]
    with_commas = [column for column in with_commas if column.astype(str).str.contains(",").any()]
    if with_commas and (points := [column for column in columns if column.dtype.kind == "f" and not is_whole(column)]):
        raise BadColumn(
            points[0],
            f"{file} has decimal commas in column '{with_commas[0].name}', so the points in '{points[0].name}' "
            "may mark thousands. Save it with one decimal mark, and none for thousands.",
        )
    return parts[0] if len(parts) == 1 else np.vstack([part.T for part in parts]).T


def _listed(cell: Any) -> Any:
    if not isinstance(cell, str):
        return [] if pd.isna(cell) is True else cell
    return (WRAPPING.sub("", cell) if "(" in cell else cell).strip("[]() ,\n").replace(",", " ").split()


def _lists(file: str, column: pd.Series) -> np.ndarray:
    rows: list[np.ndarray] = []
    for number, cell in column.items():
        place = f"Row {number} of {file} has"
        try:
            values = _listed(cell)
            is_single = str(getattr(values, "dtype", "")).endswith(("float16", "float32"))
            rows.append(np.asarray(values, np.float32 if is_single else float).ravel())
        except (ValueError, TypeError, OverflowError):
            cause = "'...', so it was shortened when saved" if "..." in str(cell) else "something other than numbers"
            raise BadColumn(column, f"{place} a list in column '{column.name}' that holds {cause}.") from None
        if len(rows[-1]) != len(rows[0]):
            raise BadColumn(
                column,
                f"{place} {len(rows[-1])} numbers in column '{column.name}', and the first row has {len(rows[0])}.",
            )
    return np.stack(rows)
