"""Writing a file so that a crash or a full disk leaves the earlier one whole."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `file` only if the block ends well."""
    draft = file.with_name(f".{os.getpid()}-{threading.get_ident()}.{file.name}")
    try:
        yield draft
        draft.replace(file)
    except OSError as error:
        raise OSError(f"{file} could not be written: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


def save(file: Path, content: str | bytes) -> None:
    with replacing(file) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
