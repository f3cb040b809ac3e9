"""Users' text inside Streamlit's Markdown."""

import re


def plain(text: str) -> str:
    """Escape Markdown, so that a user's text stays text."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
