"""What the app holds for each browser: its files, its answers and its results. They go soon after it leaves."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(eq=False)
class Visitor:
    folder: Path
    state: dict[str, Any] = field(default_factory=dict)
    sessions: set[str] = field(default_factory=set)  # Streamlit opens one for each tab, and for each reload
    last_seen: float = field(default_factory=time.monotonic)
    brought_data: bool = False


_visitors: dict[str, Visitor] = {}
_changing = threading.Lock()


def visitor_of(browser: str, session: str) -> Visitor:
    with _changing:
        if browser not in _visitors:
            _visitors[browser] = Visitor(Path(tempfile.mkdtemp(prefix="oodleak-")))
        visitor = _visitors[browser]
        visitor.sessions.add(session)
        visitor.last_seen = time.monotonic()
        return visitor


def forget_absent(is_open: Callable[[str], bool], seconds: float) -> list[Visitor]:
    """Delete the folders of those who have had no open session for this long, and return them."""
    with _changing:
        now = time.monotonic()
        for visitor in _visitors.values():
            if any(map(is_open, visitor.sessions)):
                visitor.last_seen = now
        absent = [browser for browser, visitor in _visitors.items() if now - visitor.last_seen >= seconds]
        gone = [_visitors.pop(browser) for browser in absent]
    for visitor in gone:
        visitor.state.clear()  # first, since Windows cannot delete a file that is mapped into memory
        shutil.rmtree(visitor.folder, ignore_errors=True)
    return gone
