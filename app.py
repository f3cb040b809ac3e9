"""The app: its pages, and the server around them. `streamlit run app.py` starts it."""

import sys
from importlib import import_module

import streamlit as st

from pages.serving.gate import middleware
from pages.serving.lifespan import lifespan

NAMES = ("Explore", "Learn", "Audit", "Compare", "Reproduce", "Screen")


def show_page() -> None:
    pages = [st.Page(f"pages/{name.lower()}.py", title=name, default=name == "Explore") for name in NAMES]
    page = st.navigation(pages, position="hidden")
    opening = st.empty()
    if "oodleak_core.explorer" not in sys.modules:
        # The core takes seconds to import. Meanwhile a blank chart makes the browser fetch its chart library.
        with opening.container(), st.spinner("Opening oodleak"):
            st.vega_lite_chart(spec={"mark": "point", "data": {"sequence": {"start": 0, "stop": 0}}}, height=1)
            import_module("pages.parts.results")
        opening.empty()
    page.run()


app = st.App(show_page, lifespan=lifespan, middleware=middleware())
