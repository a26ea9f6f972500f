"""A batch of tensors in one allocation, and one node of the autograd graph."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import Function, forward_ad

from tensorpad._native import tensor_as_array, try_pad_tensors
from tensorpad.backends.batch_mask import data_mask
from tensorpad.backends.memo import remembered
from tensorpad.backends.torch import autograd
from tensorpad.backends.torch.fills import as_words, stored_fill, tensors_in
from tensorpad.backends.torch.layout import Layout
from tensorpad.backends.torch.routes import PLAIN_TYPES, is_recording, is_transformed
from tensorpad.core.arguments import Widths
from tensorpad.core.batches import BatchLayout
from tensorpad.core.fills import check_fill_shape
from tensorpad.core.spec import PadSpec

_requires_grad = attrgetter("requires_grad")
_kind = attrgetter("dtype", "device", "ndim", "layout", "is_nested", "is_quantized")


def are_plain(items: list[Any], fill: Any) -> bool:
    """Whether the items' memory holds their values, and only reverse mode can be watching."""
    if is_recording() or is_transformed():
        return False
    if forward_ad._current_level >= 0 or (fill is not None and _is_learned(fill)):
        return False
    if not set(map(type, items)).issubset(PLAIN_TYPES) or any(map(Tensor.is_neg, items)):
        return False
    return not (items[0].is_complex() and any(map(Tensor.is_conj, items)))


def try_batch(items: list[Tensor], layout: BatchLayout, fill: Any) -> Any:
    """As `backends.batches.try_batch`, for items that `are_plain`."""
    if items[0].is_quantized:
        return None
    if items[0].is_cpu:
        value = None if fill is None else _fill_bytes(items[0].dtype, fill)
        boolean = None if layout.mask_axes is None else items[0].new_empty(0, dtype=torch.bool)
        result = try_pad_tensors(items, layout, value, boolean, torch.get_num_threads())
    else:
        with torch.no_grad():
            result = _try_by_copies(items, layout, fill)
    if result is None or not torch.is_grad_enabled() or not any(map(_requires_grad, items)):
        return result
    if layout.mask_axes is None:
        return _record([result], layout, *items)
    return _record([result[0]], layout, *items), result[1]


def _is_learned(fill: Any) -> bool:
    return any(map(autograd.is_differentiated, tensors_in(fill)))


@remembered
def _fill_bytes(dtype: torch.dtype, fill: Any) -> NDArray[Any]:
    value = stored_fill(fill, torch.empty(0, dtype=dtype, device="cpu"))
    return np.array(tensor_as_array(as_words(value)), order="C")


def _try_by_copies(items: list[Tensor], layout: BatchLayout, fill: Any) -> Any:
    """Fill, then copy each item in. On a GPU that costs less than planning a pad per shape."""
    first = items[0]
    if set(map(_kind, items)) != {(*_kind(first)[:3], torch.strided, False, False)}:
        return None
    if layout.crop or not {"constant"}.issuperset(layout.modes):
        return None
    shapes = [item.shape for item in items]
    target = layout.target(shapes)
    widths = layout.widths(shapes, target)
    value = stored_fill(fill, first)
    padded_axes = [a for a, length in enumerate(target) if any(s[a] != length for s in shapes)]
    check_fill_shape(value.shape, target, padded_axes)
    batch = first.new_empty((len(items), *target))
    batch[...] = value.to(batch.device) if value.ndim else value  # a scalar needs no transfer
    for index, item in enumerate(items):
        batch[index][_window(widths[index], target)] = item
    if layout.mask_axes is None:
        return batch
    return batch, data_mask(batch, widths, layout.mask_axes)


def _window(widths: Widths, target: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(pair[0], size - pair[1]) for pair, size in zip(widths, target, strict=True))


class _Batch(Function):
    """Records a batch that has been written already."""

    @staticmethod
    def forward(ctx: Any, written: list[Tensor], layout: BatchLayout, *items: Tensor) -> Tensor:
        ctx.layout, ctx.shapes = layout, [item.shape for item in items]
        return written[0]

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        layout, target = ctx.layout, tuple(upstream.shape[1:])
        only_fills = set(layout.modes) == {"constant"}
        gradients: list[Tensor | None] = [None, None]
        for row, shape, widths, needed in zip(
            upstream.unbind(),
            ctx.shapes,
            layout.widths(ctx.shapes, target),
            ctx.needs_input_grad[2:],
            strict=True,
        ):
            if not needed:
                gradients.append(None)
            elif only_fills and min(map(min, widths), default=0) >= 0:
                gradients.append(row[_window(widths, target)])
            else:
                item_layout = Layout(shape, tuple(range(len(shape))))
                gradients.append(autograd.gradient(row, PadSpec(widths, layout.modes), item_layout))
        return tuple(gradients)


_record: Callable[..., Tensor] = _Batch.apply
