"""Make the thumbnails or text snippets of what `embed` wrote, from any copy of its source."""

import io
import json
from pathlib import Path

import pandas as pd
from PIL import Image

from oodleak_core.sets.previews import Embedded, cached_previews, stored_rows
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import user_path
from oodleak_core.support.progress import track
from oodleak_core.support.saving import replacing, save
from oodleak_tools.sources.layout import Example, Reading, Source
from oodleak_tools.sources.source import TORCHVISION, UNREADABLE, digest, open_source

THUMBNAIL_PIXELS = 64
SNIPPET_CHARACTERS = 240


def save_previews(embedded: Embedded, source: Source, file: Path) -> int:
    """Write a preview of each stored row that `source` holds, and return how many there are."""
    rows = stored_rows(embedded)
    wanted = set(rows["digest"].tolist())
    # Rows under a stored name come first, so the source that was embedded is not read whole.
    order = (~source.rows["name"].isin(rows["name"])).to_numpy().argsort(kind="stable")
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
        raise InputError("None of this source's examples was embedded there. Is it the same data set?")
    column = [made.get(key) for key in rows["digest"].tolist()]
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as draft:
        pd.DataFrame({"text" if source.is_text else "image": column}).to_parquet(draft, compression="zstd")
    return sum(cell is not None for cell in column)


def remember_source(embedded: Embedded, source: str, reading: Reading) -> None:
    """Note where the source lies in the user's cache, so that the path is in nothing that they share."""
    note = {
        "source": source if source.startswith(TORCHVISION) else str(user_path(source).resolve()),
        "roots": [str(root.resolve()) for root in reading.roots],
        "text_column": reading.text_column,
        "label_column": reading.label_column,
        "roles": dict(reading.roles),
    }
    file = _note_file(embedded)
    file.parent.mkdir(parents=True, exist_ok=True)
    save(file, json.dumps(note))


def remembered_source(embedded: Embedded) -> tuple[str, Reading] | None:
    """The source that this user embedded it from, if that is still in place."""
    try:
        note = json.loads(_note_file(embedded).read_text(encoding="utf-8"))
    except FileNotFoundError:
        return None
    source, roots = note.pop("source"), tuple(map(Path, note.pop("roots")))
    return (source, Reading(roots, **note)) if source.startswith(TORCHVISION) or Path(source).exists() else None


def restore_previews(embedded: Embedded) -> int:
    """Make the previews in the user's cache, from the remembered source. Returns how many there are."""
    if (remembered := remembered_source(embedded)) is None:
        raise InputError("The source is not known on this machine, or has moved. Name it.")
    return save_previews(embedded, open_source(*remembered), cached_previews(embedded))


def thumbnail(image: Image.Image, pixels: int) -> bytes:
    image.thumbnail((pixels, pixels))
    image.save(buffer := io.BytesIO(), "WEBP", quality=75)
    return buffer.getvalue()


def _note_file(embedded: Embedded) -> Path:
    return cached_previews(embedded).with_suffix(".json")


def _shrink(example: Example) -> bytes | str:
    if isinstance(example, str):
        return " ".join(example.split())[:SNIPPET_CHARACTERS]
    return thumbnail(example, THUMBNAIL_PIXELS)
