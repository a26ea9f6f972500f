"""The pad as standard operators, for compilers, exporters, tensor subclasses and other devices.

Each axis takes the first form that is right for every length that its graph will be run with:
one constant pad, the slices of `generic.py`, or a gather by computed indices.
"""

import math
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tensorpad.backends import generic
from tensorpad.backends.generic_fill import fill_like, side_fills
from tensorpad.backends.torch.layout import Layout, arranged, memory_order
from tensorpad.core.fills import SideValues
from tensorpad.core.modes import FILL_MODES
from tensorpad.core.runs import AxisMap
from tensorpad.core.spec import PadSpec

_COMMON_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_COMMON_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_LARGEST_EXACT_DOUBLE = 2**53


def pad(tensor: Tensor, spec: PadSpec, fill: Any, out: Tensor | None = None) -> Tensor:
    if out is not None:
        generic.write_out(out, pad(tensor, spec, fill), spec, tensor.shape)
        return out
    if torch.compiler.is_compiling() or not torch._C._is_tracing():
        return _pad(tensor, spec, fill)
    with warnings.catch_warnings():  # the checks compare traced sizes, and change no value
        warnings.simplefilter("ignore", torch.jit._trace.TracerWarning)
        return _pad(tensor, spec, fill)


def gradient(upstream: Tensor, spec: PadSpec, layout: Layout) -> Tensor:
    total = upstream.float() if upstream.itemsize < 4 else upstream
    for axis in spec.padded_axes:
        size = layout.shape[axis]
        indices = _source_indices(spec.axis_map(axis, size), size, upstream.device)
        sums = total.new_zeros((*total.shape[:axis], size + 1, *total.shape[axis + 1 :]))
        total = sums.index_add(axis, indices, total).narrow(axis, 0, size)
    return arranged(total.to(upstream.dtype), layout.order)


def _pad(tensor: Tensor, spec: PadSpec, fill: Any) -> Tensor:
    if torch.compiler.is_dynamo_compiling():
        fill = _without_numpy(fill)
    maps = spec.axis_maps(tensor.shape)
    axes = [axis for axis in range(spec.rank) if not _is_untouched(spec, axis)]
    number = _plain_number(fill, tensor)
    result = tensor
    waiting: list[int] = []  # neighbouring constant axes, which share one operator
    for axis in axes:
        if number is not None and _is_plain_constant(maps[axis]):
            waiting.append(axis)
        else:
            result = _constant_pad(result, spec, waiting, number)
            waiting = []
            result = _pad_axis(result, axis, maps[axis], _sides(tensor, spec, fill, axis))
    result = _constant_pad(result, spec, waiting, number) if axes else tensor.clone()
    if torch.onnx.is_in_onnx_export():  # which knows no memory order
        return result
    return arranged(result, memory_order(tensor))


def _without_numpy(fill: Any) -> Any:
    """Dynamo traces NumPy's values as it does tensors, so they cannot be read."""
    if isinstance(fill, SideValues):
        return SideValues(tuple((_without_numpy(a), _without_numpy(b)) for a, b in fill.pairs))
    if isinstance(fill, (tuple, list)):
        return [_without_numpy(entry) for entry in fill]
    return torch.as_tensor(fill) if isinstance(fill, (np.ndarray, np.generic)) else fill


def _is_untouched(spec: PadSpec, axis: int) -> bool:
    before, after = spec.widths[axis]
    return _always(before == 0) and _always(after == 0) and not spec.interior[axis]


def _is_plain_constant(axis_map: AxisMap) -> bool:
    if axis_map.mode != "constant" or axis_map.interior:
        return False
    before, after = axis_map.before, axis_map.after
    if _always(before >= 0) and _always(after >= 0):
        return True
    # The operator cannot crop more than there is.
    return all(_holds(axis_map.size + cut > 0) for cut in (0, before, after, before + after))


def _plain_number(fill: Any, tensor: Tensor) -> float | None:
    """Return `fill` if `constant_pad_nd` writes it exactly, on every device and after export."""
    if fill is None:
        return 0
    if not isinstance(fill, (int, float)):
        return None
    if tensor.dtype in _COMMON_FLOATS:
        in_range = abs(fill) <= torch.finfo(tensor.dtype).max or abs(fill) == math.inf
        return float(fill) if in_range else None
    if tensor.dtype in _COMMON_INTEGERS and abs(fill) <= _LARGEST_EXACT_DOUBLE:
        limits = torch.iinfo(tensor.dtype)
        return int(fill) if fill == int(fill) and limits.min <= fill <= limits.max else None
    return None


