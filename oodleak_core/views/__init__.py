"""Charts, maps and text that show a result."""
