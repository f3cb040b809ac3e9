"""Explore drawing constant data: each condition's tables are built once, then only sent and painted."""

import runpy
from collections.abc import Callable
from typing import Any

import streamlit as st

from oodleak_core.explorer.bundle_explorer import Explorer
from oodleak_core.sets.setting import Setting
from oodleak_core.support.paths import APP_FOLDER
from oodleak_core.views import frames
from pages.parts import links


@st.cache_resource
def freeze() -> None:
    def constant(function: Callable[..., Any]) -> Callable[..., Any]:
        results = {}

        def replay(*arguments: Any) -> Any:
            key = (
                links.get("condition"),
                *(value for value in arguments if isinstance(value, Setting)),
            )
            if key not in results:
                results[key] = function(*arguments)
            return results[key]

        return replay

    for name in dir(frames):
        if name.endswith("_frame"):
            setattr(frames, name, constant(getattr(frames, name)))
    st.page_link = lambda *_, **__: None  # type: ignore[assignment]  # the other pages are not in this app
    Explorer.prepare = lambda self, settings: None  # type: ignore[method-assign]
    for name in ("audit", "rows"):
        setattr(Explorer, name, constant(getattr(Explorer, name)))


freeze()
runpy.run_path(str(APP_FOLDER / "pages" / "explore.py"))
