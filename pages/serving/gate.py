"""What every request passes first. It tells browsers apart, and knows the one whose user started the app.

Anyone with an account on a machine can reach its localhost. So the starter's link holds a key, which is swapped for
a cookie and leaves the address bar before the page loads.
"""

import secrets

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oodleak_tools.cli.app import LOOPBACK

KEY = secrets.token_urlsafe(24)
_single_use_keys: set[str] = set()


def middleware() -> list[Middleware]:
    # Streamlit checks the Host header of its socket, but not that of a download.
    hosts = st.get_option("server.allowedHosts") or ["*"]
    return [Middleware(TrustedHostMiddleware, hosts, www_redirect=False), Middleware(Gate)]


def single_use_key() -> str:
    """For a browser's command line, which the machine's other users can read."""
    _single_use_keys.add(key := secrets.token_urlsafe(24))
    return key


def is_local() -> bool:
    """Whether only this machine can reach the app."""
    return st.get_option("server.address") in LOOPBACK


def is_owner() -> bool:
    """Whether this page's visitor started the app, and so may name the files of its machine."""
    return is_local() and _is_key(st.context.cookies.get(_cookie("owner"), ""))


def browser_id() -> str | None:
    """A secret that the tabs of this page's browser share. None if it refuses cookies."""
    return st.context.cookies.get(_cookie("visitor"))


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        if redirect := redirect_for(request):
            return await redirect(scope, receive, send)

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start" and _cookie("visitor") not in request.cookies:
                MutableHeaders(scope=message).append("set-cookie", _cookie_header("visitor", secrets.token_urlsafe(24)))
            await send(message)

        await self.app(scope, receive, send_with_cookie)


def redirect_for(request: Request) -> RedirectResponse | None:
    """To the same page without the key. Explore is the home page, and Streamlit knows it by no other name."""
    path, key = request.url.path, request.query_params.get("key")
    page = "./" if path.endswith("/explore") else f"./{path.rpartition('/')[2]}"
    if key is None and not path.endswith("/explore"):
        return None
    query = request.url.remove_query_params("key").query
    response = RedirectResponse(f"{page}?{query}" if query else page)
    if key and (_is_key(key) or key in _single_use_keys):
        _single_use_keys.discard(key)
        response.headers.append("set-cookie", _cookie_header("owner", KEY))
    return response


def _is_key(given: str) -> bool:
    return secrets.compare_digest(given.encode(), KEY.encode())


def _cookie(kind: str) -> str:
    """Browsers share cookies between ports, and two apps must not overwrite each other's."""
    return f"oodleak-{kind}-{st.get_option('server.port')}"


def _cookie_header(kind: str, value: str) -> str:
    return f"{_cookie(kind)}={value}; Path=/; HttpOnly; SameSite=Lax"
