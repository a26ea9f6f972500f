"""Checked arguments, remembered because a loop passes the same ones and checking costs most."""

import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from tensorpad._native import fingerprint

T = TypeVar("T")
_MOST_ENTRIES = 256
_NO_ARRAY = np.empty(0)


def remembered(function: Callable[..., T]) -> Callable[..., T]:
    """Memoise a function of one hashable value, such as a dtype, and of a user's arguments.

    Unlike `functools.cache`, this takes lists, and tells 1 from 1.0 and 0.0 from -0.0.
    """
    results: dict[Hashable, T] = {}

    def recall(subject: Hashable, *arguments: Any) -> T:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            return function(subject, *arguments)  # a graph would be compiled again as the memo grew
        key = fingerprint(_NO_ARRAY, *arguments)
        result = results.get((subject, key))
        if result is None:
            result = function(subject, *arguments)
            if key is not None:
                if len(results) >= _MOST_ENTRIES:
                    results.clear()
                results[subject, key] = result
        return result

    return recall
