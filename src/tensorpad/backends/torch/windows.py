"""`tp.windows` on CPU tensors, and its gradient, which adds the windows back (overlap-add).

Each of the two Functions is the other's derivative. We avoid PyTorch's gradient of a gather,
because it adds atomically on the CPU, so its last bits change between runs.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

import tensorpad._native as _native
from tensorpad.backends.torch.autograd import can_transform, is_differentiated
from tensorpad.backends.torch.memory import as_array, as_words, fill_bytes, resolved
from tensorpad.backends.torch.operators import OPERATORS
from tensorpad.backends.torch.routes import kernels_for
from tensorpad.core.fills import ZERO, Fill
from tensorpad.core.memory import check_size
from tensorpad.core.windows import Windows


def cut(tensor: Tensor, starts: Any, plan: Windows, fill: Fill, out: Tensor | None) -> Any:
    """Return the windows, by the fastest route that any active autograd mode or tracer supports."""
    is_direct = _is_direct(tensor, starts, fill, out)
    if is_direct and not any(map(is_differentiated, (tensor, *fill.values))):
        return _cut(tensor, starts, plan, fill.values[0], out)
    if out is not None or not (is_direct or (tensor.is_cpu and can_transform(tensor))):
        return OPERATORS.cut(tensor, starts, plan, fill, out)
    starts = starts if isinstance(starts, Tensor) else torch.tensor(starts, device="cpu")
    if not isinstance(fill.values[0], Tensor):
        return _Cut.apply(tensor, starts, plan, fill.values[0])
    # A tensor fill is applied afterwards with `torch.where`, which gives it its gradient.
    nowhere = torch.zeros((), dtype=torch.bool, device="cpu").expand(tensor.shape)
    outside = _Cut.apply(nowhere, starts, plan, True)
    value = fill.values[0][(None,) * (tensor.ndim - fill.values[0].ndim)]
    value = value[(*[slice(None)] * plan.batch_rank, *[None] * (outside.ndim - tensor.ndim))]
    return torch.where(outside, value, _Cut.apply(tensor, starts, plan, None))


def add(sums: Tensor, terms: Tensor, starts: Tensor, plan: Windows) -> None:
    """Add each window in `terms` to its place in `sums`. Both are float32 or float64."""
    arrays = [_native.tensor_as_array(tensor.detach()) for tensor in (sums, resolved(terms))]
    layout = plan.axes, plan.modes, plan.batch_rank
    _native.add_windows(arrays[0], arrays[1], _on_host(starts), *layout, torch.get_num_threads())


def _is_direct(tensor: Tensor, starts: Any, fill: Fill = ZERO, out: Tensor | None = None) -> bool:
    if not tensor.is_cpu or kernels_for(tensor, fill, out) is None:
        return False
    return not isinstance(starts, Tensor) or kernels_for(starts) is not None


def _on_host(starts: Any) -> Any:
    return as_array(resolved(starts).long().contiguous()) if isinstance(starts, Tensor) else starts


def _cut(tensor: Tensor, starts: Any, plan: Windows, value: Any, out: Tensor | None) -> Tensor:
    tensor, fill = resolved(tensor), fill_bytes(tensor.dtype, 0 if value is None else value)
    if out is None:
        shape = plan.output_shape(tensor.shape, starts.shape)
        check_size(shape, tensor.itemsize)
        out = _native.empty_tensor(as_words(tensor), shape, None).view(tensor.dtype).detach()
    else:
        torch.autograd.graph.increment_version(out)
        fill = fill.copy()  # it may be a view of `out`
    layout = _on_host(starts), plan.axes, plan.modes, plan.batch_rank
    _native.windows_into(as_array(tensor), as_array(out), *layout, fill, torch.get_num_threads())
    return out


def _in_front(info: Any, in_dims: tuple[Any, ...], *tensors: Tensor) -> list[Tensor]:
    """Move each tensor's `vmap` axis to the front, and add one by broadcasting if it has none."""
    return [
        tensor.expand(info.batch_size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)
        for tensor, axis in zip(tensors, in_dims, strict=False)
    ]


def _batched(plan: Windows) -> Windows:
    rank, axes = len(plan.geometry.widths) + 1, [axis + 1 for axis in plan.axes]
    return Windows.of(rank, axes, plan.lengths, plan.modes, plan.batch_rank + 1)


def _save(ctx: Any, starts: Tensor, plan: Windows) -> None:
    ctx.save_for_backward(starts)
    ctx.save_for_forward(starts)
    ctx.plan = plan


class _Cut(Function):
    @staticmethod
    def forward(tensor: Tensor, starts: Tensor, plan: Windows, value: Any) -> Any:
        if _is_direct(tensor, starts):
            return _cut(tensor, starts, plan, value, None)
        return OPERATORS.cut(tensor, starts, plan, Fill((value,)))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        _save(ctx, *inputs[1:3])
        ctx.shape = inputs[0].shape

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Any, ...]:
        return _Add.apply(upstream, *ctx.saved_tensors, ctx.plan, ctx.shape), None, None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: object) -> Any:
        return _Cut.apply(tangent, *ctx.saved_tensors, ctx.plan, None)

    @staticmethod
    def vmap(info: Any, in_dims: Any, tensor: Tensor, starts: Tensor, plan: Any, value: Any) -> Any:
        return _Cut.apply(*_in_front(info, in_dims, tensor, starts), _batched(plan), value), 0


class _Add(Function):
    @staticmethod
    def forward(upstream: Tensor, starts: Tensor, plan: Windows, shape: tuple[int, ...]) -> Tensor:
        terms = resolved(upstream)
        terms = torch.view_as_real(terms) if terms.is_complex() else terms
        terms = terms.float() if terms.itemsize < 4 else terms  # so that a sum is rounded once
        shape = (*shape, 2) if upstream.is_complex() else shape
        if _is_direct(terms, starts):
            sums = _native.empty_tensor(terms, shape, None).zero_()
            add(sums, terms, starts, plan)
        else:  # a tracer or a dispatch mode is active, so differentiate PyTorch's own operators
            with torch.enable_grad():
                zeros = torch.zeros(shape, dtype=terms.dtype, device="cpu", requires_grad=True)
                windows = OPERATORS.cut(zeros, starts, plan, ZERO)
            sums = torch.autograd.grad(windows, zeros, terms)[0] if windows.grad_fn else zeros
        return (torch.view_as_complex(sums) if upstream.is_complex() else sums).to(upstream.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        _save(ctx, *inputs[1:3])
        ctx.shape = inputs[3]

    @staticmethod
    def backward(ctx: Any, downstream: Tensor) -> tuple[Any, ...]:
        return _Cut.apply(downstream, *ctx.saved_tensors, ctx.plan, None), None, None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: object) -> Any:
        return _Add.apply(tangent, *ctx.saved_tensors, ctx.plan, ctx.shape)

    @staticmethod
    def vmap(info: Any, in_dims: Any, terms: Tensor, starts: Tensor, plan: Any, shape: Any) -> Any:
        both = _in_front(info, in_dims, terms, starts)
        return _Add.apply(*both, _batched(plan), (info.batch_size, *shape)), 0
