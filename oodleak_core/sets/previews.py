"""Thumbnails and text snippets for a bundle's rows, found by their digests."""

import base64
from pathlib import Path

import pandas as pd
import xxhash
from platformdirs import user_cache_path

from oodleak_core.sets.bundle import PREVIEWS, Bundle


def cached_previews(bundle: Bundle) -> Path:
    """Where previews made after the bundle go: the user's cache, so that sharing the bundle does not share them."""
    key = xxhash.xxh3_64_hexdigest(bundle.rows["digest"].to_numpy().tobytes())
    return user_cache_path("oodleak") / "previews" / f"{key}.parquet"


def previews_file(bundle: Bundle) -> Path | None:
    return next((file for file in (bundle.folder / PREVIEWS, cached_previews(bundle)) if file.exists()), None)


def read_previews(bundle: Bundle) -> pd.DataFrame:
    """One row a bundle row, with an `image` column of data URLs, a `text` column, or neither."""
    file = previews_file(bundle)
    previews = pd.read_parquet(file).filter(["image", "text"]) if file else pd.DataFrame(index=bundle.rows.index)
    if "image" in previews:
        previews["image"] = [data_url(image) if image else None for image in previews["image"]]
    return previews


def data_url(webp: bytes) -> str:
    return "data:image/webp;base64," + base64.b64encode(webp).decode()
