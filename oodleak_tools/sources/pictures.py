"""Pictures as files and as Parquet cells, turned into the 8-bit RGB that a person would see."""

import io
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
from PIL import Image, ImageOps

from oodleak_core.readers.label_names import named_labels
from oodleak_core.readers.naming import column_key
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import IMAGE_SUFFIXES

PICTURE_COLUMNS = ("image", "img")
STREAM_ROWS = 64
SENSOR_BITS = (8, 10, 12, 14, 16)  # a 16-bit file holds any of these
FEWEST_LEVELS = 16  # of 256. A deep picture that spans fewer would look blank, as a thermal camera's does
LIGHT = 200  # of 255. A drawing with nothing darker is shown on black


def picture_files(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]


def open_image(file: Path | io.BytesIO) -> Image.Image:
    with Image.open(file) as image:
        is_deep_colour = image.format == "PNG" and any(tile.args == "RGB;16B" for tile in image.tile)
        upright = ImageOps.exif_transpose(image)
    if is_deep_colour:
        return _eight_bits(256.0 * np.asarray(upright) + _low_bytes(file))
    return as_rgb(upright)


def as_rgb(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep pictures, and shows whatever lies under transparent pixels."""
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(np.asarray(image, np.float64), is_float=image.mode == "F")
    elif image.has_transparency_data:
        image = _on_background(image.convert("RGBA"))
    return image.convert("RGB")


def _low_bytes(file: Path | io.BytesIO) -> np.ndarray:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low one."""
    with Image.open(file) as image:
        image.tile = [tile._replace(args="RGB;16L") for tile in image.tile]
        return np.asarray(ImageOps.exif_transpose(image))


def _eight_bits(values: np.ndarray, is_float: bool = False) -> Image.Image:
    """Scale by the smallest usual range that holds the values, or else from the darkest to the lightest."""
    is_finite = np.isfinite(values)
    if not is_finite.any():
        raise ValueError("it has no finite pixel")
    low, high = values[is_finite].min(), values[is_finite].max()
    values = np.where(is_finite, values, low)
    tops = [2**bits for bits in SENSOR_BITS if 2**bits > high]
    top = 256 / 255 if is_float and high <= 1 else min(tops, default=0)
    fills_range = low >= 0 and top > 0 and 256 * (high - low) / top >= FEWEST_LEVELS
    if high > low and not fills_range:
        levels = np.round(255 * (values - low) / (high - low))
    elif is_float:
        levels = np.round(256 * values / (top or high))
    else:
        levels = 256 * values // (top or high)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def _on_background(image: Image.Image) -> Image.Image:
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if np.asarray(on_white.convert("L")).min() < LIGHT:
        return on_white
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)


class ParquetPictures:
    """A Parquet file in Hugging Face's layout. Its pictures are streamed, apart from its other columns."""

    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            with pyarrow.parquet.ParquetFile(file) as table:
                schema, self.n_rows = table.schema_arrow, table.metadata.num_rows
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError(f"{file.name} cannot be read as Parquet: {error}") from None
        self.columns = {column_key(name): name for name in schema.names}
        named = [self.columns[key] for key in PICTURE_COLUMNS if key in self.columns]
        self.picture_column = next((name for name in named if "binary" in str(schema.field(name).type)), None)

    def other_columns(self) -> pd.DataFrame:
        """Spelled and indexed as `read_table` does it."""
        names = [name for name in self.columns.values() if name != self.picture_column]
        table = pyarrow.parquet.read_table(self.file, columns=names).to_pandas(ignore_metadata=True)
        return table.rename(columns=column_key).set_axis(pd.RangeIndex(1, self.n_rows + 1))

    def labels(self) -> list[str]:
        if "label" not in self.columns:
            return [""] * self.n_rows
        column = pd.read_parquet(self.file, columns=[self.columns["label"]]).iloc[:, 0]
        return list(named_labels(self.file, column, "label").fillna(""))

    def stream(self, wanted: Container[int] | None = None) -> Iterator[tuple[int, str | None, bytes]]:
        """Each wanted picture's row, counted from 0, the path that it was stored under, and its bytes."""
        with pyarrow.parquet.ParquetFile(self.file, buffer_size=2**20, pre_buffer=False) as table:
            batches = table.iter_batches(STREAM_ROWS, columns=[self.picture_column])
            for row, cell in enumerate(cell for batch in batches for cell in batch[0]):
                if wanted is None or row in wanted:
                    stored = cell.as_py()
                    stored = stored if isinstance(stored, dict) else {"bytes": stored}
                    yield row, stored.get("path"), stored.get("bytes") or b""
