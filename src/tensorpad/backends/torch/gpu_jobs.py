"""Plans the launch for a pad. It can be reused for any tensors with the same layouts."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tensorpad.backends.numpy.kernel import kernel_maps
from tensorpad.backends.torch.gpu_axes import target_axes
from tensorpad.backends.torch.gpu_kernels import gradient_kernel, pad_kernel
from tensorpad.backends.torch.gpu_launch import Launch
from tensorpad.backends.torch.gpu_plan import CHUNK, Planner
from tensorpad.backends.torch.memory import dense_of
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense, memory_order
from tensorpad.core.runs import AxisMap

_WORDS = {1: "int8", 2: "int16", 4: "int32", 8: "int64"}
# One thread sums all terms of a corner element. The gradient is done axis by axis instead if a
# corner has more than `_FEW_TERMS` terms and more than `_LARGEST_SHARE` of all terms. That share is
# a few times what one thread would get if the work were spread evenly over a whole GPU.
_FEW_TERMS, _LARGEST_SHARE = 64, 2**-15


class Job(NamedTuple):
    """A result's layout and the launch that writes it, which is `None` if there is no work."""

    shape: tuple[int, ...]
    strides: list[int]
    launch: Launch | None


def layout_of(tensor: Tensor) -> tuple[object, ...]:
    """Return the properties of a tensor that a job depends on, as a cache key."""
    is_aligned = not tensor.data_ptr() % CHUNK
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.get_device(), is_aligned


def pad_job(tensor: Tensor, geometry: Geometry, fills: Tensor | None, out: Tensor | None) -> Job:
    """Plan a pad. `out` must be dense, and `fills` must have the dtype and device of `tensor`."""
    sizes, strides, itemsize = tensor.shape, tensor.stride(), tensor.itemsize
    maps, lengths = {}, list(sizes)
    for axis in geometry.padded_axes:
        maps[axis] = axis_map = _axis_map(geometry, axis, sizes[axis])
        lengths[axis] = axis_map.length
    order = memory_order(sizes, strides) if out is None else dense_of(out).order
    target = Dense(tuple(lengths), order)
    if 0 in lengths:
        kernel_maps(geometry, tuple(sizes), itemsize)  # called only to raise on overflow
        return Job(target.shape, target.strides(), None)
    parts, size = itemsize // 8 or 1, min(itemsize, 8)
    fill_strides = None if fills is None else fills.expand(sizes).stride()
    axes, largest = target_axes(maps, target, strides, fill_strides, parts, False)
    if largest >> 31:  # smaller pads cannot overflow, so they skip the check
        kernel_maps(geometry, tuple(sizes), itemsize)
    addresses = tensor.data_ptr() | (0 if out is None else out.data_ptr())
    can_group = fills is None and not addresses % CHUNK
    plan = Planner(axes, (size, size), can_group, largest).pad(fills is not None)
    types = (_WORDS[size],) * (2 if fills is None else 3)
    return Job(target.shape, target.strides(), Launch(pad_kernel, plan, types, _device(tensor)))


def gradient_job(
    upstream: Tensor, geometry: Geometry, source: Dense, dtype: torch.dtype
) -> Job | int:
    """Plan a gradient in `dtype`, or return an axis that has to be summed on its own first.

    If a corner has `m` terms on one axis and `n` on another, one launch sums `m * n` terms in one
    thread. Two launches need only `m + n` steps.
    """
    if 0 in source.shape or not upstream.numel():
        return Job(source.shape, source.strides(), None)
    maps = {axis: _axis_map(geometry, axis, source.shape[axis]) for axis in geometry.padded_axes}
    parts = 2 if dtype.is_complex else 1
    axes, largest = target_axes(maps, source, upstream.stride(), None, parts, True)
    terms = [axis.whole.terms for axis in axes]
    corner = math.prod(terms)
    if corner > max(*terms, _FEW_TERMS, upstream.numel() * _LARGEST_SHARE):
        return next(axis for axis in source.order if axis in maps)
    to, at = dtype.to_real(), upstream.dtype.to_real()
    can_group = not upstream.data_ptr() % CHUNK
    plan = Planner(axes, (to.itemsize, at.itemsize), can_group, largest).gradient()
    types = str(to).removeprefix("torch."), str(at).removeprefix("torch.")
    launch = Launch(gradient_kernel, plan, types, _device(upstream))
    return Job(source.shape, source.strides(), launch)


def _axis_map(geometry: Geometry, axis: int, size: int) -> AxisMap:
    if geometry.crops or not size:
        return geometry.axis_map(axis, size)
    # Skip the checks of `axis_map`, which would be a tenth of the planning time. Only an overflow
    # could fail them here, and `pad_job` checks for that itself.
    before, after = geometry.widths[axis]
    return AxisMap(size, before, after, geometry.modes[axis], geometry.interior[axis])


def _device(tensor: Tensor) -> int:
    return 0 if tensor.is_cpu else tensor.get_device()  # Triton's interpreter takes CPU tensors