def _constant_pad(tensor: Tensor, spec: PadSpec, axes: list[int], number: float | None) -> Tensor:
    if not axes or number is None:
        return tensor
    widths: list[int] = []
    for axis in range(spec.rank - 1, axes[0] - 1, -1):
        widths.extend(spec.widths[axis] if axis in axes else (0, 0))
    return torch.constant_pad_nd(tensor, widths, number)


def _sides(tensor: Tensor, spec: PadSpec, fill: Any, axis: int) -> tuple[Any, Any]:
    if fill is None or spec.modes[axis] != "constant":
        return None, None
    return side_fills(tensor, spec, fill)[axis]


def _pad_axis(tensor: Tensor, axis: int, axis_map: AxisMap, sides: tuple[Any, Any]) -> Tensor:
    if _can_slice(axis_map) and not any(_is_legacy_batch(value) for value in (tensor, *sides)):
        sliced: Tensor = generic.pad_axis(tensor, axis, axis_map, sides)
        return sliced
    size = tensor.shape[axis]
    indices = _source_indices(axis_map, size, tensor.device)
    if axis_map.mode in FILL_MODES:
        shape = (*tensor.shape[:axis], 1, *tensor.shape[axis + 1 :])
        fills = [fill_like(side, tensor).expand(shape) for side in sides]
        is_before = torch.arange(axis_map.length, device=tensor.device) < axis_map.before
        indices = torch.where(is_before, size + 1, indices)
        return torch.cat([tensor, *reversed(fills)], axis).index_select(axis, indices)
    before, after, length = axis_map.before, axis_map.after, axis_map.length
    if not (_is_fixed(before) and _is_fixed(after) and before >= 0 and after >= 0):
        return tensor.index_select(axis, indices)
    front = [tensor.index_select(axis, indices.narrow(0, 0, before))] if before else []
    back = [tensor.index_select(axis, indices.narrow(0, length - after, after))] if after else []
    return torch.cat([*front, tensor.narrow(axis, axis_map.offset, axis_map.size), *back], axis)


def _is_legacy_batch(value: Any) -> bool:
    """Whether `value` comes from `jacobian(vectorize=True)`, which lacks the array API's views."""
    if torch.compiler.is_compiling() or not isinstance(value, Tensor):
        return False
    return torch._C._functorch.is_legacy_batchedtensor(value)


def _can_slice(axis_map: AxisMap) -> bool:
    """Whether the map has the same runs for every length that the graph will meet."""
    size, before, after = axis_map.size, axis_map.before, axis_map.after
    if isinstance(size, Tensor) or not (_is_fixed(before) and _is_fixed(after)):
        return False  # `torch.jit.trace` holds sizes in tensors
    if _is_fixed(size):
        return True
    if axis_map.interior:
        return False
    reach = max(-before, 0) + max(-after, 0)
    if axis_map.period is not None:
        reach += max(before, after, 0)
    # With less room, a mirrored run could end just where the output does, and that is a guard.
    return reach == 0 or _holds(size >= reach + 3)


def _source_indices(axis_map: AxisMap, fill_index: int, device: torch.device) -> Tensor:
    """Return the input index of every output: `AxisMap.runs` without a branch on any size."""
    size, mode = axis_map.size, axis_map.mode
    position = torch.arange(axis_map.length, device=device) - axis_map.before
    if mode in FILL_MODES:
        step = axis_map.interior + 1
        index = position // step
        inside = (position >= 0) & (index < size) & (index * step == position)
        return torch.where(inside, index, fill_index)
    if mode == "edge":
        index = torch.where(position < size, position, size - 1).clamp(min=0)
    elif mode == "wrap":
        index = position % torch.full_like(position, size)
    else:
        repeats = 1 if mode == "symmetric" else 0
        mirror = 2 * size - 2 + repeats  # the sum of two phases that read the same element
        phase = position % torch.full_like(position, mirror + repeats).clamp(min=1)
        index = torch.minimum(phase, mirror - phase)
    return index + axis_map.offset


def _holds(condition: Any) -> bool:
    """An export has to hold for its whole range. A compiler checks, and can compile again."""
    return _always(condition) if torch.compiler.is_exporting() else bool(condition)


def _always(condition: Any) -> bool:
    """Whether `condition` is known to hold. Unlike `bool`, this puts no guard on a graph."""
    if not torch.compiler.is_compiling() and not isinstance(condition, torch.SymBool):
        return bool(condition)  # and spare the import, which loads SymPy

    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return statically_known_true(condition)


def _is_fixed(number: Any) -> bool:
    """Whether `number` has one value, where Dynamo calls a symbolic integer an `int` too."""
    if not torch.compiler.is_compiling() and not isinstance(number, torch.SymInt):
        return True

    from torch.fx.experimental.symbolic_shapes import has_static_value

    return has_static_value(number)
