"""The terminal: safe text, and progress on standard error as bars or, in a log, an occasional line."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import Progress, TaskID

from oodleak_core.support.progress import reporting

QUIET_SECONDS = 1  # work that ends sooner shows nothing
LOG_SECONDS = 5


def printable(text: str) -> str:
    """Keep the escape codes in a user's label from steering the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    if not wanted:
        yield
        return
    console = Console(stderr=True)
    bars = Progress(console=console, transient=True, redirect_stdout=False)
    tasks: dict[str, TaskID] = {}
    due = time.monotonic() + (QUIET_SECONDS if console.is_terminal else LOG_SECONDS)

    def show(task: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() < due or total == 1:
            return
        if console.is_terminal:
            if not tasks:
                cleanup.enter_context(bars)
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total, visible=done < total)
        else:
            due = time.monotonic() + LOG_SECONDS
            print(f"{task}: {done / total:.0%}", file=sys.stderr, flush=True)

    with ExitStack() as cleanup, reporting(show):
        yield
