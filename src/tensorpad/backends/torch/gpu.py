"""CUDA and ROCm tensors, on the Triton kernels: one launch on the current stream, and no wait."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from tensorpad.backends.numpy.kernel import kernel_maps
from tensorpad.backends.torch import gpu_plan
from tensorpad.backends.torch.gpu_kernels import gradient_kernel, pad_kernel
from tensorpad.backends.torch.gpu_plan import Axis, Plan
from tensorpad.backends.torch.memory import allocate, dense_of, fill_bytes, resolved
from tensorpad.backends.torch.operators import OPERATORS
from tensorpad.core.cache import cached
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense

_WORDS = {1: tl.int8, 2: tl.int16, 4: tl.int32, 8: tl.int64}
_FLOATS = {2: tl.float16, 4: tl.float32, 8: tl.float64}


def pad(tensor: Tensor, geometry: Geometry, fill: Fill, out: Tensor | None = None) -> Tensor:
    if not can_launch(geometry, fill, in_place=out is not None):
        result = OPERATORS.move(tensor, geometry, fill, out)
        return result.detach() if out is None else out
    tensor, value = resolved(tensor), fill.values[0]
    if out is not None and is_dense(out) and not _may_hold(out, value):
        return launch_pad(tensor, geometry, value, out)
    _, shape = kernel_maps(geometry, tuple(tensor.shape), tensor.itemsize)
    result = allocate(tensor, Dense(shape, dense_of(tensor).order))
    launch_pad(tensor, geometry, value, result)
    return result if out is None else out.copy_(result)


def can_launch(geometry: Geometry, fill: Fill, in_place: bool) -> bool:
    """Whether every border gets one and the same fill, as the kernel requires."""
    if not fill.is_uniform:
        return False
    return not geometry.empty_axes or not (in_place or fill.values[0] is not None)


def is_dense(tensor: Tensor) -> bool:
    return tensor.permute(dense_of(tensor).order).is_contiguous()


def launch_pad(tensor: Tensor, geometry: Geometry, fill: Any, out: Tensor) -> Tensor:
    """Write the pad to `out`, which is dense and has the result's shape."""
    if not out.numel():
        return out
    fills, bits = _kernel_fill(fill, tensor)
    fill_strides = (0,) * tensor.ndim if fills is None else fills.expand(tensor.shape).stride()
    shape, order = tuple(tensor.shape), dense_of(out).order
    plan = _pad_plan(geometry, shape, tensor.stride(), fill_strides, order, tensor.itemsize)
    word = _WORDS[min(tensor.itemsize, 8)]
    pointers = [None if t is None else triton.reinterpret(t, word) for t in (out, tensor, fills)]
    _launch(pad_kernel, plan, out, *pointers, bits)
    return out


def gradient(upstream: Tensor, geometry: Geometry, source: Dense) -> Tensor:
    upstream = resolved(upstream)
    sums = allocate(upstream, source)
    if sums.numel():
        parts = 2 if upstream.is_complex() else 1
        itemsize = upstream.itemsize // parts
        plan = _gradient_plan(geometry, *source, upstream.stride(), itemsize, parts)
        number = tl.bfloat16 if upstream.dtype == torch.bfloat16 else _FLOATS[itemsize]
        pointers = triton.reinterpret(sums, number), triton.reinterpret(upstream, number)
        _launch(gradient_kernel, plan, sums, *pointers)
    return sums


def _may_hold(out: Tensor, fill: Any) -> bool:
    """Whether the kernel could overwrite `fill` while other threads still read it."""
    return isinstance(fill, Tensor) and (
        fill.untyped_storage().data_ptr() == out.untyped_storage().data_ptr()
    )


def _launch(kernel: Any, plan: Plan, target: Tensor, *arguments: Any) -> None:
    with torch.cuda.device_of(target):  # Triton launches on the current device
        kernel[(plan.programs,)](
            *arguments, plan.matrix, plan.axes, *plan.variant, num_warps=gpu_plan.WARPS
        )


def _kernel_fill(fill: Any, tensor: Tensor) -> tuple[Tensor | None, int]:
    """Return the fill as a tensor on the device, or else as bits that need no transfer."""
    if fill is None:
        return None, 0
    if isinstance(fill, Tensor) or tensor.itemsize > 8:
        return resolved(OPERATORS.constant(fill, tensor)), 0
    return None, int(fill_bytes(tensor.dtype, fill))


@cached
def _pad_plan(
    geometry: Geometry,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    fill_strides: tuple[int, ...],
    order: tuple[int, ...],
    itemsize: int,
) -> Plan:
    maps, parts = kernel_maps(geometry, shape, itemsize)[0], max(itemsize // 8, 1)
    axes = [
        # `expand` leaves a stride on an axis that has length 1 in the input too.
        Axis(maps[a], maps[a].length, strides[a] * parts, fill_strides[a] * parts * (shape[a] > 1))
        for a in order
    ]
    return gpu_plan.plan([*axes, gpu_plan.untouched(parts, 1, fill_stride=1)], itemsize // parts)


@cached
def _gradient_plan(
    geometry: Geometry,
    shape: tuple[int, ...],
    order: tuple[int, ...],
    strides: tuple[int, ...],
    itemsize: int,
    parts: int,
) -> Plan:
    maps = geometry.axis_maps(shape)
    axes = [Axis(maps[a], shape[a], strides[a] * parts) for a in order]
    return gpu_plan.plan([*axes, gpu_plan.untouched(parts, 1)], itemsize)
