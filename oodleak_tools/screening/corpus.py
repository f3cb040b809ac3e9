"""The images to screen, streamed from a folder or from Parquet. They are only ever read."""

import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from PIL import Image

from oodleak_core.readers.naming import ROLE_WORDS, set_words, words_of
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import visible_files
from oodleak_core.support.wording import listing
from oodleak_tools.sources.layout import stamp
from oodleak_tools.sources.pictures import ParquetPictures, open_image, picture_files

NOT_CLASSES = ROLE_WORDS | {"image", "images", "img", "imgs", "photo", "photos", "pictures", "misc", "other"}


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
        files = sorted(visible_files(place)) if place.is_dir() else [place]  # manifests count rows in this order
        self.folder = place if place.is_dir() else place.parent
        self.images = picture_files(files)
        self.tables = [] if self.images else [_open(file) for file in files if file.suffix.lower() == ".parquet"]
        if not self.images and not self.tables:
            raise InputError(f"{place} holds no images and no Parquet file.")

    @property
    def stamp(self) -> str:
        return stamp(self.images or [table.file for table in self.tables])

    @cached_property
    def labels(self) -> list[str]:
        names = ["" if file.parent == self.folder else file.parent.name for file in self.images]
        names += [name for table in self.tables for name in table.labels()]
        classes = {name for name in set(names) if _is_class(name)}
        return [name if name in classes else "" for name in names]

    def read(self, wanted: Collection[int]) -> Iterator[Candidate]:
        """The images at these places, in order."""
        for row in sorted(wanted) if self.images else ():
            try:
                data = self.images[row].read_bytes()
            except OSError:
                data = b""
            yield Candidate(row, self.images[row].relative_to(self.folder).as_posix(), self.labels[row], data)
        start = 0
        for table in self.tables:
            inside = {row - start for row in wanted if start <= row < start + table.n_rows}
            for row, path, data in islice(table.stream(inside), len(inside)):
                yield Candidate(start + row, path or f"{table.file.name}#{row}", self.labels[start + row], data)
            start += table.n_rows


def _is_class(name: str) -> bool:
    return any(word not in NOT_CLASSES and not word.isdecimal() for word in set_words(words_of(name)))


def _open(file: Path) -> ParquetPictures:
    table = ParquetPictures(file)
    if not table.picture_column:
        raise InputError(f"{file.name} has no 'image' column of embedded images. It has: {listing(table.columns)}.")
    return table
