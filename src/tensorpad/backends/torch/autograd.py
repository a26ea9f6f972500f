"""The pad and its gradient as differentiable functions, each the derivative of the other.

They are `autograd.Function`s, because a `torch.library.custom_op` costs more than a small pad and
gives zero tangents under `torch.func.jvp`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function, forward_ad

from tensorpad.backends.generic_fill import fill_like
from tensorpad.backends.torch import graph
from tensorpad.backends.torch.fills import tensors_in
from tensorpad.backends.torch.layout import Layout, layout_of
from tensorpad.backends.torch.routes import (
    PLAIN_TYPES,
    device_kernels,
    is_recording,
    is_transformed,
    kernels_for,
)
from tensorpad.core.fills import SideValues, check_fill_shape
from tensorpad.core.spec import PadSpec


def pad(tensor: Tensor, spec: PadSpec, fill: Any) -> Tensor:
    """Apply `spec`, and record it for whichever kind of differentiation is active."""
    if is_recording():
        return graph.pad(tensor, spec, fill)
    if fill is not None and tensors_in(fill):
        if isinstance(fill, SideValues):
            return graph.pad(tensor, spec, fill)
        fill = _tensor_fill(tensor, spec, fill)
    result: Tensor
    if is_transformed():
        if isinstance(fill, SideValues) or not _can_transform(tensor):
            return graph.pad(tensor, spec, fill)
        result = _Pad.apply(tensor, fill, spec)
    elif (kernels := kernels_for(tensor, fill)) is None:
        result = graph.pad(tensor, spec, fill)
    elif isinstance(fill, Tensor) and is_differentiated(fill):
        result = _Pad.apply(tensor, fill, spec)
    else:
        result = kernels.pad(tensor, spec, fill)
        if is_differentiated(tensor):
            result = record(tensor, (result, spec))
    return result


def gradient(upstream: Tensor, spec: PadSpec, layout: Layout) -> Tensor:
    """Sum `upstream` onto the elements that the pad read, of an input with `layout`."""
    if upstream.itemsize == 1:  # float8 has no arithmetic
        return gradient(upstream.float(), spec, layout).to(upstream.dtype)
    result: Tensor
    if not spec.widths or not upstream.numel():
        result = graph.gradient(upstream, spec, layout)
    elif is_transformed() and not is_recording() and _can_transform(upstream):
        result = _Gradient.apply(upstream, spec, layout)
    elif (kernels := kernels_for(upstream)) is None:
        result = graph.gradient(upstream, spec, layout)
    elif is_differentiated(upstream):
        result = _Gradient.apply(upstream, spec, layout)
    else:
        result = kernels.gradient(upstream, spec, layout)
    return result


def is_differentiated(tensor: Tensor) -> bool:
    """Whether reverse or forward mode follows `tensor`."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def _tensor_fill(tensor: Tensor, spec: PadSpec, fill: Any) -> Tensor | None:
    """Convert `fill` where autograd can see it, so that its gradient is converted back."""
    if not spec.uses_fill:
        return None
    value: Tensor = fill_like(fill, tensor)
    check_fill_shape(value.shape, tensor.shape, spec.padded_axes)
    return value


def _can_transform(tensor: Tensor) -> bool:
    functorch = torch._C._functorch
    kinds = [interpreter.key() for interpreter in functorch.get_interpreter_stack()]
    if functorch.TransformType.Functionalize in kinds:  # which takes no `Function`
        return False
    return type(tensor) in PLAIN_TYPES and device_kernels(tensor) is not None


class _Pad(Function):
    @staticmethod
    def forward(tensor: Tensor, fill: Any, spec: PadSpec) -> Tensor:
        return (kernels_for(tensor, fill) or graph).pad(tensor, spec, fill)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Any, PadSpec], output: object) -> None:
        tensor, fill, ctx.spec = inputs
        ctx.layout = layout_of(tensor.shape, tensor.stride())
        if isinstance(fill, Tensor):
            ctx.fill_shape = fill.shape

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        for_tensor, for_fill, _ = ctx.needs_input_grad
        return (
            gradient(upstream, ctx.spec, ctx.layout) if for_tensor else None,
            _fill_gradient(upstream, ctx.spec, ctx.layout, ctx.fill_shape) if for_fill else None,
            None,
        )

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, fill_tangent: Tensor | None, *_: None) -> Tensor:
        return pad(tangent, ctx.spec, fill_tangent)

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[Any, ...], tensor: Tensor, fill: Any, spec: PadSpec
    ) -> tuple[Tensor, int]:
        if in_dims[0] is None:
            tensor = tensor.expand(info.batch_size, *tensor.shape)
        else:
            tensor = tensor.movedim(in_dims[0], 0)
        if isinstance(in_dims[1], int):
            fill = fill.movedim(in_dims[1], 0)
            fill = fill[(slice(None), *[None] * (tensor.ndim - fill.ndim))]
        elif fill is not None and spec.uses_fill:  # checked here, where the axes are the caller's
            fill = fill_like(fill, tensor)
            check_fill_shape(fill.shape, tensor.shape[1:], spec.padded_axes)
        return pad(tensor, spec.lift(tensor.ndim), fill), 0


class _EagerPad(Function):
    """Records a result that exists. Much faster than `_Pad`, but not for fills or `torch.func`."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, done: tuple[Tensor, PadSpec]) -> Tensor:
        result, ctx.spec = done  # outside a tuple, the result would count as an input
        ctx.layout = layout_of(tensor.shape, tensor.stride())
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return gradient(upstream, ctx.spec, ctx.layout), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, _: None) -> Tensor:
        return pad(tangent, ctx.spec, None)


# Past `Function.apply`, which only decides about `torch.func` and takes as long as a small pad.
record: Callable[..., Tensor] = super(Function, _EagerPad).apply


class _Gradient(Function):
    @staticmethod
    def forward(upstream: Tensor, spec: PadSpec, layout: Layout) -> Tensor:
        return (kernels_for(upstream) or graph).gradient(upstream, spec, layout)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, PadSpec, Layout], output: object) -> None:
        _, ctx.spec, ctx.layout = inputs

    @staticmethod
    def backward(ctx: Any, downstream: Tensor) -> tuple[Tensor, None, None]:
        return pad(downstream, ctx.spec, None), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: object) -> Tensor:
        return gradient(tangent, ctx.spec, ctx.layout)

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[Any, ...], upstream: Tensor, spec: PadSpec, layout: Layout
    ) -> tuple[Tensor, int]:
        upstream = upstream.movedim(in_dims[0], 0)
        return gradient(upstream, spec.lift(upstream.ndim), layout.batched(info.batch_size)), 0


def _fill_gradient(
    upstream: Tensor, spec: PadSpec, layout: Layout, fill_shape: torch.Size
) -> Tensor:
    shape = [size if axis in spec.padded_axes else 1 for axis, size in enumerate(layout.shape)]
    is_fill = pad(torch.zeros(shape, dtype=torch.bool, device=upstream.device), spec, True)
    return torch.where(is_fill, upstream, 0).sum_to_size(fill_shape)
