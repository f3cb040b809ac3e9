"""Compare: rank the detectors on a benchmark, and see what a leak does to the ranking."""

from functools import partial

import streamlit as st

from oodleak_core.comparison import running
from oodleak_core.comparison.leaderboard import Comparison
from oodleak_core.views.glossary import explained
from oodleak_core.views.report import html
from oodleak_tools.studies import findings, records
from pages.parts import boards, controls, links, uploads
from pages.parts.frame import open_page, plain, working

BENCHMARKS = {
    "held-out": "A held-out class",
    "open-set": "Open-set splits",
    "one-class": "One-class anomalies",
    "openood": "CIFAR-10, near and far",
    "own": "Your own split",
}
OPEN_SET_SPLITS = 5

open_page("Compare")
kind = links.one_of(st.sidebar.selectbox, "Benchmark", "benchmark", BENCHMARKS, "held-out")
top = st.container(horizontal=True, vertical_alignment="center")
top.subheader("Which detector wins?", anchor=False, help=explained("detector", "AUROC", "FPR@95", "AUPR"))

if kind == "openood":
    with working():
        record = records.stored("openood")
    board = boards.Board(plain(findings.method(record)))
    board.finish(record["settings"][0])
    with board.beside:
        st.markdown("**Beside OpenOOD's published AUROCs**")
        st.html(html.table(findings.beside_published(record)))
        st.caption(" ".join(findings.DIFFERENCES["openood"]))
elif kind == "own":
    boards.rank_own_split(uploads.settled(uploads.choose_files(), scores_alone=True))
elif kind == "held-out":
    explorer = controls.open_data(controls.choose_data())
    with top:
        condition = controls.choose_condition()
    setting = controls.choose_setting(explorer, condition)
    with working():
        board = boards.Board(plain(explorer.audit(setting).origin.about))
        found = running.of_setting(explorer, setting, board.follow)
    board.finish(found.to_dict())
    board.show_ranks(partial(running.by_condition, explorer, setting))
else:
    explorer = controls.open_data(controls.choose_data())
    about, settings = running.benchmark_settings(explorer, kind, "head", OPEN_SET_SPLITS)  # type: ignore[arg-type]
    board, runs = boards.Board(about, wide=True), []
    for name, setting in settings.items():
        with working():
            runs.append(running.run_of(explorer, setting, name))
        board.show(Comparison(about, runs.copy()).to_dict(), f"{len(runs)} of {len(settings)} splits so far.")
    board.finish(Comparison(about, runs).to_dict())
