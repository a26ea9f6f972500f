"""Calls that a tracer has to keep whole, or leave alone."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tensorpad.core.errors import PadError

Function = TypeVar("Function", bound=Callable[..., Any])


class Deferred(PadError):
    """Raised on meeting a value of which nothing is known until its graph runs."""

    def record(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Put the user's call in the graph, and return what stands for its result."""
        raise NotImplementedError


def unconverted(function: Function) -> Function:
    """Keep TensorFlow's AutoGraph from rewriting `function` and all that it calls."""
    vars(function)["autograph_info__"] = None
    return function


def deferrable(function: Function) -> Function:
    """Make a public function that goes into a graph whole if it meets a `Deferred`."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except Deferred as deferred:
            return deferred.record(call, *arguments, **keywords)

    return cast(Function, unconverted(call))
