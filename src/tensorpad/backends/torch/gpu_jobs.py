"""From a pad and the layouts of its tensors to a launch, which serves every call with those."""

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
# One thread adds up a corner. It may take this many terms, or else this share of all there are,
# which is a few times what each of the threads that a GPU holds at once would get.
_FEW_TERMS, _LARGEST_SHARE = 64, 2**-15


class Job(NamedTuple):
    """The layout of a result, and the launch that writes it. It has none if nothing is read."""

    shape: tuple[int, ...]
    strides: list[int]
    launch: Launch | None


def layout_of(tensor: Tensor) -> tuple[object, ...]:
    """Return all that a job depends on in a tensor."""
    is_aligned = not tensor.data_ptr() % CHUNK
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.get_device(), is_aligned


def pad_job(tensor: Tensor, geometry: Geometry, fills: Tensor | None, out: Tensor | None) -> Job:
    """`out` is dense, and `fills` has the dtype and the device of `tensor`."""
    sizes, strides, itemsize = tensor.shape, tensor.stride(), tensor.itemsize
    maps, lengths = {}, list(sizes)
    for axis in geometry.padded_axes:
        maps[axis] = axis_map = _axis_map(geometry, axis, sizes[axis])
        lengths[axis] = axis_map.length
    order = memory_order(sizes, strides) if out is None else dense_of(out).order
    target = Dense(tuple(lengths), order)
    if 0 in lengths:
        kernel_maps(geometry, tuple(sizes), itemsize)  # it refuses what overflows
        return Job(target.shape, target.strides(), None)
    parts, size = itemsize // 8 or 1, min(itemsize, 8)
    fill_strides = None if fills is None else fills.expand(sizes).stride()
    axes, largest = target_axes(maps, target, strides, fill_strides, parts, False)
    if largest >> 31:  # only then can something overflow
        kernel_maps(geometry, tuple(sizes), itemsize)
    addresses = tensor.data_ptr() | (0 if out is None else out.data_ptr())
    can_group = fills is None and not addresses % CHUNK
    plan = Planner(axes, (size, size), can_group, largest).pad(fills is not None)
    types = (_WORDS[size],) * (2 if fills is None else 3)
    return Job(target.shape, target.strides(), Launch(pad_kernel, plan, types, _device(tensor)))


def gradient_job(
    upstream: Tensor, geometry: Geometry, source: Dense, dtype: torch.dtype
) -> Job | int:
    """Return the job of a gradient in `dtype`, or else an axis to sum by itself first.

    The terms of a corner are the product of those on each axis. Axis by axis, they are the sum.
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
    # Nothing but an overflow could fail its checks, which take a tenth of the time of a new shape.
    before, after = geometry.widths[axis]
    return AxisMap(size, before, after, geometry.modes[axis], geometry.interior[axis])


def _device(tensor: Tensor) -> int:
    return 0 if tensor.is_cpu else tensor.get_device()  # Triton's interpreter takes CPU tensors
