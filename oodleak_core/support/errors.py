"""The one error that is the user's to fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_FILE_BYTES = 16 * 2**30  # unpacked; larger sets go to audit() as memory maps


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""


class OnlyScores(InputError):
    """The files hold detectors' scores and no features, so they can be ranked and not audited."""


def check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path.name} unpacks to {size / 2**30:.0f} GB, and the limit for one file is "
            f"{MAX_FILE_BYTES // 2**30} GB. Save each set as an .npy file, which is read in place."
        )


def saved_twice(source: str) -> InputError:
    return InputError(
        f"{source} holds more than can be read from it, as when one open file is saved into twice. "
        "Save the parts joined, or each in a file of its own."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file and the cause when a library cannot read it. On damaged bytes they raise errors of every kind."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0].partition(". ")[0]
        cause = cause.replace(str(path), path.name)[:200].rstrip(".") or "it ends too soon"
        raise InputError(f"{path.name} cannot be read, and may be damaged or of another kind: {cause}.") from None
