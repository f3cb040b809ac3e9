"""A table for a paper. It compiles with no package, and uses booktabs and graphicx where the paper loads them."""

import re

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

MOST_SMALL_CHARACTERS = 60  # across a row that still fits the article class's line in \footnotesize
MOST_NAME_CHARACTERS = 20  # a longer name wraps
FLOAT = r"""\begin{table}
\centering
\caption{%(caption)s}
\label{tab:ood-detectors}\smallskip
%(size)s
\setlength{\tabcolsep}{3pt}
\providecommand{\toprule}{\hline\noalign{\smallskip}}\providecommand{\midrule}{\toprule}
\providecommand{\bottomrule}{\hline}
\sbox0{%%
%(tabular)s}
\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\usebox0
\end{table}
"""


def latex_table(table: pd.DataFrame, caption: str) -> str:
    """Every cell is text, and the first row is set in bold."""
    styled = table.style.hide().format(_escaped).format_index(_heading, axis="columns")
    styled = styled.set_properties(subset=(table.index[:1], table.columns[:2]), textbf="--rwrap")
    widths = [max(map(len, cells)) for _, cells in table.items()]
    first_column = "l" if widths[0] <= MOST_NAME_CHARACTERS else "p{9em}"
    tabular = styled.to_latex(hrules=True, column_format=f"@{{}}{first_column}{'r' * len(widths[1:])}@{{}}")
    size = r"\footnotesize" if sum(widths) <= MOST_SMALL_CHARACTERS else r"\scriptsize"
    return FLOAT % {"caption": _escaped(caption), "size": size, "tabular": tabular.rstrip()}


def _heading(name: str) -> str:
    """In two lines, which keeps its column narrow."""
    lines = r"\\".join(map(_escaped, re.split("[ -]", name, maxsplit=1)))
    return rf"\shortstack[r]{{{lines}}}"


def _escaped(words: str) -> str:
    one_line = " ".join(words.split())
    return unicode_to_latex(one_line, unknown_char_policy="replace", unknown_char_warning=False)
