"""What the columns of a table of examples say: the text, the class, the part and whether a row is OOD."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from oodleak_core.readers.label_names import named_labels
from oodleak_core.sets.split import OOD_ROLES
from oodleak_core.support.errors import InputError
from oodleak_tools.sources import names
from oodleak_tools.sources.layout import Place
from oodleak_tools.sources.pictures import ParquetPictures

OTHER_SPLIT_COLUMNS = ("subset", "partition", "set")  # these count only if they name parts
SET_COLUMNS = ("ood_set", "dataset")
MARKS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}


@dataclass(frozen=True, eq=False)
class Table:
    file: Path
    name: str
    place: Place
    cells: pd.DataFrame
    text: str | None  # the column of each, where it has one
    label: str | None
    pictures: ParquetPictures | None = None


def rows_of(table: Table) -> tuple[pd.DataFrame, dict[str, Place], list[str]]:
    """A table's rows as a source has them, their places, and the columns that were not used."""
    cells = table.cells
    rows = pd.DataFrame({"name": f"{table.name} row " + cells.index.astype(str)}, index=cells.index)
    if not table.pictures:
        rows["text"] = cells[table.text].fillna("").astype(str)
    labels = named_labels(table.file, cells[table.label], table.label) if table.label else pd.Series(index=cells.index)
    rows["label"] = labels.astype(object).where(labels.notna(), None)
    rows["is_ood"] = _marks(table) if "is_ood" in cells else False
    used = {table.label, "is_ood", None if table.pictures else table.text}

    if "label_original" in cells and table.label:
        marked = rows["label"].map(names.means_ood, na_action="ignore").eq(True) & cells["label_original"].notna()
        # CLINC's OOD classes are called oos_transfer, which would hide that the fit set has `transfer`.
        rows.loc[marked, "label"] = cells["label_original"].astype(str).str.strip().str.removeprefix("oos_")
        rows["is_ood"] |= marked
        used.add("label_original")
    rows["place"], places, place_columns = _places_in(table)
    return rows, places, [column for column in cells.columns if column not in {*used, *place_columns}]


def _marks(table: Table) -> pd.Series:
    marks = table.cells["is_ood"].astype(object).fillna("0").astype(str).str.strip().str.casefold().map(MARKS)
    if marks.isna().any():
        raise InputError(f"is_ood in row {marks.isna().idxmax()} of {table.name} must be 1 or 0, or true or false.")
    return marks.astype(bool)


def _places_in(table: Table) -> tuple[pd.Series | str, dict[str, Place], list[str]]:
    """Each row's place, the places, and the columns that say which: the part's, and the OOD set's."""
    cells = table.cells
    if (split_column := _split_column(cells)) is None:
        return table.name, {table.name: table.place}, []
    parts = cells[split_column].astype(object).fillna("blank").astype(str).str.strip()
    # In ood.csv, the part called `test` is an OOD test part.
    prefix = f"{table.place.title} " if names.role_named(table.place.title) in OOD_ROLES else ""
    set_columns = [column for column in SET_COLUMNS if column in cells][:1]
    for column in set_columns:
        ood_parts = [part for part in parts.unique() if names.role_named(prefix + part) in OOD_ROLES]
        parts = parts.mask(parts.isin(ood_parts) & cells[column].notna(), parts + "/" + cells[column].astype(str))
    places = {
        f"{table.name}/{part}": Place(prefix + part, f"{table.place.whole}/{part.casefold()}", is_part=True)
        for part in parts.unique()
    }
    return table.name + "/" + parts, places, [split_column, *set_columns]


def _split_column(cells: pd.DataFrame) -> str | None:
    if "split" in cells:
        return "split"
    for column in OTHER_SPLIT_COLUMNS:
        if column in cells and any(map(names.has_role_word, cells[column].dropna().astype(str).unique())):
            return column
    return None
