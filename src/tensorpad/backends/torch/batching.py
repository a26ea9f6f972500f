"""A batch of tensors in one allocation, and one node of the autograd graph."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from tensorpad._native import try_pad_tensors
from tensorpad.backends.stacking import data_mask
from tensorpad.backends.torch import autograd
from tensorpad.backends.torch.memory import fill_bytes
from tensorpad.backends.torch.operators import OPERATORS
from tensorpad.backends.torch.private import is_watched
from tensorpad.backends.torch.routes import PLAIN_TYPES
from tensorpad.core.arguments import Widths
from tensorpad.core.batch_plan import BatchPlan, parse_batch
from tensorpad.core.fills import check_fill_shape, leaves
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense

_requires_grad = attrgetter("requires_grad")
_kind = attrgetter("dtype", "device", "ndim", "layout", "is_nested", "is_quantized")


def try_batch(items: list[Tensor], fill: Any, options: tuple[Any, ...]) -> Any:
    if not _are_plain(items) or (
        type(fill) not in (int, float) and any(map(autograd.is_differentiated, leaves(fill)))
    ):
        return None
    first = items[0]
    plan = parse_batch(first.ndim, *options)
    fill = None if fill is None else OPERATORS.as_fill(fill, first)
    if first.is_cpu:
        value = None if fill is None else fill_bytes(first.dtype, fill)
        boolean = None if plan.mask_axes is None else first.new_empty(0, dtype=torch.bool)
        result = try_pad_tensors(items, plan, value, boolean, torch.get_num_threads())
    else:
        with torch.no_grad():
            result = _try_by_copies(items, plan, fill)
    if result is None or not torch.is_grad_enabled() or not any(map(_requires_grad, items)):
        return result
    if plan.mask_axes is None:
        return _record([result], plan, *items)
    return _record([result[0]], plan, *items), result[1]


def _are_plain(items: list[Any]) -> bool:
    """Whether the items' memory holds their values, and only reverse mode can be watching."""
    if is_watched():
        return False
    if not set(map(type, items)).issubset(PLAIN_TYPES) or any(map(Tensor.is_neg, items)):
        return False
    return not (
        items[0].is_quantized or (items[0].is_complex() and any(map(Tensor.is_conj, items)))
    )


def _try_by_copies(items: list[Tensor], plan: BatchPlan, fill: Any) -> Any:
    """Fill, then copy each item in. On a GPU that costs less than planning a pad per shape."""
    first = items[0]
    if set(map(_kind, items)) != {(*_kind(first)[:3], torch.strided, False, False)}:
        return None
    if plan.crop or not {"constant"}.issuperset(plan.modes):
        return None
    shapes = [item.shape for item in items]
    target = plan.target(shapes)
    widths = plan.widths(shapes, target)
    value = OPERATORS.constant(fill, first)
    padded_axes = [a for a, length in enumerate(target) if any(s[a] != length for s in shapes)]
    check_fill_shape(value.shape, target, padded_axes)
    batch = first.new_empty((len(items), *target))
    batch[...] = value
    for index, item in enumerate(items):
        batch[index][_window(widths[index], target)] = item
    if plan.mask_axes is None:
        return batch
    return batch, data_mask(OPERATORS, batch, widths, plan.mask_axes)


def _window(widths: Widths, target: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(pair[0], size - pair[1]) for pair, size in zip(widths, target, strict=True))


class _Batch(Function):
    """Adds a batch that a kernel has already written to the autograd graph."""

    @staticmethod
    def forward(ctx: Any, written: list[Tensor], plan: BatchPlan, *items: Tensor) -> Tensor:
        ctx.plan, ctx.shapes = plan, [item.shape for item in items]
        return written[0]

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        plan, target = ctx.plan, tuple(upstream.shape[1:])
        only_fills = set(plan.modes) == {"constant"}
        gradients: list[Tensor | None] = [None, None]
        for row, shape, widths, needed in zip(
            upstream.unbind(),
            ctx.shapes,
            plan.widths(ctx.shapes, target),
            ctx.needs_input_grad[2:],
            strict=True,
        ):
            if not needed:
                gradients.append(None)
            elif only_fills and min(map(min, widths), default=0) >= 0:
                gradients.append(row[_window(widths, target)])
            else:
                source = Dense(shape, tuple(range(len(shape))))
                gradients.append(autograd.gradient(row, Geometry(widths, plan.modes), source))
        return tuple(gradients)


_record: Callable[..., Tensor] = _Batch.apply
