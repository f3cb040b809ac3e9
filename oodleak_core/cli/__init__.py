"""The `oodleak` command. Each command imports what it needs, so that --help is instant."""

import os
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from oodleak_core.cli.bundles import embed, previews, sweep
from oodleak_core.cli.experiments import compare, reproduce
from oodleak_core.cli.output import say
from oodleak_core.cli.screen import screen
from oodleak_core.cli.splits import audit, repair
from oodleak_core.sets.errors import InputError
from oodleak_core.sets.places import APP_FOLDER, OWN_BUNDLE

EXIT_ERROR = 2


def app(
    path: Annotated[str | None, Argument(help="A bundle folder to open beside the demos.")] = None,
    port: Annotated[int | None, Option(show_default="8501, or the next free one")] = None,
    host: Annotated[str | None, Option(help="Listen here, not on localhost. The app has no login.")] = None,
    browser: Annotated[bool, Option(help="Open a browser tab.")] = True,
) -> None:
    """Open the app."""
    if path:
        from oodleak_core.sets.catalogue import open_bundle

        os.environ[OWN_BUNDLE] = str(open_bundle(path).folder.resolve())
    flags = [f"--server.port={port}"] * bool(port) + ["--server.headless=true"] * (not browser)
    flags += [f"--server.address={host}", "--server.allowedHosts=*"] * bool(host)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "streamlit", "run", str(APP_FOLDER / "app.py"), *flags])


cli = typer.Typer(
    help="Find out whether an out-of-distribution benchmark leaks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (app, audit, repair, embed, previews, sweep, compare, reproduce, screen):
    cli.command()(command)


def main() -> None:
    # numpy and scipy each bring an OpenBLAS, whose idle threads would spin on the cores that the other needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a pipe's code page must not fail a gate
    try:
        cli()
    except Exception as error:  # Python would exit 1, which here means a leak
        cause = str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
        say(f"Error: {cause}", err=True)
        sys.exit(EXIT_ERROR)
