"""Progress of long loops, reported to whichever interface is listening."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]  # task, steps done, steps in all

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


@contextmanager
def reporting(listener: Listener) -> Iterator[None]:
    """Send this thread's progress to `listener` for the length of the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(task, done, total)


def track(steps: Sequence[T], task: str) -> Iterator[T]:
    """Yield `steps`, reporting each one as it is finished."""
    for done, step in enumerate(steps, 1):
        yield step
        report(task, done, len(steps))
