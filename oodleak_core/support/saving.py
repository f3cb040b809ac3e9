"""Writing a file so that a crash or a full disk leaves the earlier one whole."""

import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oodleak_core.support.errors import InputError


def check_writable(file: Path) -> None:
    """Renaming would replace a read-only file, and `os.access` lets an administrator write anything."""
    if file.exists() and not (os.access(file, os.W_OK) and file.stat().st_mode & stat.S_IWUSR):
        raise InputError(f"{file} is read-only. Choose another name, or make it writable.")


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `file`, with its permissions, only if the block ends well."""
    check_writable(file)
    target = file.resolve()  # a link stays a link
    draft = target.with_name(f".{os.getpid()}-{threading.get_ident()}.{target.name[-50:]}")
    try:
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        if mode is not None:
            draft.touch(mode)  # a private file's draft is private too
        yield draft
        if mode is not None:
            draft.chmod(mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(f"{file} could not be written: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


def save(file: Path, content: str | bytes) -> None:
    with replacing(file) as draft:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
