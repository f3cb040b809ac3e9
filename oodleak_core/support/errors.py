"""The one error that is the user's to fix."""

from pathlib import Path

MAX_FILE_BYTES = 16 * 2**30  # unpacked; larger sets go to audit() as memory maps


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""


class NoFeatures(InputError):
    """The files hold raw data, or nothing that can be read."""


def check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path.name} unpacks to {size / 2**30:.0f} GB, and the limit for one file is "
            f"{MAX_FILE_BYTES // 2**30} GB. Save each set as an .npy file, which is read in place."
        )
