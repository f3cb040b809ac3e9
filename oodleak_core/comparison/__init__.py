"""The detector collection and the leaderboard."""
