"""The pad and its gradient as differentiable functions, each the derivative of the other.

They are `autograd.Function`s, because a `torch.library.custom_op` costs more than a small pad and
gives zero tangents under `torch.func.jvp`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function, forward_ad

from tensorpad.backends.torch.memory import dense_of
from tensorpad.backends.torch.operators import OPERATORS
from tensorpad.backends.torch.private import (
    is_forward_mode,
    is_functionalizing,
    is_recording,
    is_transformed,
    profiled,
)
from tensorpad.backends.torch.routes import PLAIN_TYPES, device_kernels, kernels_for
from tensorpad.core.fills import ZERO, Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense, dense_like


def pad(tensor: Tensor, geometry: Geometry, fill: Fill) -> Tensor:
    """Pad, with support for reverse mode, forward mode or `torch.func` if one is active."""
    result: Tensor
    if fill.is_uniform and can_transform(tensor):
        result = _Pad.apply(tensor, fill.values[0], geometry)
    elif (kernels := kernels_for(tensor, fill)) is None:
        result = OPERATORS.move(tensor, geometry, fill)
    elif any(map(is_differentiated, fill.values)):
        if fill.is_uniform:
            result = _Pad.apply(tensor, fill.values[0], geometry)
        else:
            result = OPERATORS.move(tensor, geometry, fill)
    else:
        result = kernels.pad(tensor, geometry, fill)
        if is_differentiated(tensor):
            result = record(tensor, (result, geometry))
    return result


def gradient(upstream: Tensor, geometry: Geometry, source: Dense) -> Tensor:
    """Return the gradient of the pad's input, whose shape and memory order are in `source`."""
    if upstream.itemsize == 1:  # float8 has no arithmetic
        return gradient(upstream.float(), geometry, source).to(upstream.dtype)
    result: Tensor
    if not geometry.widths or not upstream.numel():
        result = OPERATORS.gradient(upstream, geometry, source)
    elif can_transform(upstream):
        result = _Gradient.apply(upstream, geometry, source)
    elif (kernels := kernels_for(upstream)) is None:
        result = OPERATORS.gradient(upstream, geometry, source)
    elif is_differentiated(upstream):
        result = _Gradient.apply(upstream, geometry, source)
    else:
        with profiled("pad_backward"):
            result = kernels.gradient(upstream, geometry, source)
    return result


def is_differentiated(value: Any) -> bool:
    """Whether `value` is a tensor that autograd is tracking, in reverse or forward mode."""
    if not isinstance(value, Tensor):
        return False
    if value.requires_grad and torch.is_grad_enabled():
        return True
    return is_forward_mode() and forward_ad.unpack_dual(value).tangent is not None


def can_transform(tensor: Tensor) -> bool:
    """Whether a `torch.func` transform is active, and our Functions can run a kernel under it."""
    if is_recording() or not is_transformed() or is_functionalizing():
        return False
    return type(tensor) in PLAIN_TYPES and device_kernels(tensor) is not None


def _batched(geometry: Geometry) -> Geometry:
    return geometry.select([None, *range(len(geometry.widths))])


class _Pad(Function):
    @staticmethod
    def forward(tensor: Tensor, value: Any, geometry: Geometry) -> Tensor:
        fill = Fill((value,))
        kernels = kernels_for(tensor, fill)
        return (OPERATORS.move if kernels is None else kernels.pad)(tensor, geometry, fill)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Any, Geometry], output: object) -> None:
        tensor, fill, ctx.geometry = inputs
        ctx.source, ctx.fill_shape = dense_of(tensor), getattr(fill, "shape", ())

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        for_tensor, for_fill, _ = ctx.needs_input_grad
        arguments = upstream, ctx.geometry, ctx.source
        return (
            gradient(*arguments) if for_tensor else None,
            _fill_gradient(*arguments).sum_to_size(ctx.fill_shape) if for_fill else None,
            None,
        )

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, fill_tangent: Tensor | None, *_: None) -> Tensor:
        return pad(tangent, ctx.geometry, Fill((fill_tangent,)))

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[Any, ...], tensor: Tensor, fill: Any, geometry: Geometry
    ) -> tuple[Tensor, int]:
        if in_dims[0] is None:
            tensor = tensor.expand(info.batch_size, *tensor.shape)
        else:
            tensor = tensor.movedim(in_dims[0], 0)
        if in_dims[1] is not None:
            fill = fill.movedim(in_dims[1], 0)
            fill = fill[(slice(None), *[None] * (tensor.ndim - fill.ndim))]
        return pad(tensor, _batched(geometry), Fill((fill,))), 0


class _Padded(Function):
    """Adds a pad that a kernel has already written to the autograd graph.

    It is much faster than `_Pad`, but gives the fill no gradient and does not support `torch.func`.
    """

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, done: tuple[Tensor, Geometry]) -> Tensor:
        # The result comes in a tuple, or autograd would treat it as an input.
        result, ctx.geometry = done
        ctx.input = tensor.shape, tensor.stride()
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return gradient(upstream, ctx.geometry, dense_like(*ctx.input)), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, _: None) -> Tensor:
        return pad(tangent, ctx.geometry, ZERO)


# This skips `Function.apply`, which only checks for `torch.func` but takes as long as a small pad.
record: Callable[..., Tensor] = getattr(super(Function, _Padded), "apply", _Padded.apply)


class _Gradient(Function):
    @staticmethod
    def forward(upstream: Tensor, geometry: Geometry, source: Dense) -> Tensor:
        return (kernels_for(upstream) or OPERATORS).gradient(upstream, geometry, source)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Geometry, Dense], output: object) -> None:
        _, ctx.geometry, ctx.source = inputs

    @staticmethod
    def backward(ctx: Any, downstream: Tensor) -> tuple[Tensor, None, None]:
        return pad(downstream, ctx.geometry, ZERO), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: object) -> Tensor:
        return gradient(tangent, ctx.geometry, ctx.source)

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[Any, ...], upstream: Tensor, geometry: Geometry, source: Dense
    ) -> tuple[Tensor, int]:
        upstream = upstream.movedim(in_dims[0], 0)
        return gradient(upstream, _batched(geometry), source.batched(info.batch_size)), 0


def _fill_gradient(upstream: Tensor, geometry: Geometry, source: Dense) -> Tensor:
    """Return `upstream` where the pad wrote its fill, and zero elsewhere."""
    shape = [size if axis in geometry.padded_axes else 1 for axis, size in enumerate(source.shape)]
    nowhere = torch.zeros(shape, dtype=torch.bool, device=upstream.device)
    return torch.where(pad(nowhere, geometry, Fill((True,))), upstream, 0)
