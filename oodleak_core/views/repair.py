"""A repair as text for the terminal, and as HTML for a notebook."""

from collections.abc import Sequence

import pandas as pd

from oodleak_core.views.text import wrap

MOST_ROWS = 5


def as_text(sentences: Sequence[str], aurocs: pd.DataFrame) -> str:
    return "\n".join([*map(wrap, sentences), "", aurocs.to_string()])


def as_html(sentences: Sequence[str], aurocs: pd.DataFrame, removed: pd.DataFrame) -> str:
    from oodleak_core.views.report import STYLE, html

    parts = [html.finding(sentences[0], " ".join(sentences[1:])), html.table(aurocs)]
    if len(removed):
        parts.append('<div class="oodleak"><p>The first removed rows. <code>.removed</code> lists them all.</p></div>')
        parts.append(html.table(removed.head(MOST_ROWS).set_index("row")))
    return f'<style>{STYLE}</style><div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
