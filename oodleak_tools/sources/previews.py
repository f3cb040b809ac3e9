"""Make a bundle's thumbnails or text snippets from any copy of its source."""

import io
from pathlib import Path

import pandas as pd
from PIL import Image

from oodleak_core.sets.bundle import Bundle
from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing
from oodleak_tools.sources.source import UNREADABLE, Example, Source, digest

THUMBNAIL_PIXELS = 64

SNIPPET_CHARACTERS = 240


def save_previews(bundle: Bundle, source: Source, file: Path) -> int:
    """Write a preview of each bundle row that `source` holds, and return how many there are."""
    wanted = set(bundle.rows["digest"].tolist())
    # Rows under a name that the bundle knows come first, so the source it was made from is not read whole.
    order = (~source.rows["name"].isin(bundle.rows["name"])).to_numpy().argsort(kind="stable")
    made = {}
    for row in track(order.tolist(), "Matching examples"):
        try:
            example = source.load(row)
        except UNREADABLE:
            continue
        if (key := digest(example)) in wanted:
            made[key] = _shrink(example)
            if len(made) == len(wanted):
                break
    if not made:
        raise InputError("None of this source's examples is in the bundle. Is it the same data set?")
    column = [made.get(key) for key in bundle.rows["digest"].tolist()]
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as draft:
        pd.DataFrame({"text" if source.is_text else "image": column}).to_parquet(draft, compression="zstd")
    return sum(cell is not None for cell in column)


def thumbnail(image: Image.Image, pixels: int) -> bytes:
    image.thumbnail((pixels, pixels))
    image.save(buffer := io.BytesIO(), "WEBP", quality=75)
    return buffer.getvalue()


def _shrink(example: Example) -> bytes | str:
    if isinstance(example, str):
        return " ".join(example.split())[:SNIPPET_CHARACTERS]
    return thumbnail(example, THUMBNAIL_PIXELS)
