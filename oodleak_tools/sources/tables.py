"""Examples as the rows of tables: texts, or pictures in Hugging Face's Parquet."""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from oodleak_core.readers.naming import column_key, whole_of, words_of
from oodleak_core.readers.tables import check_one_table, read_table
from oodleak_core.sets.ledger import Entry
from oodleak_core.support.errors import InputError
from oodleak_core.support.errors import reading as reading_file
from oodleak_core.support.wording import listing
from oodleak_tools.sources import line_files, names
from oodleak_tools.sources.headerless import find_columns, read_headerless
from oodleak_tools.sources.layout import Example, Place, Reading, Source, stamp
from oodleak_tools.sources.nested_json import read_nested_json
from oodleak_tools.sources.pictures import ParquetPictures, open_image
from oodleak_tools.sources.table_rows import Table, rows_of

LABEL_WORDS = {"label", "labels", "class", "category", "intent", "target"}
HUB_SHARD = re.compile(r"-\d+-of-\d+(-[0-9a-f]+)?$")


def read_tables(top: Path, files: list[Path], reading: Reading) -> Source:
    reading = replace(
        reading, text_column=column_key(reading.text_column), label_column=column_key(reading.label_column)
    )
    tables, left_out, unread = [], [], {}
    for file in files:
        name = file.relative_to(top).as_posix()
        try:
            with reading_file(file):
                found, other_keys = _tables_in(file, name, reading)
        except InputError as error:
            unread[name] = str(error)
            continue
        tables += [table for table in found if len(table.cells)]
        empty = [table.name for table in found if not len(table.cells)] + [f"{name}/{key}" for key in other_keys]
        left_out += [Entry(place, None, "it holds no examples") for place in empty]
    tables = _with_numbered_columns(tables, reading)
    is_text = not any(table.pictures for table in tables)
    usable = [table for table in tables if (table.text if is_text else table.pictures)]
    unread |= {table.name: _why_unusable(table, is_text, reading) for table in tables if table not in usable}
    if not usable:
        raise InputError(next(iter(unread.values()), f"{files[0].name} holds no examples."))
    _check_labels(usable, reading)

    frames = []
    places: dict[str, Place] = {}
    for table in usable:
        rows, its_places, unused = rows_of(table)
        frames.append(rows)
        places |= its_places
        if unused:
            columns = f"{'column' if len(unused) == 1 else 'columns'} {listing(unused)} of {table.name}"
            left_out.append(Entry(columns, None, "neither the example nor its class"))
    rows = pd.concat(frames, ignore_index=True)
    load = rows.pop("text").tolist().__getitem__ if is_text else _picture_loader(usable)
    read = [each for file in files for each in line_files.with_files_beside(file)]
    return Source(rows, places, load, is_text, stamp(read), tuple(left_out), unread)


def _picture_loader(tables: list[Table]) -> Callable[[int], Example]:
    stored = [table.pictures for table in tables if table.pictures]
    addresses = [(file, row) for file in stored for row in range(file.n_rows)]

    @cache
    def pictures_of(file: ParquetPictures) -> list[bytes]:
        return [data for _, _, data in file.stream()]

    def load(row: int) -> Example:
        file, number = addresses[row]
        return open_image(io.BytesIO(pictures_of(file)[number]))

    return load


def _why_unusable(table: Table, is_text: bool, reading: Reading) -> str:
    columns = listing(table.cells.columns)
    if not is_text:
        return f"{table.name} has no embedded images, unlike the other files. It has: {columns}."
    return (
        f"{table.name} has no '{reading.text_column}' column, and is no Parquet file of embedded images. "
        f"Name the text with --text-column, by its number if there is no header. It has: {columns}."
    )


def _check_labels(tables: list[Table], reading: Reading) -> None:
    """A split needs no labels, but without them it cannot show a class on both sides."""
    if any(table.label for table in tables):
        return
    columns = list(dict.fromkeys(column for table in tables for column in table.cells.columns))
    could_be = [column for column in columns if LABEL_WORDS.intersection(words_of(column))]
    if could_be or reading.label_column != Reading.label_column:
        raise InputError(
            f"{tables[0].name} has no '{reading.label_column}' column. It has: {listing(columns)}. "
            f"Name the classes' column, as with --label-column {(could_be or columns or ['NAME'])[0]}."
        )


def _tables_in(file: Path, name: str, reading: Reading) -> tuple[list[Table], list[str]]:
    """A file's tables, and its keys that hold none."""
    if file.name == line_files.TEXTS:
        folder = Path(name).parent
        name = folder.as_posix() if folder.parts else name
        cells = line_files.read_line_files(file, folder)
        place = Place(_title_of(folder.parts), name)
        return [Table(file, name, place, cells, "text", "label" if "label" in cells else None)], []

    def table(name: str, place: Place, cells: pd.DataFrame, pictures: ParquetPictures | None = None) -> Table:
        text, label = (column if column in cells else None for column in (reading.text_column, reading.label_column))
        return Table(file, name, place, cells, text, label, pictures)

    if file.suffix.lower() == ".json" and (nested := read_nested_json(file, reading.text_column)):
        parts, other_keys = nested
        return [table(f"{name}/{key}", Place(key, f"{name}/{key}"), cells) for key, cells in parts.items()], other_keys
    place = _place_of(name)
    if file.suffix.lower() == ".parquet" and (pictures := ParquetPictures(file)).picture_column:
        check_one_table(file)
        return [table(name, place, pictures.other_columns(), pictures)], []
    if (cells := read_headerless(file, reading)) is not None:
        return [table(name, place, cells)], []
    as_typed = {reading.text_column, reading.label_column, "label_original", "split"}
    return [table(name, place, read_table(file, as_typed.__contains__))], []


def _place_of(name: str) -> Place:
    path = Path(name)
    stem = HUB_SHARD.sub("", Path(path.name.removesuffix(".gz")).stem)
    title = _title_of((*path.parent.parts, stem))
    if title and not names.has_role_word(stem):  # the files in `train/` are all the train part
        return Place(title, path.parent.as_posix())
    return Place(title or stem, (path.parent / " ".join(whole_of(words_of(stem)))).as_posix())


def _title_of(steps: tuple[str, ...]) -> str:
    """The steps of a path from the first that speaks of a role, as `ood/svhn` in `data/ood/svhn`."""
    for speaks_of_a_role in (names.role_named, names.has_role_word):
        for depth, step in enumerate(steps):
            if speaks_of_a_role(step):
                return "/".join(steps[depth:])
    return ""


def _with_numbered_columns(tables: list[Table], reading: Reading) -> list[Table]:
    """Files without a header share one choice of columns, since an OOD file's label may be constant."""
    numbered = [table for table in tables if not table.pictures and list(table.cells.columns[:1]) == ["1"]]
    if not numbered:
        return tables
    text, label = find_columns({table.name: table.cells for table in numbered}, reading)
    note = f"no header: column {text} is the text" + (f" and column {label} the label" if label else "")
    return [
        replace(table, text=text, label=label if label in table.cells else None, place=replace(table.place, note=note))
        if table in numbered and text in table.cells
        else table
        for table in tables
    ]
