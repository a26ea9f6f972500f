"""Caches of parsed arguments. Loops repeat the same call, and parsing is most of a small pad."""

import functools
from collections.abc import Callable, Hashable
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from tensorpad._native import fingerprint
from tensorpad.core import foreign

T = TypeVar("T")
MOST_ENTRIES = 1024
NO_ARRAY = np.empty(())  # a dummy array, to take a `fingerprint` of other arguments only
_LONGEST = 64
_MISSING: Any = object()


def keep(cache: dict[Hashable, T], key: Hashable, value: T) -> None:
    """Add an entry to a cache of bounded size."""
    if len(cache) >= MOST_ENTRIES:
        cache.clear()  # clearing is atomic, so threads need no lock
    cache[key] = value


def key_of(value: Any, depth: int = 0) -> Hashable | None:
    """Return a cache key for a plain value, or `None` for any other value.

    Plain values are numbers, short strings, small arrays, and short nested sequences of those.
    Unlike the value itself, the key distinguishes 1 from 1.0 and True, and 0.0 from -0.0.
    """
    if key := fingerprint(NO_ARRAY, value):  # the usual kinds, in C++
        return key
    if type(value) is complex:
        return repr(value)
    if isinstance(value, (str, bytes)):
        return (type(value), value) if len(value) <= _LONGEST else None
    entries = value.items() if isinstance(value, MappingProxyType) else value
    if not isinstance(value, (tuple, list, MappingProxyType)) or len(value) > _LONGEST or depth > 3:
        return None
    keys = [key_of(entry, depth + 1) for entry in entries]
    return None if None in keys else (type(value), *keys)


def by_content(value: Any) -> Any:
    """Wrap an `{axis: value}` dict so that `key_of` makes a key from its contents.

    An unwrapped dict gets no key, because it may be the fill of an object array.
    """
    return MappingProxyType(value) if type(value) is dict else value


def cached(function: Callable[..., T]) -> Callable[..., T]:
    """Cache a function whose first argument is hashable and whose others come from the user.

    A call is cached only if `key_of` can make a key for those other arguments. The result must not
    refer to a mutable argument, because the user may change that later.
    """
    results: dict[Hashable, T] = {}

    @functools.wraps(function)
    def recall(subject: Hashable, *arguments: Any) -> T:
        if foreign.active_compiler() is not None:
            # torch.compile would recompile whenever the cache grew.
            return function(subject, *arguments)
        key = fingerprint(NO_ARRAY, *arguments) or key_of(arguments)
        result: T = results.get((subject, key), _MISSING)
        if result is _MISSING:
            result = function(subject, *arguments)
            if key is not None:
                keep(results, (subject, key), result)
        return result

    return recall
