"""Keeps tracers out of our code: `torch.fx` records a call whole, and AutoGraph skips it."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tensorpad.core.errors import PadError

Function = TypeVar("Function", bound=Callable[..., Any])


class Deferred(PadError):
    """Raised for a `torch.fx` proxy, whose rank and values are unknown until the graph runs."""

    def record(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Add the user's call to the graph as one node, and return the proxy for its result."""
        raise NotImplementedError


def unconverted(function: Function) -> Function:
    """Keep TensorFlow's AutoGraph from rewriting `function` and all that it calls."""
    vars(function)["autograph_info__"] = None
    return function


def deferrable(function: Function) -> Function:
    """Decorate a public function so that it becomes one graph node if it raises `Deferred`."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except Deferred as deferred:
            return deferred.record(call, *arguments, **keywords)

    return cast(Function, unconverted(call))
