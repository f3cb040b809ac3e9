"""The images to screen, streamed from a folder or from Parquet. They are only ever read."""

import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
from PIL import Image

from oodleak_core.readers.label_names import named_labels
from oodleak_core.readers.naming import ROLE_WORDS, set_words, words_of
from oodleak_core.readers.tables import column_key
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import IMAGE_SUFFIXES, visible_files
from oodleak_core.support.wording import listing
from oodleak_tools.sources.source import open_image, stamp

NOT_CLASSES = ROLE_WORDS | {"image", "images", "img", "imgs", "photo", "photos", "pictures", "misc", "other"}
STREAM_ROWS = 64


@dataclass(frozen=True)
class Candidate:
    row: int  # its place in the corpus
    path: str
    label: str  # the class that it is meant to show; empty if unknown
    data: bytes

    def image(self) -> Image.Image:
        return open_image(io.BytesIO(self.data))


class Corpus:
    """`labels` has one entry an image: its folder's name, or its Parquet label."""

    def __init__(self, place: Path) -> None:
        if not place.exists():
            raise InputError(f"{place} does not exist. Give a folder of images, or Parquet files.")
        files = visible_files(place) if place.is_dir() else [place]
        self.folder = place if place.is_dir() else place.parent
        self.images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        self.tables = [] if self.images else [file for file in files if file.suffix.lower() == ".parquet"]
        if not self.images and not self.tables:
            raise InputError(f"{place} holds no images and no Parquet file.")

    @property
    def stamp(self) -> str:
        return stamp(self.images or self.tables)

    @cached_property
    def labels(self) -> list[str]:
        names = [file.parent.name * (file.parent != self.folder) for file in self.images]
        for file in self.tables:
            table, columns = _open(file)
            if "label" not in columns:
                names += [""] * table.metadata.num_rows
                continue
            column = pd.read_parquet(file, columns=[columns["label"]]).iloc[:, 0]
            names += named_labels(file, column, "label").fillna("").tolist()
        usable = {
            name for name in set(names) if not all(w in NOT_CLASSES or w.isdecimal() for w in set_words(words_of(name)))
        }
        return [name * (name in usable) for name in names]

    def read(self, wanted: Collection[int]) -> Iterator[Candidate]:
        """The images at these places, in order."""
        for row in sorted(wanted) if self.images else ():
            try:
                data = self.images[row].read_bytes()
            except OSError:
                data = b""
            yield Candidate(row, self.images[row].relative_to(self.folder).as_posix(), self.labels[row], data)
        start, last = 0, max(wanted, default=-1)
        for file in self.tables:
            table, columns = _open(file)
            first = start
            for batch in table.iter_batches(STREAM_ROWS, columns=[columns.get("image") or columns["img"]]):
                if start > last:
                    return
                for row in (row for row in range(start, start + len(batch)) if row in wanted):
                    cell = batch[0][row - start].as_py()
                    cell = cell if isinstance(cell, dict) else {"bytes": cell}
                    path = cell.get("path") or f"{file.name}#{row - first}"
                    yield Candidate(row, path, self.labels[row], cell.get("bytes") or b"")
                start += len(batch)


def _open(file: Path) -> tuple[pyarrow.parquet.ParquetFile, dict[str, str]]:
    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{file.name} cannot be read as Parquet: {error}") from None
    columns = {column_key(field.name): field.name for field in table.schema_arrow}
    image = columns.get("image") or columns.get("img")
    if not image or "binary" not in str(table.schema_arrow.field(image).type):
        raise InputError(f"{file.name} has no 'image' column of embedded images. It has: {listing(columns)}.")
    return table, columns
