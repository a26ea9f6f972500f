"""Where PyTorch, JAX and Dask need other steps than the array API's in the computed modes."""

import sys
from contextlib import nullcontext
from typing import Any

from array_api_compat import is_dask_array, is_jax_array

from tensorpad.backends.namespace import is_tensor, resized
from tensorpad.ops.computed_line import Line
from tensorpad.ops.computed_numpy import numpy_ramp_operands


def line_type_for(array: Any) -> type[Line]:
    if is_tensor(array):
        return TorchLine
    if is_jax_array(array):
        return JaxLine
    return DaskLine if is_dask_array(array) else Line


class TorchLine(Line):
    def lacks_doubles(self) -> bool:
        return bool(self.data.device.type == "mps")  # the standard query cannot be traced


class JaxLine(Line):
    """Keeps XLA from rounding otherwise than NumPy, which would move an integer result by one."""

    def grow(self, mode: str, before: int, after: int, setting: tuple[Any, Any]) -> None:
        whole = self.has_kind(self.data, ("bool", "integral"))
        with sys.modules["jax"].enable_x64(True) if whole else nullcontext():
            super().grow(mode, before, after, setting)

    def climb(self, steps: Any, rise: Any, width: int) -> Any:
        product = super().climb(steps, rise, width)
        return self.xp.where(product == product, product, rise)  # not fused with the next sum

    def divide(self, values: Any, count: int) -> Any:
        # A divisor that is visibly constant would become a multiplication by its reciprocal.
        return values / self.xp.where(values == values, count, values)

    def count(self, width: int, like: Any) -> Any:
        return sys.modules["jax"].lax.optimization_barrier(super().count(width, like))

    def lacks_doubles(self) -> bool:
        return not sys.modules["jax"].config.jax_enable_x64


class DaskLine(Line):
    """Cuts each block to the chunks of the data beside it, and no longer than the longest."""

    def __init__(self, data: Any, axis: int) -> None:
        super().__init__(data, axis)
        self.longest = max(data.chunks[axis])

    def stretch(self, block: Any, width: int) -> Any:
        chunks = list(self.data.chunks)
        chunks[self.axis] = block.chunks[self.axis]
        block = block.rechunk(tuple(chunks))
        if block.shape[self.axis] == width:
            return block
        chunks[self.axis] = self.longest
        shape = resized(self.data.shape, self.axis, width)
        return self.xp.broadcast_to(block, shape, chunks=tuple(chunks))

    def count(self, width: int, like: Any) -> Any:
        return sys.modules["dask.array"].arange(width, chunks=self.longest).astype(like.dtype)

    def ramp_operands(self, end: Any, edge: Any) -> tuple[Any, Any]:
        if is_dask_array(getattr(end, "value", end)):
            return super().ramp_operands(end, edge)
        return numpy_ramp_operands(end, edge)

    def median(self, block: Any) -> Any:
        return self.xp.median(block, axis=self.axis, keepdims=True)

    def ordered(self, block: Any) -> Any:
        return block

    def lacks_doubles(self) -> bool:
        return False

    def has_kind(self, block: Any, kind: str | tuple[str, ...]) -> bool:
        return block.dtype.kind in "biufc" and super().has_kind(block, kind)
