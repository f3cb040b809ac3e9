"""The export command."""


def export() -> None:
    """Write an interactive page that opens offline."""
