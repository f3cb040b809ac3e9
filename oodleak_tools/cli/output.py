"""What commands print, and where they may write."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import typer

from oodleak_core.support.errors import InputError
from oodleak_core.support.terminal import printable


def say(message: str, err: bool = False) -> None:
    try:
        typer.echo(printable(message), err=err)
    except BrokenPipeError:  # `| head` must not change the exit code, which is the verdict
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def check_output(file: Path | None, *suffixes: str, inputs: Iterable[str] = ()) -> None:
    """Refuse before any work is done, and never write over an input."""
    if file is None:
        return
    if file.suffix.lower() not in suffixes or not file.parent.is_dir() or file.is_dir():
        raise InputError(f"{file} must be a file ending in {' or '.join(suffixes)}, in a folder that exists.")
    for path in (Path(path).expanduser().resolve() for path in inputs):
        read_again = file.suffix.lower() in (".csv", ".npz") and not (path / "manifest.json").exists()
        if path == file.resolve() or (read_again and path in file.resolve().parents):
            raise InputError(f"{file} is an input, or would be read as one next time. Choose another place.")
