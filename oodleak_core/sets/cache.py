"""One thread-safe cache for the process, bounded in bytes."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import cachetools
import numpy as np

from oodleak_core.sets.arrays import HEAP_BYTES

CACHE_BYTES = 2 * HEAP_BYTES
ENTRY_BYTES = 10_000  # what an entry costs beyond its arrays
Method = TypeVar("Method", bound=Callable[..., Any])


def heap_bytes(value: Any) -> int:
    """The bytes in the arrays that `value` owns. Views and memory maps cost nothing more."""
    if isinstance(value, np.ndarray):
        return value.nbytes if value.flags.owndata else 0
    parts = value.values() if isinstance(value, Mapping) else getattr(value, "__dict__", {}).values()
    return sum(map(heap_bytes, parts))


_cache: cachetools.LRUCache[Any, Any] = cachetools.LRUCache(CACHE_BYTES, lambda value: ENTRY_BYTES + heap_bytes(value))
_changed = threading.Condition()


def remembered(method: Method) -> Method:
    """Cache a method by its owner's `content_key` and its arguments. Threads share one computation."""

    def key(owner: Any, *arguments: Any) -> tuple[Any, ...]:
        return owner.content_key, method.__qualname__, *arguments

    return cast(Method, cachetools.cached(_cache, key, condition=_changed)(method))


def forget_all() -> None:
    with _changed:
        _cache.clear()
