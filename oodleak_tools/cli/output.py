"""What commands print, and where they may write."""

import errno
import io
import os
import sys
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import Any

import typer

from oodleak_core.support.errors import InputError
from oodleak_core.support.paths import user_path
from oodleak_core.support.saving import check_writable
from oodleak_core.support.terminal import printable


class _Unheard(io.FileIO):
    """A pipe or a file that carries on when nobody reads it any more."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EBADF, errno.EINVAL):  # the last is Windows' broken pipe
                raise
            return len(data)


def guard_streams() -> None:
    """The exit code is the verdict, so neither `| head`, a closed stream nor a code page may change it."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, Path(os.devnull).open("w", errors="replace"))  # noqa: SIM115
        elif stream is getattr(sys, f"__{name}__") and not stream.isatty():
            buffer = io.BufferedWriter(_Unheard(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, errors="replace", line_buffering=True))
        else:
            stream.reconfigure(errors="replace")


def say(message: str, err: bool = False) -> None:
    typer.echo(printable(message), err=err)


def check_output(file: Path | None, *suffixes: str, inputs: Iterable[str] = ()) -> None:
    """Refuse before any work is done, and never write over an input."""
    if file is None:
        return
    if user_path(file).is_dir() or file.suffix.lower() not in suffixes or not file.parent.is_dir():
        raise InputError(f"{file} must be a file ending in {' or '.join(suffixes)}, in a folder that exists.")
    check_writable(file)
    is_data = file.suffix.lower() in (".csv", ".npz")
    for given in inputs:
        path = user_path(given).resolve()
        is_inside = file.resolve().is_relative_to(path) or file.parent.resolve().is_relative_to(path)
        if _same(path, file) or (is_data and is_inside and not (path / "rows.parquet").exists()):
            raise InputError(f"{file} is an input, or would be read as one next time. Choose another place.")


def check_apart(*outputs: Path | None) -> None:
    for first, second in combinations(filter(None, outputs), 2):
        if _same(first, second):
            raise InputError(f"Two outputs would both be written to {second}. Give each its own name.")


def _same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)
