"""What the server does as it starts, while it runs and as it stops."""

import asyncio
import gc
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from streamlit import runtime

from oodleak_tools.cli.app import EVERY_ADDRESS
from pages.serving import gate
from pages.serving.visitors import forget_absent


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    _announce()
    _stop_with_the_terminal()
    tidying = asyncio.create_task(_tidy_after_visitors())
    try:
        yield
    finally:
        # Not left to `atexit`, which does not run when a signal ends the process.
        tidying.cancel()
        if maps := sys.modules.get("oodleak_core.views.maps"):
            maps.stop_workers()
        forget_absent(lambda _: False, 0)


def _announce() -> None:
    host = st.get_option("server.address")
    is_everywhere = not host or host in EVERY_ADDRESS
    link = _link("localhost" if is_everywhere else host)
    if gate.is_local():
        print(f"oodleak is at {link}?key={gate.KEY}")
        print("The key lets a browser open your files, so keep this link to yourself.")
    else:
        print(f"oodleak is at {_link(socket.gethostname()) if is_everywhere else link}")
        print("It has no login, and no page takes a path.")
    print("Ctrl+C stops it.", flush=True)
    if not st.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=(f"{link}?key={gate.single_use_key()}",), daemon=True).start()


def _link(host: str) -> str:
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    place = f"[{host}]" if ":" in host else host
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"{scheme}://{place}:{st.get_option('server.port')}/{base}".rstrip("/") + "/"


def _stop_with_the_terminal() -> None:
    """Closing the terminal would otherwise end the process at once, and leave the uploads behind."""
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


async def _tidy_after_visitors() -> None:
    # Streamlit can close a session only until its time to live is up, so a visitor gets half of that to come back.
    grace = st.get_option("server.disconnectedSessionTTL") / 2
    while True:
        await asyncio.sleep(grace / 10)
        await _tidy(grace)


async def _tidy(grace: float) -> None:
    server = runtime.get_instance()
    gone = await asyncio.to_thread(forget_absent, server.is_active_session, grace)
    for visitor in gone:
        for session in visitor.sessions:
            server.close_session(session)  # which frees Streamlit's own copies of uploads and downloads
    if any(visitor.brought_data for visitor in gone):
        from oodleak_core.support.cache import remember

        remember.cache_clear()  # it cannot tell whose results are whose
        gc.collect()
