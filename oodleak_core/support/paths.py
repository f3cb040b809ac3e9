"""Where the app, its demos and a user's files lie. It imports nothing heavy, so `oodleak app` starts at once."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent  # a wheel, or a checkout
OWN_BUNDLE = "OODLEAK_BUNDLE"  # the environment variable by which `oodleak app PATH` tells the page
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".avif"}
IMAGE_SUFFIXES |= {".jfif", ".jpe", ".jp2", ".heic", ".heif", ".jxl"}  # one that Pillow cannot read is then reported


def visible_files(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Every file below `folder`, in order. Unlike rglob it follows links to folders, though not round in a circle."""
    if (real := folder.resolve()) in above:
        return []
    entries = sorted(entry for entry in folder.glob("*") if not entry.name.startswith((".", "__MACOSX")))
    return [file for entry in entries for file in (visible_files(entry, (*above, real)) if entry.is_dir() else [entry])]
