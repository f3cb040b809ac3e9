"""The app command."""

import os
import sys
from typing import Annotated

from typer import Argument, Option

from oodleak_core.support.paths import APP_FOLDER, OWN_BUNDLE


def app(
    path: Annotated[str | None, Argument(help="A bundle folder to open beside the demos.")] = None,
    port: Annotated[int | None, Option(show_default="8501, or the next free one")] = None,
    host: Annotated[str | None, Option(help="Listen here, not on localhost. The app has no login.")] = None,
    browser: Annotated[bool, Option(help="Open a browser tab.")] = True,
) -> None:
    """Open the app."""
    if path:
        from oodleak_core.sets.demos import open_bundle

        os.environ[OWN_BUNDLE] = str(open_bundle(path).folder.resolve())
    flags = [f"--server.port={port}"] * bool(port) + ["--server.headless=true"] * (not browser)
    flags += [f"--server.address={host}", "--server.allowedHosts=*"] * bool(host)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "streamlit", "run", str(APP_FOLDER / "app.py"), *flags])
