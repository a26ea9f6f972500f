"""The pad as standard operators, for compilers, exporters, tensor subclasses and other devices."""

import operator
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import array_api_compat.torch as xp
import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling, is_dynamo_compiling

from tensorpad.backends.base import Backend
from tensorpad.backends.operators import Namespace, resized
from tensorpad.backends.slicing import source_indices
from tensorpad.backends.torch.private import (
    TracerWarning,
    assert_true,
    is_jit_tracing,
    is_legacy_batch,
)
from tensorpad.backends.torch.symbols import TorchSymbols
from tensorpad.core.errors import PadTypeError
from tensorpad.core.fills import Fill, leaves, map_leaves
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense, inverse, memory_order
from tensorpad.core.runs import AxisMap
from tensorpad.core.sizes import is_at_least, is_nonnegative, is_zero
from tensorpad.core.windows import Windows

# The dtypes that `constant_pad_nd` fills exactly, on every device and after export.
_COMMON_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_COMMON_DTYPES = (*_COMMON_FLOATS, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_LARGEST_EXACT_DOUBLE = 2**53
# Four functions of `array_api_compat` are replaced. Its `arange` compares sizes, which would fix
# symbolic ones. Its `sort` is stable, which ONNX cannot export. Its `concat` and `broadcast_to` use
# operators that the batched tensors of `jacobian(vectorize=True)` lack.
_XP = Namespace(
    xp,
    arange=torch.arange,
    concat=torch.cat,
    sort=lambda tensor, axis: tensor.sort(axis).values,
    broadcast_to=lambda tensor, shape: tensor.expand(shape),
)


class TorchOperators(TorchSymbols, Backend):
    """A complete back end that uses only PyTorch's operators, and none of our kernels."""

    has_symbols = True

    def __init__(self) -> None:
        super().__init__(_XP, (Tensor,))

    def dims(self, array: Any) -> Any:
        return array.ndim

    def shape(self, array: Any) -> Any:
        return tuple(array.shape)

    def dtype(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def has_doubles(self, array: Any) -> bool:
        return bool(array.device.type != "mps")

    def entries(self, value: Any) -> Any:
        return list(value.unbind()) if isinstance(value, Tensor) and value.ndim else value

    def to_numpy(self, value: Any) -> Any:
        try:
            return value.cpu().resolve_conj().resolve_neg().clone().numpy()
        except RuntimeError as error:  # it requires a gradient, or has no data
            raise TypeError(str(error)) from None

    def to_list(self, array: Any) -> Any:
        with _quietly():
            return array.tolist()

    def constant(self, value: Any, like: Any, dtype: Any = None) -> Any:
        if isinstance(value, Tensor):  # a fill, or a size under `torch.jit.trace`
            return self.to_device(value, like).to(like.dtype if dtype is None else dtype)
        dtype, value = like.dtype if dtype is None else dtype, 0 if value is None else value
        if isinstance(value, (list, np.ndarray)) or (dtype == torch.uint64 and value >= 2**63):
            with _quietly():
                return self.to_device(torch.tensor(value, dtype=dtype, device="cpu"), like)
        value = int(value) if isinstance(value, bool) else value  # `torch.jit.trace` takes no bool
        return torch.full((), value, dtype=dtype, device=like.device)  # no transfer from the host

    def to_device(self, array: Any, like: Any) -> Any:
        if array.device == like.device:
            return array
        # A blocking copy would wait for all work on the stream.
        return array.to(like.device, non_blocking=like.is_cuda)

    def take(self, array: Any, indices: Any, axis: int) -> Any:
        return array.index_select(axis, indices)

    def rows(self, array: Any, index: Any) -> Any:
        return array[index]  # unlike `index_select`, its gradient on a GPU has a fixed order

    def join(self, arrays: list[Any]) -> Any:
        with without_autocast(arrays[0]):
            return torch.cat(arrays)

    def sizes(self, values: Any, like: Any) -> Any:
        """Return sizes on the CPU, so that losses and `unpad_batch` need not wait for a GPU."""
        if isinstance(values, np.ndarray):
            return torch.tensor(values, device="cpu")
        return super().sizes(values, torch.empty(0, device="cpu"))

    def on_host(self, value: Any, name: str) -> Any:
        return None if isinstance(value, Tensor) and is_tracing() else super().on_host(value, name)

    def uncompiled(self, function: Any) -> Any:
        return torch.compiler.disable(function)

    def extremes(self, array: Any) -> list[Any] | None:
        if is_tracing():
            return None
        has_order = array.dtype in _COMMON_DTYPES
        return super().extremes(array.detach() if has_order else array.detach().double())

    def asserts(self, condition: Any, rule: str) -> bool:
        is_dropped = is_jit_tracing() or torch.onnx.is_in_onnx_export()
        return not is_dropped and assert_true(condition, rule)

    def fix_length(self, array: Any, axis: int) -> tuple[Any, int]:
        if not is_jit_tracing():
            return super().fix_length(array, axis)
        length = operator.index(array.shape[axis])
        # The split makes the traced graph fail if the axis has another length.
        return array.split([length], axis)[0].clone(), length

    def copy(self, array: Any) -> Any:
        return array.clone()

    def arranged(self, result: Any, like: Any) -> Any:
        if torch.onnx.is_in_onnx_export():  # ONNX has no memory order
            return result
        shape = [operator.index(n) if isinstance(n, Tensor) else n for n in like.shape]
        if is_compiling() and not all(_has_value(size) for size in (*shape, *like.stride())):
            return result
        return in_order(result, memory_order(shape, like.stride()))

    def plain_argument(self, value: Any, array: Any) -> Any:
        """Make symbolic floats constants, since converting a fill needs its actual value."""
        if not is_dynamo_compiling():
            return value
        return map_leaves(lambda x: self.fix(x, "fill") if isinstance(x, float) else x, value)

    def as_fill(self, fill: Any, like: Any) -> Any:
        if is_dynamo_compiling():
            if isinstance(fill, float) and like.dtype in _COMMON_FLOATS and fill == fill:
                # PyTorch converts these fills exactly as we would. So they can stay symbolic, and
                # one graph works for every value.
                is_wide = like.itemsize >= 4 and abs(fill) <= torch.finfo(like.dtype).max
                if is_wide or fill == 0:
                    return fill
            fill = map_leaves(_without_numpy, self.plain_argument(fill, like))
        value = super().as_fill(fill, like)
        return self.constant(value.copy(), like) if isinstance(value, np.ndarray) else value

    def has_own_pad(self, array: Any, axis_map: AxisMap, fill: Fill) -> bool:
        size, before, after, mode, interior, _ = axis_map
        if mode != "constant" or interior or not fill.is_uniform:
            return False
        value = fill.values[0]
        if value is not None and (isinstance(value, Tensor) or array.dtype not in _COMMON_DTYPES):
            return False
        if isinstance(value, int) and abs(value) > _LARGEST_EXACT_DOUBLE:
            return False
        if is_nonnegative(before) and is_nonnegative(after):
            return True
        # The operator fails if it has to crop more than there is.
        left = [size + cut for cut in (0, before, after, before + after)]
        if is_jit_tracing():  # sizes have no known range here, so decide by the example input
            return is_zero(before) or is_zero(after) or min(map(operator.index, left)) > 0
        has_signs = all(is_at_least(width, 0) or is_at_least(0, width) for width in (before, after))
        return has_signs and all(is_at_least(length, 1) for length in left)

    def own_pad(self, array: Any, maps: Mapping[int, AxisMap], fill: Any) -> Any:
        widths: list[int] = []
        for axis in range(array.ndim - 1, min(maps) - 1, -1):
            widths.extend((maps[axis].before, maps[axis].after) if axis in maps else (0, 0))
        return torch.constant_pad_nd(array, widths, 0 if fill is None else fill)

    def can_slice(self, array: Any, axis_map: AxisMap, fills: Sequence[Any]) -> bool:
        tensors = [value for value in (array, *fills) if isinstance(value, Tensor)]
        if not is_compiling() and any(map(is_legacy_batch, tensors)):
            return False
        return super().can_slice(array, axis_map, fills)

    def move(self, array: Any, geometry: Geometry, fill: Fill, out: Any = None) -> Any:
        with without_autocast(array):
            return super().move(array, geometry, fill, out)

    def checked_starts(self, starts: Any, array: Any, count: int) -> Any:
        if is_dynamo_compiling() and not any(isinstance(one, Tensor) for one in leaves(starts)):
            # Convert with PyTorch, since Dynamo would trace NumPy's calls. Lists need
            # `torch.tensor`, because `as_tensor` would make their symbolic sizes constants.
            starts = (torch.tensor if isinstance(starts, (tuple, list)) else torch.as_tensor)(
                starts
            )
        starts = super().checked_starts(starts, array, count)
        if isinstance(starts, Tensor) and starts.dtype == torch.uint64:
            raise PadTypeError("PyTorch cannot compute with uint64; cast starts to int64")
        return starts

    def cut(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        with without_autocast(array):
            result = super().cut(array, starts, plan, fill, out)
        return result.contiguous() if out is None else out

    def gradient(self, upstream: Tensor, geometry: Geometry, source: Dense) -> Tensor:
        total = upstream.float() if upstream.itemsize < 4 else upstream
        for axis in geometry.padded_axes:
            size = source.shape[axis]
            axis_map = geometry.axis_map(axis, size)
            indices = source_indices(self, axis_map, upstream)
            # The two extra entries collect the gradient of the fill, and are dropped below.
            sums = total.new_zeros(resized(total.shape, axis, size + 2))
            total = sums.index_add(axis, indices, total).narrow(axis, 0, size)
        return in_order(total.to(upstream.dtype), source.order)


OPERATORS = TorchOperators()


def is_tracing() -> bool:
    """Whether a graph is being traced, so that a value read from a tensor becomes a constant."""
    if is_compiling() or is_jit_tracing():
        return True
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return proxies is not None and proxies.get_proxy_mode() is not None


def without_autocast(tensor: Tensor) -> Any:
    """Turn autocast off. It changes some operators' result dtypes, and makes others raise."""
    kind = tensor.device.type
    if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
        return torch.autocast(kind, enabled=False)
    return nullcontext()


def _quietly() -> Any:
    """Silence `torch.jit.trace`'s warnings about constants and reads, which are harmless here."""
    if not is_jit_tracing():
        return nullcontext()
    return warnings.catch_warnings(action="ignore", category=TracerWarning)


def in_order(tensor: Tensor, order: Sequence[int]) -> Tensor:
    """Return `tensor` with its axes dense in the memory order `order`. Copy only if needed."""
    if list(order) == sorted(order):
        return tensor.contiguous()
    return tensor.permute(list(order)).contiguous().permute(inverse(order))


def _has_value(size: Any) -> bool:
    """Whether the compiler has an example value for `size`. A data-dependent size has none."""
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    return guard_or_false(size >= 2) or guard_or_false(size < 2)


def _without_numpy(value: Any) -> Any:
    """Convert a NumPy value to a tensor. Dynamo traces it as one, so we cannot read it anyway."""
    return torch.as_tensor(value) if isinstance(value, (np.ndarray, np.generic)) else value
