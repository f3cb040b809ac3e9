"""Examples as the rows of tables: texts, or pictures in Hugging Face's Parquet."""

import io
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import pandas as pd

from oodleak_core.readers.label_names import named_labels
from oodleak_core.readers.naming import whole_of, words_of
from oodleak_core.readers.tables import column_key, read_table
from oodleak_core.sets.ledger import Entry
from oodleak_core.sets.split import OOD_ROLES
from oodleak_core.support.errors import InputError
from oodleak_core.support.wording import listing
from oodleak_tools.sources import line_files, names
from oodleak_tools.sources.headerless import find_columns, read_headerless
from oodleak_tools.sources.layout import Example, Place, Reading, Source, stamp
from oodleak_tools.sources.nested_json import read_nested_json
from oodleak_tools.sources.pictures import ParquetPictures, open_image

SPLIT_COLUMNS = ("split", "subset", "partition", "set")
SET_COLUMNS = ("ood_set", "dataset")
LABEL_WORDS = {"label", "labels", "class", "category", "intent", "target"}
HUB_SHARD = re.compile(r"-\d+-of-\d+(-[0-9a-f]+)?$")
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


def read_tables(top: Path, files: list[Path], reading: Reading) -> Source:
    reading = replace(
        reading, text_column=column_key(reading.text_column), label_column=column_key(reading.label_column)
    )
    tables, left_out, unread = [], [], {}
    for file in files:
        name = file.relative_to(top).as_posix()
        try:
            found, other_keys = _tables_in(file, name, reading)
        except InputError as error:
            if len(files) == 1:
                raise
            unread[name] = str(error)
            continue
        tables += found
        left_out += [Entry(f"{name}/{key}", None, "it holds no examples") for key in other_keys]
    tables = _with_numbered_columns(tables, reading)
    has_pictures = any(table.pictures for table in tables)
    usable = [table for table in tables if (table.pictures if has_pictures else table.text)]
    for table in tables:
        if table not in usable:
            lacks = "embedded images" if has_pictures else f"embedded images and no '{reading.text_column}' column"
            advice = "" if has_pictures else " Name the text with --text-column."
            unread[table.name] = f"{table.name} has no {lacks}. It has: {listing(table.cells.columns)}.{advice}"
    if not usable:
        raise InputError(next(iter(unread.values())))

    frames, places = [], {}
    for number, table in enumerate(usable):
        rows, its_places, unused = _rows_of(table, reading)
        frames.append(rows.assign(table=number))
        places |= its_places
        if unused:
            left_out.append(
                Entry(f"{table.name}: {listing(unused)}", None, "other columns than the example and its label")
            )
    rows = pd.concat(frames)
    addresses = list(zip(rows.pop("table"), rows.index, strict=True))
    texts = [] if has_pictures else rows.pop("text").tolist()

    @lru_cache(None)
    def pictures_of(number: int) -> list[bytes]:
        stored = usable[number].pictures
        return [data for _, _, data in stored.stream()] if stored else []

    def load(row: int) -> Example:
        number, line = addresses[row]
        return open_image(io.BytesIO(pictures_of(number)[line - 1])) if has_pictures else str(texts[row])

    read = [
        each for file in files for each in (line_files.files_beside(file) if file.name == line_files.TEXTS else [file])
    ]
    return Source(rows.reset_index(drop=True), places, load, not has_pictures, stamp(read), tuple(left_out), unread)


def _tables_in(file: Path, name: str, reading: Reading) -> tuple[list[Table], list[str]]:
    """A file's tables, and its keys that hold none."""
    if file.name == line_files.TEXTS:
        folder = Path(name).parent.as_posix()
        cells = line_files.read_line_files(file, folder)
        place = Place(_title_of(Path(folder).parts), folder)
        return [Table(file, folder, place, cells, "text", "label" if "label" in cells else None)], []

    def table(name: str, place: Place, cells: pd.DataFrame, pictures: ParquetPictures | None = None) -> Table:
        text, label = (column if column in cells else None for column in (reading.text_column, reading.label_column))
        return Table(file, name, place, cells, text, label, pictures)

    if file.suffix.lower() == ".json" and (nested := read_nested_json(file)):
        return [table(f"{name}/{key}", Place(key, f"{name}/{key}"), cells) for key, cells in nested[0].items()], nested[
            1
        ]
    place = _place_of(name)
    if file.suffix.lower() == ".parquet" and (pictures := ParquetPictures(file)).picture_column:
        return [table(name, place, pictures.other_columns(), pictures)], []
    try:
        cells = read_table(file, {reading.text_column, reading.label_column, "label_original", "split"}.__contains__)
    except InputError:
        if (numbered := read_headerless(file, reading)) is None:
            raise
        return [Table(file, name, place, numbered, None, None)], []
    has_header = reading.text_column in cells and not reading.text_column.isdecimal()
    if not has_header and (numbered := read_headerless(file, reading)) is not None:
        return [Table(file, name, place, numbered, None, None)], []
    return [table(name, place, cells)], []


