"""Where the app and its demos lie. It imports nothing heavy, so `oodleak app` starts at once."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent  # a wheel, or a checkout
OWN_BUNDLE = "OODLEAK_BUNDLE"  # the environment variable by which `oodleak app PATH` tells the page
