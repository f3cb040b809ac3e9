"""What surrounds a page's content: its style, errors, progress and chart drawing."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import reporting
from oodleak_core.views import charts
from oodleak_core.views.glossary import explained
from oodleak_core.views.report import STYLE

T = TypeVar("T")
PAGE_STYLE = """
[data-testid="stMainBlockContainer"] { padding: 1.4rem 3rem 4rem 2.5rem; max-width: 1500px; }
[data-testid="stHeader"], [data-testid="stHeader"] div { background: transparent; pointer-events: none; }
[data-testid="stHeader"] button { pointer-events: auto; }
[data-testid="stSidebarHeader"] { height: 1.8rem; margin-bottom: 0; }
[data-testid="stSidebar"] h1 { padding: 0 0 0.8rem; }
.st-key-navigation { display: grid; grid-template-columns: repeat(3, auto); margin-left: -0.5rem; }
.st-key-navigation a { margin: 0; }
.st-key-navigation [data-testid="stElementContainer"] { margin: 0; }
.st-key-steps button { min-height: 2rem; text-align: left; }
.st-key-words [data-testid="stMarkdown"] p { font-size: 1.1rem; }
.st-key-words [data-testid="stButtonGroup"] button { padding: 0.25rem 0.6rem; }
[data-testid="stVegaLiteChart"] { overflow-x: auto; max-width: 100%; }
[class*="st-key-beside_"], :has(> [class*="st-key-beside_"]) { min-width: min(320px, 100%); }
@media (max-width: 640px) {
  [data-testid="stMainBlockContainer"] { padding: 2.8rem 1rem 4rem; }
  canvas.marks { max-width: calc(100vw - 2rem); height: auto !important; }
}
#vg-tooltip-element img { width: 96px; }
"""
PAGES = ("Learn", "Explore", "Audit", "Compare", "Reproduce", "Screen")
PATIENCE_SECONDS = 0.7  # work that ends sooner shows no bar


def open_page(title: str) -> None:
    st.set_page_config(page_title=f"{title} · oodleak", page_icon="💧", layout="wide")
    st.html(f"<style>{STYLE}{PAGE_STYLE}</style>")
    st.sidebar.title("oodleak", anchor=False)
    with st.sidebar.container(horizontal=True, gap=None, key="navigation"):
        for name in PAGES:
            st.page_link(f"pages/{name.lower()}.py", label=name)


def is_local() -> bool:
    """Whether only this machine can reach the app. If not, no visitor may name a path on it."""
    return st.get_option("server.address") in ("localhost", "127.0.0.1", "::1")


def own_folder() -> Path:
    """A folder for this visitor alone, which is deleted when their session ends."""
    if "own_folder" not in st.session_state:
        st.session_state["own_folder"] = tempfile.TemporaryDirectory(prefix="oodleak-", ignore_cleanup_errors=True)
    return Path(st.session_state["own_folder"].name)


def kept(name: str, key: object, compute: Callable[[], T]) -> T:
    """This visitor's last result of a kind, computed again when `key` changes. No one else can reach it."""
    if st.session_state.get(f"kept_{name}", (object(),))[0] != key:
        st.session_state.pop(f"kept_{name}", None)
        st.session_state[f"kept_{name}"] = key, compute()
    return st.session_state[f"kept_{name}"][1]


def plain(text: str) -> str:
    """Escape Markdown, so that a user's text stays text."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


@contextmanager
def working() -> Iterator[None]:
    """Show the progress of slow work, and bad input as a message that ends the run."""
    bar, due = st.empty(), time.monotonic() + PATIENCE_SECONDS

    def show(task: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() > due and total > 1:
            due = time.monotonic() + 0.1
            bar.progress(done / total, task)

    try:
        with reporting(show):
            yield
    except (InputError, OSError) as error:
        bar.error(plain(str(error)), icon=":material/error:")
        st.stop()
    bar.empty()


def heading(title: str, caption: str, *terms: str) -> None:
    aside = f" &nbsp; :gray[:small[{plain(caption)}]]" * bool(caption)
    st.markdown(f"**{title}**{aside}", help=explained(*terms) or None, width="content")


def draw(table: pd.DataFrame, chart: Callable[..., charts.Chart], *options: Any, **widget: Any) -> Any:
    return st.vega_lite_chart(table, deepcopy(charts.spec(chart, *options)), **widget)
