"""Sizes under PyTorch's tracers.

A dynamic size is a `SymInt` under `torch.export`, a symbol that looks like an `int` under
`torch.compile`, and a tensor under `torch.jit.trace`. PyTorch's `symbolic_shapes` is imported
inside the functions, because it loads SymPy.
"""

import operator
from typing import Any, cast

import torch
from torch import SymInt, Tensor
from torch.compiler import is_dynamo_compiling, is_exporting

from tensorpad.backends.torch.private import assert_nonnegative, is_jit_tracing
from tensorpad.core.errors import PadError, warn
from tensorpad.core.foreign import Reader


class TorchSymbols(Reader):
    def as_size(self, value: Any, name: str) -> Any:
        if is_exporting() and isinstance(value, Tensor) and not value.is_floating_point():
            return value.item()  # a symbol
        if not self.is_symbol(value):
            return operator.index(value)
        if isinstance(value, SymInt):
            return value
        operator.index(value)  # raises for floats and vectors
        return (value.reshape(()) if value.ndim else value).long()

    def is_symbol(self, value: Any) -> bool:
        if isinstance(value, Tensor):
            return is_jit_tracing()
        if not isinstance(value, SymInt) and not (type(value) is int and is_dynamo_compiling()):
            return False

        from torch.fx.experimental.symbolic_shapes import has_static_value

        return not has_static_value(value)

    def proves_nonnegative(self, size: Any) -> bool:
        if isinstance(size, Tensor):
            return False

        from torch.fx.experimental.symbolic_shapes import statically_known_true

        return statically_known_true(size >= 0)

    def assumes_nonnegative(self, size: Any) -> bool:
        # These graphs cannot be compiled again, so they cannot rely on a guard.
        if isinstance(size, Tensor) or is_exporting():
            return self.proves_nonnegative(size)

        from torch.fx.experimental.symbolic_shapes import guard_or_false

        return guard_or_false(size >= 0)

    def require_nonnegative(self, size: Any, rule: str) -> Any:
        if isinstance(size, Tensor):
            if operator.index(size) < 0:
                raise PadError(rule)
            # A trace drops assertions, but this operator stays in it and fails on a negative size.
            return torch.zeros((0, cast(int, size))).shape[1]
        if torch.onnx.is_in_onnx_export():
            warn(f"{rule}, which ONNX cannot check; give the dynamic axis a min and a max")
        assert_nonnegative(size, rule)
        return size

    def larger(self, one: Any, other: Any) -> Any:
        if isinstance(one, Tensor) or isinstance(other, Tensor):
            return (one + other + abs(one - other)) // 2
        return torch.sym_max(one, other)

    def fix(self, symbol: Any, name: str) -> Any:
        if isinstance(symbol, Tensor):
            return super().fix(symbol, name)

        from torch.fx.experimental.symbolic_shapes import guard_scalar

        return guard_scalar(symbol)
