"""What surrounds a page's content: its style, errors, progress and chart drawing."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import pandas as pd
import streamlit as st

from oodleak_core.sets.errors import InputError
from oodleak_core.sets.progress import reporting
from oodleak_core.views import charts
from oodleak_core.views.report import STYLE

PAGE_STYLE = """
[data-testid="stMainBlockContainer"] { padding: 1.4rem 3rem 4rem 2.5rem; max-width: 1500px; }
[data-testid="stHeader"], [data-testid="stHeader"] div { background: transparent; pointer-events: none; }
[data-testid="stHeader"] button { pointer-events: auto; }
[data-testid="stSidebarHeader"] { height: 1.8rem; margin-bottom: 0; }
#vg-tooltip-element img { width: 96px; }
"""
PATIENCE_SECONDS = 0.7  # work that ends sooner shows no bar


def open_page(title: str) -> None:
    st.set_page_config(page_title=f"{title} · oodleak", page_icon="💧", layout="wide")
    st.html(f"<style>{STYLE}{PAGE_STYLE}</style>")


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
    except InputError as error:
        bar.error(plain(str(error)), icon=":material/error:")
        st.stop()
    bar.empty()


def heading(title: str, caption: str) -> None:
    st.markdown(f"**{title}** &nbsp; :gray[:small[{plain(caption)}]]")


def draw(table: pd.DataFrame, chart: Callable[..., charts.Chart], *options: Any, **widget: Any) -> Any:
    return st.vega_lite_chart(table, deepcopy(charts.spec(chart, *options)), **widget)
