"""The app command."""

import os
import socket
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from oodleak_core.support.paths import APP_FOLDER, OWN_BUNDLE

LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERY_ADDRESS = ("0.0.0.0", "::")


def app(
    path: Annotated[str | None, Argument(help="A bundle folder to open beside the demos.")] = None,
    port: Annotated[int | None, Option(show_default="8501, or the next free one")] = None,
    host: Annotated[str | None, Option(help="Listen here, not on localhost. The app has no login.")] = None,
    browser: Annotated[bool, Option(help="Open a browser tab.")] = True,
) -> None:
    """Open the app."""
    import click
    from streamlit.web.cli import main as streamlit

    if path:
        from oodleak_core.sets.demos import open_bundle

        os.environ[OWN_BUNDLE] = str(open_bundle(path).folder.resolve())
    # In this very process, so that whatever stops the command stops the server.
    with suppress(click.Abort):  # Ctrl+C
        streamlit(["run", str(APP_FOLDER / "app.py"), *server_flags(port, host, browser)], standalone_mode=False)


def server_flags(port: int | None, host: str | None, browser: bool) -> list[str]:
    flags = []
    if port:
        flags.append(f"--server.port={port}")
    if not browser:
        flags.append("--server.headless=true")
    if host:
        flags.append(f"--server.address={host.lower()}")
        flags += [f"--server.allowedHosts={name}" for name in _names_of(host.lower())]
    return flags


def _names_of(host: str) -> list[str]:
    """The Host headers to answer. With any other, a web page could reach the app by pointing its own name here."""
    if host in LOOPBACK:
        return []  # .streamlit/config.toml has them
    if host in EVERY_ADDRESS:
        return ["*"]  # the names by which a whole network knows this machine cannot be listed
    address = f"[{host}]" if ":" in host else host
    return [host, address, "localhost", socket.gethostname()]
