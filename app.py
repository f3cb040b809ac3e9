"""The page router. A link can open a page without it, so every page stands alone."""

import sys
from importlib import import_module

import streamlit as st

page = st.navigation([st.Page("pages/explore.py", title="Explore", default=True)], position="hidden")

if "oodleak_core.explorer" not in sys.modules:
    # The core takes seconds to import. Meanwhile a blank chart makes the browser fetch its chart library.
    with (opening := st.empty()).container(), st.spinner("Opening oodleak"):
        st.vega_lite_chart(spec={"mark": "point", "data": {"sequence": {"start": 0, "stop": 0}}}, height=1)
        import_module("pages.parts.examples")
    opening.empty()

page.run()
