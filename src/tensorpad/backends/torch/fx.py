"""The proxies of `torch.fx.symbolic_trace`.

A proxy has no rank, so the pad cannot be planned while tracing. Instead the user's call is recorded
as one node, which calls tensorpad when the graph runs.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch.fx import Proxy
from torch.fx.node import map_aggregate

from tensorpad.backends.base import Backend
from tensorpad.backends.deferring import Deferred

_CONSTANTS = (Proxy, torch.Tensor, int, float, complex, str, range, type(None))


class _DeferredToGraph(Deferred):
    def __init__(self, proxy: Proxy) -> None:
        super().__init__(
            "sizes are unknown under torch.fx; give traced widths to tp.pad, not to a PadSpec"
        )
        self.tracer: Any = proxy.tracer

    def record(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        stored = map_aggregate((arguments, keywords), self._stored)
        return self.tracer.create_proxy("call_function", function, *stored)

    def _stored(self, value: Any) -> Any:
        """Store a value that fx cannot write as code, such as a `PadSpec`, on the root module."""
        if isinstance(value, _CONSTANTS) and not type(value).__module__.startswith("numpy"):
            return value
        name = self.tracer.get_fresh_qualname("_tensorpad_constant")
        setattr(self.tracer.root, name, value)
        return self.tracer.create_proxy("get_attr", name, (), {})


class ProxyBackend(Backend):
    def _defer(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise _DeferredToGraph(arguments[0])

    as_array = as_dtype = as_size = entries = lengths = to_numpy = items_of = check_mutable = _defer


BACKEND = ProxyBackend(None, (Proxy,))
