"""The page router. A link can open a page without it, so every page stands alone."""

import sys
from importlib import import_module

import streamlit as st

names = ("Explore", "Learn", "Audit", "Compare", "Reproduce", "Screen")
pages = [st.Page(f"pages/{name.lower()}.py", title=name, default=name == "Explore") for name in names]
page = st.navigation(pages, position="hidden")

if "oodleak_core.explorer" not in sys.modules:
    # The core takes seconds to import. Meanwhile a blank chart makes the browser fetch its chart library.
    with (opening := st.empty()).container(), st.spinner("Opening oodleak"):
        st.vega_lite_chart(spec={"mark": "point", "data": {"sequence": {"start": 0, "stop": 0}}}, height=1)
        import_module("pages.parts.results")
    opening.empty()

page.run()