def _place_of(name: str) -> Place:
    path = Path(name)
    stem = HUB_SHARD.sub("", Path(path.name.removesuffix(".gz")).stem)
    title = _title_of((*path.parent.parts, stem))
    if title and not names.has_role_word(stem):  # the files in `train/` are all the train part
        return Place(title, path.parent.as_posix())
    return Place(title or stem, (path.parent / " ".join(whole_of(words_of(stem)))).as_posix())


def _title_of(steps: tuple[str, ...]) -> str:
    """The steps of a path from the first that speaks of a role, as `ood/svhn` in `data/ood/svhn`."""
    first = next((depth for depth, step in enumerate(steps) if names.role_named(step)), None)
    first = (
        next((depth for depth, step in enumerate(steps) if names.has_role_word(step)), None) if first is None else first
    )
    return "" if first is None else "/".join(steps[first:])


def _with_numbered_columns(tables: list[Table], reading: Reading) -> list[Table]:
    """Files without a header share one choice of columns, since an OOD file's label may be constant."""
    numbered = [table for table in tables if table.text is None and list(table.cells.columns[:1]) == ["1"]]
    if not numbered or any(table.text or table.pictures for table in tables):
        return tables
    text, label = find_columns([table.cells for table in numbered], reading)
    note = f"no header: column {text} is the text" + (f" and column {label} the label" if label else "")
    return [
        replace(table, text=text, label=label if label in table.cells else None, place=replace(table.place, note=note))
        if table in numbered and text in table.cells
        else table
        for table in tables
    ]


def _rows_of(table: Table, reading: Reading) -> tuple[pd.DataFrame, dict[str, Place], list[str]]:
    """A table's rows as a source has them, their places, and the columns that were not used."""
    cells = table.cells
    rows = pd.DataFrame({"name": f"{table.name} row " + cells.index.astype(str)}, index=cells.index)
    if not table.pictures:
        rows["text"] = cells[table.text].fillna("").astype(str)
    rows["label"] = named_labels(table.file, cells[table.label], table.label) if table.label else None
    rows["is_ood"] = _marks(table) if "is_ood" in cells else False
    used = {table.label, "is_ood", None if table.pictures else table.text}

    if "label_original" in cells and table.label:
        marked = rows["label"].map(names.means_ood, na_action="ignore").eq(True) & cells["label_original"].notna()
        # CLINC's OOD classes are called oos_transfer, which would hide that the fit set has `transfer`.
        rows.loc[marked, "label"] = cells["label_original"].astype(str).str.strip().str.removeprefix("oos_")
        rows["is_ood"] |= marked
        used.add("label_original")
    rows["place"], places, columns = _places_in(table)
    unused = [column for column in cells.columns if column not in {*used, *columns}]
    if not table.label and (could_be := [column for column in unused if LABEL_WORDS & set(words_of(column))]):
        raise InputError(
            f"{table.name} has no '{reading.label_column}' column, but has {listing(could_be)}. "
            f"Name the classes' column, as with --label-column {could_be[0]}."
        )
    return rows, places, unused


def _marks(table: Table) -> pd.Series:
    marks = table.cells["is_ood"].astype(object).fillna("0").astype(str).str.strip().str.casefold().map(MARKS)
    if marks.isna().any():
        raise InputError(f"is_ood in row {marks.isna().idxmax()} of {table.name} must be 1 or 0, or true or false.")
    return marks.astype(bool)


def _places_in(table: Table) -> tuple[pd.Series | str, dict[str, Place], list[str]]:
    """Each row's place, the places, and the columns that say which: the part's, and the OOD set's."""
    cells = table.cells
    columns = [
        column
        for column in SPLIT_COLUMNS
        if column in cells and any(names.has_role_word(value) for value in cells[column].dropna().astype(str).unique())
    ][:1] or [column for column in SPLIT_COLUMNS[:1] if column in cells]
    if not columns:
        return table.name, {table.name: table.place}, []
    values = cells[columns[0]].astype(object).fillna("blank").astype(str).str.strip()
    in_ood_file = names.role_named(table.place.title) in OOD_ROLES
    if column := next((column for column in SET_COLUMNS if column in cells), None):
        ood_values = [value for value in values.unique() if in_ood_file or names.role_named(value) in OOD_ROLES]
        values = values.mask(values.isin(ood_values) & cells[column].notna(), values + "/" + cells[column].astype(str))
        columns.append(column)
    prefix = f"{table.place.title} " if in_ood_file else ""
    places = {f"{table.name}/{value}": Place(prefix + value, value.casefold()) for value in values.unique()}
    return table.name + "/" + values, places, columns
