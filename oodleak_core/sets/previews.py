"""Thumbnails and text snippets for a bundle's rows, found by their digests."""

import base64
import io
from pathlib import Path

import pandas as pd
import xxhash
from PIL import Image
from platformdirs import user_cache_path

from oodleak_core.sets import sources
from oodleak_core.sets.bundle import PREVIEWS, Bundle
from oodleak_core.sets.errors import InputError
from oodleak_core.sets.progress import track
from oodleak_core.sets.saving import replacing

THUMBNAIL_PIXELS = 64
SNIPPET_CHARACTERS = 240


def cached_previews(bundle: Bundle) -> Path:
    """Where previews made after the bundle go: the user's cache, so that sharing the bundle does not share them."""
    key = xxhash.xxh3_64_hexdigest(bundle.rows["digest"].to_numpy().tobytes())
    return user_cache_path("oodleak") / "previews" / f"{key}.parquet"


def previews_file(bundle: Bundle) -> Path | None:
    return next((file for file in (bundle.folder / PREVIEWS, cached_previews(bundle)) if file.exists()), None)


def save_previews(bundle: Bundle, source: sources.Source, file: Path) -> int:
    """Write a preview of each bundle row that `source` holds, and return how many there are."""
    wanted = set(bundle.rows["digest"].tolist())
    # Rows under a name that the bundle knows come first, so the source it was made from is not read whole.
    order = (~source.rows["name"].isin(bundle.rows["name"])).to_numpy().argsort(kind="stable")
    made = {}
    for row in track(order.tolist(), "Matching examples"):
        try:
            example = source.load(row)
        except sources.UNREADABLE:
            continue
        if (key := sources.digest(example)) in wanted:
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


def read_previews(bundle: Bundle) -> pd.DataFrame:
    """One row a bundle row, with an `image` column of data URLs, a `text` column, or neither."""
    file = previews_file(bundle)
    previews = pd.read_parquet(file).filter(["image", "text"]) if file else pd.DataFrame(index=bundle.rows.index)
    if "image" in previews:
        previews["image"] = [data_url(image) if image else None for image in previews["image"]]
    return previews


def data_url(webp: bytes) -> str:
    return "data:image/webp;base64," + base64.b64encode(webp).decode()


def thumbnail(image: Image.Image, pixels: int) -> bytes:
    image.thumbnail((pixels, pixels))
    image.save(buffer := io.BytesIO(), "WEBP", quality=75)
    return buffer.getvalue()


def _shrink(example: sources.Example) -> bytes | str:
    if isinstance(example, str):
        return " ".join(example.split())[:SNIPPET_CHARACTERS]
    return thumbnail(example, THUMBNAIL_PIXELS)
