import sys

import pytest
from hypothesis import settings

from oodleak_tools import cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Keep maps and previews out of the user's cache."""
    for module in ("core.sets.previews", "core.views.maps", "tools.screening.encoders"):
        monkeypatch.setattr(f"oodleak_{module}.user_cache_path", lambda name: tmp_path / "cache")


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command line, and return its exit code, standard output and standard error."""

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["oodleak", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call
