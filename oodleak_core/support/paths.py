"""Where the app, its demos and a user's files lie. It imports nothing heavy, so `oodleak app` starts at once."""

import os
import re
from pathlib import Path

from oodleak_core.support.errors import InputError

_PACKAGE = Path(__file__).resolve().parent.parent
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent  # a wheel, or a checkout
OWN_BUNDLE = "OODLEAK_BUNDLE"  # the environment variable by which `oodleak app PATH` tells the page
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".avif"}
IMAGE_SUFFIXES |= {".jfif", ".jpe", ".jp2", ".heic", ".heif", ".jxl"}  # one that Pillow cannot read is then reported


def user_path(given: str | Path) -> Path:
    """A path as someone typed or pasted it: perhaps in quotes, or from `~`."""
    text = str(given) if os.path.lexists(given) else str(given).strip().strip("\"'“”‘’")
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for a user who does not exist)
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        pass
    except (OSError, ValueError) as error:
        raise InputError(f"The path {text[:80]} cannot be opened: {getattr(error, 'strerror', error)}.") from None
    return path


def natural_order(name: str | Path) -> list[tuple[str, int]]:
    """A sort key that puts `part2` before `part10`."""
    pieces = re.findall(r"(\D*)(\d{0,30})", str(name).casefold())
    return [(text, int(digits or -1)) for text, digits in pieces]


def visible_files(folder: Path) -> list[Path]:
    return [file for file in files_below(folder) if not file.name.startswith(".")]


def files_below(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Every file below `folder` but macOS's own, in order. A folder whose name begins with a dot counts as one file.

    Unlike rglob it follows links to folders, though not round in a circle.
    """
    if (real := folder.resolve()) in above:
        return []
    files = []
    for entry in sorted(folder.glob("*")):
        if not entry.name.startswith(("._", ".DS_Store", "__MACOSX")):
            is_opened = entry.is_dir() and not entry.name.startswith(".")
            files += files_below(entry, (*above, real)) if is_opened else [entry]
    return files
