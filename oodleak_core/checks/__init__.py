"""One file a check, the verdict that joins them, and repair."""
