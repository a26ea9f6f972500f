"""Checked arguments, remembered because a loop passes the same ones and checking costs most."""

import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from tensorpad._native import fingerprint

T = TypeVar("T")
MOST_REMEMBERED = 1024
NO_ARRAY = np.empty(())  # for a `fingerprint` of arguments alone


def keep(memo: dict[Hashable, T], key: Hashable, value: T) -> None:
    """Add an entry to a memo of bounded size."""
    if len(memo) >= MOST_REMEMBERED:
        memo.clear()  # in one step, so threads need no lock
    memo[key] = value


def remembered(function: Callable[..., T]) -> Callable[..., T]:
    """Memoise a function of one hashable value, such as a dtype, and of a user's arguments.

    Unlike `functools.cache`, this takes lists, and tells 1 from 1.0 and 0.0 from -0.0.
    """
    results: dict[Hashable, T] = {}

    def recall(subject: Hashable, *arguments: Any) -> T:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            return function(subject, *arguments)  # a graph would be compiled again as the memo grew
        key = fingerprint(NO_ARRAY, *arguments)
        result = results.get((subject, key))
        if result is None:
            result = function(subject, *arguments)
            if key is not None:
                keep(results, (subject, key), result)
        return result

    return recall
