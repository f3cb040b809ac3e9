"""The `oodleak` command. Each command imports what it needs, so that --help is instant."""

import os
import sys
from typing import Annotated

import typer

from oodleak_core.support.errors import InputError
from oodleak_tools.cli.app import app
from oodleak_tools.cli.audit import audit
from oodleak_tools.cli.compare import compare
from oodleak_tools.cli.embed import embed
from oodleak_tools.cli.export import export
from oodleak_tools.cli.output import guard_streams, say
from oodleak_tools.cli.previews import previews
from oodleak_tools.cli.repair import repair
from oodleak_tools.cli.reproduce import reproduce
from oodleak_tools.cli.screen import screen
from oodleak_tools.cli.split import split
from oodleak_tools.cli.sweep import sweep

EXIT_ERROR = 2


cli = typer.Typer(
    help="Find out whether an out-of-distribution benchmark leaks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (app, audit, repair, split, embed, previews, sweep, export, compare, reproduce, screen):
    cli.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"oodleak {version('oodleak')}")
        raise typer.Exit()


@cli.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Options that come before a command."""


def main() -> None:
    # numpy and scipy each bring an OpenBLAS, whose idle threads would spin on the cores that the other needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    guard_streams()
    try:
        cli()
    except Exception as error:  # Python would exit 1, which here means a leak
        cause = str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
        say(f"Error: {cause}", err=True)
        sys.exit(EXIT_ERROR)
