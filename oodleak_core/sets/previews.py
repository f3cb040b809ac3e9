"""Thumbnails and text snippets for the rows that `oodleak embed` stored."""

import base64
from pathlib import Path

import pandas as pd
import xxhash
from platformdirs import user_cache_path

from oodleak_core.sets.bundle import PREVIEWS, ROWS, SPLIT_ROWS, Bundle, is_embedded
from oodleak_core.sets.split import Role, Split

Embedded = Bundle | Path  # a bundle, or embed's folder, which may hold only a split


def stored_rows(embedded: Embedded) -> pd.DataFrame:
    """The `name` and `digest` of the bundle's rows, and then of those that only the split has."""
    files = [file for name in (ROWS, SPLIT_ROWS) if (file := _folder(embedded) / name).exists()]
    return pd.concat([pd.read_parquet(file, columns=["name", "digest"]) for file in files], ignore_index=True)


def cached_previews(embedded: Embedded) -> Path:
    """Where previews made later go: the user's cache, so that sharing the folder does not share them."""
    key = xxhash.xxh3_64_hexdigest(stored_rows(embedded)["digest"].to_numpy().tobytes())
    return user_cache_path("oodleak") / "previews" / f"{key}.parquet"


def previews_file(embedded: Embedded) -> Path | None:
    own = _folder(embedded) / PREVIEWS
    file = own if own.exists() else cached_previews(embedded)
    return file if file.exists() else None


def read_previews(bundle: Bundle) -> pd.DataFrame:
    """One row a bundle row, with an `image` column of data URLs, a `text` column, or neither."""
    return _as_shown(_stored_previews(bundle).reindex(bundle.rows.index))


def split_previews(split: Split, folder: Path) -> dict[Role, pd.DataFrame]:
    """The previews of each set, as `read_previews` gives a bundle's, for a split that came from `folder`.

    Rows are found by their ids, so the split may have been repaired or cut down since.
    """
    by_name = pd.DataFrame()
    if is_embedded(folder):
        by_name = stored_rows(folder)[["name"]].join(_stored_previews(folder)).drop_duplicates("name").set_index("name")
    found = {}
    for role, rows in split.sets.items():
        ids = [""] * len(rows) if rows.ids is None else rows.ids
        found[role] = _as_shown(by_name.reindex(pd.Index(ids)).reset_index(drop=True))
    return found


def data_url(webp: bytes) -> str:
    return "data:image/webp;base64," + base64.b64encode(webp).decode()


def _folder(embedded: Embedded) -> Path:
    return embedded.folder if isinstance(embedded, Bundle) else embedded


def _stored_previews(embedded: Embedded) -> pd.DataFrame:
    file = previews_file(embedded)
    return pd.read_parquet(file).filter(["image", "text"]) if file else pd.DataFrame()


def _as_shown(previews: pd.DataFrame) -> pd.DataFrame:
    if "image" in previews:
        previews["image"] = [data_url(image) if isinstance(image, bytes) else None for image in previews["image"]]
    return previews
