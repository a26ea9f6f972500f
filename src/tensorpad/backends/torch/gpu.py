"""CUDA and ROCm tensors, on the Triton kernels: one launch on the current stream, and no wait."""

import functools
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from tensorpad.backends.numpy import kernel_maps
from tensorpad.backends.torch import gpu_plan, graph
from tensorpad.backends.torch.fills import as_words, stored_fill
from tensorpad.backends.torch.gpu_kernels import gradient_kernel, pad_kernel
from tensorpad.backends.torch.gpu_plan import Axis, Plan
from tensorpad.backends.torch.layout import Layout, allocate, layout_of, output_layout, resolved
from tensorpad.core.fills import SideValues, check_fill_shape
from tensorpad.core.spec import PadSpec

_WORDS = {1: tl.int8, 2: tl.int16, 4: tl.int32, 8: tl.int64}
_FLOATS = {2: tl.float16, 4: tl.float32, 8: tl.float64}

# A spec's widths, modes, interior and crop_first, which hash much faster than the spec.
_Geometry = tuple[Any, ...]


def pad(tensor: Tensor, spec: PadSpec, fill: Any, out: Tensor | None = None) -> Tensor:
    if not can_launch(spec, fill, keep_empty=out is not None):
        result = graph.pad(tensor, spec, fill, out)
        return result.detach() if out is None else out
    tensor = resolved(tensor)
    if out is not None and is_dense(out) and not _may_hold(out, fill):
        return launch_pad(tensor, spec, fill, out)
    layout = _result_layout(_geometry(spec), tensor.shape, tensor.stride(), tensor.itemsize)
    result = launch_pad(tensor, spec, fill, allocate(tensor, layout))
    return result if out is None else out.copy_(result)


def can_launch(spec: PadSpec, fill: Any, keep_empty: bool) -> bool:
    """Whether every border gets one and the same fill, as the kernel requires."""
    if isinstance(fill, SideValues):
        return False
    return "empty" not in spec.modes or not (keep_empty or (fill is not None and spec.uses_fill))


def is_dense(tensor: Tensor) -> bool:
    return tensor.permute(layout_of(tensor.shape, tensor.stride()).order).is_contiguous()


def launch_pad(tensor: Tensor, spec: PadSpec, fill: Any, out: Tensor) -> Tensor:
    """Write the pad to `out`, which is dense and has the result's shape."""
    fills, bits = _kernel_fill(fill, tensor, spec) if fill is not None else (None, 0)
    if not out.numel():
        return out
    fill_strides = (0,) * tensor.ndim
    if fills is not None:
        fill_strides = fills.expand(tensor.shape).stride()
    order = layout_of(out.shape, out.stride()).order
    plan = _pad_plan(
        _geometry(spec), tensor.shape, tensor.stride(), fill_strides, order, tensor.itemsize
    )
    word = _WORDS[min(tensor.itemsize, 8)]
    pointers = [None if t is None else triton.reinterpret(t, word) for t in (out, tensor, fills)]
    _launch(pad_kernel, plan, out, *pointers, bits)
    return out


def gradient(upstream: Tensor, spec: PadSpec, layout: Layout) -> Tensor:
    upstream = resolved(upstream)
    sums = allocate(upstream, layout)
    if sums.numel():
        parts = 2 if upstream.is_complex() else 1
        itemsize = upstream.itemsize // parts
        plan = _gradient_plan(_geometry(spec), layout, upstream.stride(), itemsize, parts)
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


def _kernel_fill(fill: Any, tensor: Tensor, spec: PadSpec) -> tuple[Tensor | None, int]:
    """Return the fill as a tensor on the device, or else as bits that need no transfer."""
    if not spec.uses_fill:
        return None, 0
    if type(fill) in (int, float, bool) and tensor.itemsize <= 8:
        return None, _bits_of_number(fill, repr(fill), tensor.dtype)
    value = stored_fill(fill, tensor)
    check_fill_shape(value.shape, tensor.shape, spec.padded_axes)
    if not value.is_cpu or value.numel() != 1:
        return value.to(tensor.device, non_blocking=True), 0  # or it would drain the stream
    if tensor.itemsize > 8:
        return tensor.new_full((), value.item()), 0
    return None, int(as_words(value))


@functools.lru_cache(maxsize=256)
def _bits_of_number(number: float, spelling: str, dtype: torch.dtype) -> int:
    """`spelling` keeps apart the numbers that compare equal, such as 0.0 and -0.0."""
    return int(as_words(stored_fill(number, torch.empty((), dtype=dtype, device="cpu"))))


def _geometry(spec: PadSpec) -> _Geometry:
    return spec.widths, spec.modes, spec.interior, spec.crop_first


def _spec(geometry: _Geometry) -> PadSpec:
    widths, modes, interior, crop_first = geometry
    return PadSpec(widths, modes, interior=interior, crop_first=crop_first)


@functools.lru_cache(maxsize=1024)
def _result_layout(
    geometry: _Geometry, shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int
) -> Layout:
    return output_layout(layout_of(shape, strides), kernel_maps(_spec(geometry), shape), itemsize)


@functools.lru_cache(maxsize=1024)
def _pad_plan(
    geometry: _Geometry,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    fill_strides: tuple[int, ...],
    order: tuple[int, ...],
    itemsize: int,
) -> Plan:
    maps, parts = kernel_maps(_spec(geometry), shape), max(itemsize // 8, 1)
    axes = [
        # `expand` leaves a stride on an axis that has length 1 in the input too.
        Axis(maps[a], maps[a].length, strides[a] * parts, fill_strides[a] * parts * (shape[a] > 1))
        for a in order
    ]
    return gpu_plan.plan([*axes, gpu_plan.untouched(parts, 1, fill_stride=1)], itemsize // parts)


@functools.lru_cache(maxsize=1024)
def _gradient_plan(
    geometry: _Geometry, layout: Layout, strides: tuple[int, ...], itemsize: int, parts: int
) -> Plan:
    maps = _spec(geometry).axis_maps(layout.shape)
    axes = [Axis(maps[a], layout.shape[a], strides[a] * parts) for a in layout.order]
    return gpu_plan.plan([*axes, gpu_plan.untouched(parts, 1)], itemsize)
