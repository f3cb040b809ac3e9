"""The demos that ship with the app, and finding a bundle by name or path."""

from pathlib import Path

from oodleak_core.sets.bundle import MANIFEST, Bundle, read_bundle, read_manifest
from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import APP_FOLDER, user_path
from oodleak_core.support.wording import listing


def demos() -> dict[str, Path]:
    """Each demo's folder by name, the opening one first."""
    folders = [manifest.parent for manifest in (APP_FOLDER / "data").glob(f"*/{MANIFEST}")]
    return {folder.name: folder for folder in sorted(folders, key=lambda f: read_manifest(f).get("place", 0))}


def open_bundle(path: str | Path) -> Bundle:
    """Open a bundle folder, or a demo by its name."""
    return read_bundle(find_bundle(path))


def find_bundle(path: str | Path) -> Path:
    """The user's own folder comes before a demo of its name."""
    folder = user_path(path)
    if not folder.exists() and (demo := demos().get(str(path).casefold())):
        return demo
    if folder.is_file():
        raise InputError(f"{path} is a file, and this needs a bundle folder. `oodleak audit` takes files.")
    if not folder.is_dir():
        raise InputError(f"{path} is not a file, a bundle folder or a demo. The demos are: {listing(demos())}.")
    return folder
