"""Pads CUDA and ROCm tensors with the Triton kernels, asynchronously on the current stream."""

import math
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from tensorpad._native import fingerprint
from tensorpad.backends.operators import resized
from tensorpad.backends.torch.gpu_jobs import Job, gradient_job, layout_of, pad_job
from tensorpad.backends.torch.memory import are_apart, dense_of, fill_bytes, resolved
from tensorpad.backends.torch.operators import OPERATORS
from tensorpad.backends.torch.private import has_own_memory, is_zero_tensor
from tensorpad.core.cache import NO_ARRAY, cached, keep
from tensorpad.core.fills import ZERO, Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense
from tensorpad.core.request import parse_without_fill

_calls: dict[Hashable, tuple[Job, int]] = {}
_pads: dict[Hashable, Job] = {}
_gradients: dict[Hashable, Job | int] = {}


def try_pad(tensor: Tensor, call: tuple[Any, ...], fill: Any, out: Any) -> Tensor | None:
    """Pad if the arguments are simple and valid, and otherwise return `None`.

    The planned launch is cached, so a repeated call skips parsing and planning.

    Args:
        call: The `pad_width`, `mode`, `axes`, `interior` and `crop_first` of `tp.pad`.
    """
    if tensor.is_nested or is_zero_tensor(tensor):
        return None
    fills = fill_layout = out_layout = None
    if type(fill) is Tensor:
        if not _is_inert(fill):
            return None
        fills, fill, fill_layout = fill, None, layout_of(fill)
    if out is not None:
        if tensor.requires_grad or not _is_inert(out):
            return None
        if out.is_inference() and not torch.is_inference_mode_enabled():
            return None
        if not are_apart(out, tensor) or (fills is not None and not are_apart(out, fills)):
            return None
        out_layout = layout_of(out)
    arguments = fingerprint(NO_ARRAY, fill, *call)
    key = arguments, layout_of(tensor), fill_layout, out_layout
    known = _calls.get(key)
    if known is None and arguments is not None:
        known = _first_call(tensor, call, fill, fills, out, key)
    if known is None:
        return None
    (shape, strides, launch), bits = known
    if out is None:
        out = tensor.new_empty_strided(shape, strides)
    else:
        increment_version(out)
    if launch is not None:
        launch(out, tensor, fills, bits)
    result: Tensor = out
    return result


def _is_inert(value: Any) -> bool:
    """Whether `value` is an ordinary tensor that needs no gradient, so a kernel can use it."""
    if type(value) is not Tensor or value.requires_grad or value.is_nested:
        return False
    return has_own_memory(value) and resolved(value) is value


def _first_call(
    tensor: Tensor,
    call: tuple[Any, ...],
    fill: Any,
    fills: Tensor | None,
    out: Tensor | None,
    key: Hashable,
) -> tuple[Job, int] | None:
    if tensor.is_quantized:
        return None
    if fill is not None and (type(fill) not in (bool, int, float) or tensor.itemsize > 8):
        return None
    for other in (fills, out):
        if other is not None and (other.dtype != tensor.dtype or other.device != tensor.device):
            return None
    geometry = parse_without_fill(tensor.ndim, *call)[0].geometry
    given = Fill((fills,)) if fills is not None else ZERO if fill is None else Fill((fill,))
    if geometry.computed_axes or not can_launch(geometry, given, out is not None):
        return None
    if out is not None and (out.shape != geometry.output_shape(tensor.shape) or not is_dense(out)):
        return None
    value = OPERATORS.checked_fill(given, tensor, geometry).values[0]
    # No axis uses the fill, so its shape has not been checked.
    if fills is not None and value is None:
        return None
    bits = 0 if value is None or fills is not None else _fill_bits(tensor.dtype, value)
    known = pad_job(tensor, geometry, fills, out), bits
    # Do not cache a fill that overflowed to infinity, since every such call has to warn.
    if not bits or abs(value) != math.inf or value == fill:
        keep(_calls, key, known)
    return known


def pad(tensor: Tensor, geometry: Geometry, fill: Fill, out: Tensor | None = None) -> Tensor:
    if not can_launch(geometry, fill, in_place=out is not None):
        result = OPERATORS.move(tensor, geometry, fill, out)
        return result.detach() if out is None else out
    tensor, value = resolved(tensor), fill.values[0]
    # If the fill is a view of `out`, the kernel could overwrite it while other threads read it.
    is_shared = out is not None and isinstance(value, Tensor) and not are_apart(out, value)
    if out is not None and is_dense(out) and not is_shared:
        return launch_pad(tensor, geometry, value, out)
    result = launch_pad(tensor, geometry, value)
    return result if out is None else out.copy_(result)


def can_launch(geometry: Geometry, fill: Fill, in_place: bool) -> bool:
    """Whether every border gets one and the same fill, as the kernel requires."""
    if not fill.is_uniform:
        return False
    return not geometry.empty_axes or not (in_place or fill.values[0] is not None)


def is_dense(tensor: Tensor) -> bool:
    return tensor.is_contiguous() or tensor.permute(dense_of(tensor).order).is_contiguous()


def launch_pad(tensor: Tensor, geometry: Geometry, fill: Any, out: Tensor | None = None) -> Tensor:
    """Launch the pad kernel. If `out` is given, it must be dense and have the result's shape."""
    fills, bits = None, 0
    if isinstance(fill, Tensor) or (fill is not None and tensor.itemsize > 8):
        fills = resolved(OPERATORS.constant(fill, tensor))
    elif fill is not None:
        bits = _fill_bits(tensor.dtype, fill)
    key = geometry, *[None if one is None else layout_of(one) for one in (tensor, fills, out)]
    job = _pads.get(key)
    if job is None:
        keep(_pads, key, job := pad_job(tensor, geometry, fills, out))
    if out is None:
        out = tensor.new_empty_strided(job.shape, job.strides)
    if job.launch is not None:
        job.launch(out, tensor, fills, bits)
    return out


@cached
def _fill_bits(dtype: torch.dtype, fill: Any) -> int:
    """Repeat the fill to 8 bytes, so that it is a kernel argument and needs no transfer."""
    repeated = fill_bytes(dtype, fill).tobytes() * (8 // dtype.itemsize)
    return int.from_bytes(repeated, "little", signed=True)


def gradient(upstream: Tensor, geometry: Geometry, source: Dense) -> Tensor:
    return _gradient(resolved(upstream), geometry, source, upstream.dtype)


def _gradient(upstream: Tensor, geometry: Geometry, source: Dense, dtype: torch.dtype) -> Tensor:
    key = geometry, source, dtype, layout_of(upstream)
    job = _gradients.get(key)
    if job is None:
        keep(_gradients, key, job := gradient_job(upstream, geometry, source, dtype))
    if isinstance(job, int):
        between = Dense(resized(upstream.shape, job, source.shape[job]), source.order)
        wider = torch.promote_types(dtype, torch.float32)  # so that the sums are rounded once
        upstream = _gradient(upstream, geometry.only([job]), between, wider)
        rest = geometry.only([axis for axis in geometry.padded_axes if axis != job])
        return _gradient(upstream, rest, source, dtype)
    sums = upstream.new_empty_strided(job.shape, job.strides, dtype=dtype)
    if job.launch is None:
        return sums.zero_()
    job.launch(sums, upstream)
    return sums
