"""Checked arguments, remembered because a loop passes the same ones and checking costs most."""

import functools
from collections.abc import Callable, Hashable
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from tensorpad._native import fingerprint
from tensorpad.core import foreign

T = TypeVar("T")
MOST_ENTRIES = 1024
NO_ARRAY = np.empty(())  # for a `fingerprint` of arguments alone
_LONGEST = 64
_MISSING: Any = object()


def keep(cache: dict[Hashable, T], key: Hashable, value: T) -> None:
    """Add an entry to a cache of bounded size."""
    if len(cache) >= MOST_ENTRIES:
        cache.clear()  # in one step, so threads need no lock
    cache[key] = value


def key_of(value: Any, depth: int = 0) -> Hashable | None:
    """Return a key for a plain value: a number, a text, a small array, or a few of those nested.

    Unlike the value itself, it tells 1 from 1.0 and True, and 0.0 from -0.0.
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
    """Let a dict of axes be part of a key. Other dicts are not, since one may be a fill."""
    return MappingProxyType(value) if type(value) is dict else value


def cached(function: Callable[..., T]) -> Callable[..., T]:
    """Remember a function of one hashable value, such as a dtype, and of a user's arguments.

    Calls whose arguments are not plain are not remembered. A result must not refer to a mutable
    argument, which the user may change later.
    """
    results: dict[Hashable, T] = {}

    @functools.wraps(function)
    def recall(subject: Hashable, *arguments: Any) -> T:
        if foreign.active_compiler() is not None:
            return function(subject, *arguments)  # it would compile again whenever the cache grew
        key = fingerprint(NO_ARRAY, *arguments) or key_of(arguments)
        result: T = results.get((subject, key), _MISSING)
        if result is _MISSING:
            result = function(subject, *arguments)
            if key is not None:
                keep(results, (subject, key), result)
        return result

    return recall
