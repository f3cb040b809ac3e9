"""The page router. A link can open a page without it, so every page stands alone."""

import streamlit as st

st.navigation([st.Page("pages/explore.py", title="Explore", default=True)], position="hidden").run()
