"""The leaderboard as HTML, for the page and the notebook."""

from oodleak_core.comparison import leaderboard_text, leaderboard_words
from oodleak_core.views.report import macros

html = macros("oodleak_core.comparison", "leaderboard.html", leaderboard_text=leaderboard_text, words=leaderboard_words)
