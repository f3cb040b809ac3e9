"""One thread-safe cache for the process, bounded in bytes."""

import threading
from collections.abc import Callable, Hashable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

import cachetools
import numpy as np

CACHE_BYTES = 2 * 2**30
ENTRY_BYTES = 10_000  # what an entry costs beyond its arrays
Value = TypeVar("Value")
Method = TypeVar("Method", bound=Callable[..., Any])


def heap_bytes(value: Any) -> int:
    """The bytes in the arrays that `value` owns. Views and memory maps cost nothing more."""
    if isinstance(value, np.ndarray):
        return value.nbytes if value.flags.owndata else 0
    parts = value.values() if isinstance(value, Mapping) else getattr(value, "__dict__", {}).values()
    return sum(map(heap_bytes, parts))


KEPT: cachetools.LRUCache[Any, Any] = cachetools.LRUCache(CACHE_BYTES, lambda value: ENTRY_BYTES + heap_bytes(value))


@cachetools.cached(KEPT, lambda key, compute: key, condition=threading.Condition())
def remember(key: Hashable, compute: Callable[[], Value]) -> Value:
    """What `compute` gives, kept under `key`. Threads share one computation."""
    return compute()


def remembered(method: Method) -> Method:
    """Cache a method by its owner's `content_key` and its arguments."""

    @wraps(method)
    def cached(owner: Any, *arguments: Any) -> Any:
        return remember((owner.content_key, method.__qualname__, *arguments), lambda: method(owner, *arguments))

    return cast(Method, cached)
