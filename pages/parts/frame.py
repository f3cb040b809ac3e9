"""What surrounds a page's content: its style, errors, progress and chart drawing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from oodleak_core.support.errors import InputError
from oodleak_core.support.progress import reporting
from oodleak_core.views import charts
from oodleak_core.views.glossary import explained
from oodleak_core.views.report import STYLE
from pages.parts import links
from pages.parts.markdown import plain
from pages.serving.gate import browser_id
from pages.serving.visitors import Visitor, visitor_of

T = TypeVar("T")
PAGE_STYLE = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
SIDEBAR_WIDTH = 280
PAGES = ("Learn", "Explore", "Audit", "Compare", "Reproduce", "Screen")
CLOSE_LABELS = {"titlePadding": 6, "labelPadding": 4}
COMPACT = {  # Streamlit's theme is too airy for a projector
    "config": {"axis": CLOSE_LABELS, "axisX": CLOSE_LABELS, "axisY": CLOSE_LABELS, "legend": {"padding": 0}},
    "padding": {"bottom": 4},
}
PATIENCE_SECONDS = 0.7  # work that ends sooner shows no bar


def open_page(title: str) -> None:
    st.set_page_config(f"{title} · oodleak", "💧", layout="wide", initial_sidebar_state=SIDEBAR_WIDTH)
    st.html(f"<style>{STYLE}{PAGE_STYLE}</style>")
    last_views()[title] = links.arrive(title)
    st.sidebar.title("oodleak", anchor=False)
    with st.sidebar.container(horizontal=True, gap=None, key="navigation"):
        for name in PAGES:
            st.page_link(f"pages/{name.lower()}.py", label=name, query_params=last_views().get(name))


def last_views() -> dict[str, links.Query]:
    """By page, the view that its link in the sidebar opens."""
    return own_state().setdefault("last_views", {})


def visitor() -> Visitor:
    context = get_script_run_ctx()
    session = context.session_id if context else ""
    return visitor_of(browser_id() or session, session)


def own_state() -> dict[str, Any]:
    """For this visitor alone. Unlike a widget's value, it lasts through a change of page and a reload."""
    return visitor().state


def own_folder() -> Path:
    """For this visitor alone, and deleted soon after they leave."""
    return visitor().folder


def kept(name: str, key: object, compute: Callable[[], T]) -> T:
    """This visitor's last result of a kind, computed again when `key` changes."""
    results = own_state().setdefault("kept", {})
    last = results.get(name)
    if last is None or last[0] != key:
        last = results[name] = None  # frees the old result before the new one is made
        last = results[name] = key, compute()
    return last[1]


@contextmanager
def working(ends_run: bool = True) -> Iterator[None]:
    """Show the progress of slow work, and bad input as a message, after which the run ends unless told not to."""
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
        if ends_run:
            st.stop()
    else:
        bar.empty()


def heading(title: str, caption: str, *terms: str) -> None:
    aside = f" &nbsp; :gray[:small[{plain(caption)}]]" if caption else ""
    st.markdown(f"**{title}**{aside}", help=explained(*terms) or None, width="content")


def draw(table: pd.DataFrame, chart: Callable[..., charts.Chart], *options: Any, **widget: Any) -> Any:
    return st.vega_lite_chart(table.reset_index(drop=True), deepcopy(charts.spec(chart, *options) | COMPACT), **widget)
