"""Memoises functions of arrays, which `functools.lru_cache` cannot hash."""

import hashlib
import pickle
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_MAX_ENTRIES = 2  # assessing a split alternates between its history and that of its A/A check


def cache_by_content(function: Callable[P, R]) -> Callable[P, R]:
    """Keep the latest results, by a digest of the pickled arguments. Callers share each result."""

    @lru_cache(maxsize=_MAX_ENTRIES)
    def get_entry(digest: bytes) -> list[R]:
        return []

    @wraps(function)
    def get_result(*args: P.args, **kwargs: P.kwargs) -> R:
        entry = get_entry(hashlib.sha256(pickle.dumps((args, kwargs), protocol=5)).digest())
        if not entry:
            entry.append(function(*args, **kwargs))
        return entry[0]

    return get_result
