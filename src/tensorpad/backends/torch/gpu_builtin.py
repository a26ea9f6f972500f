"""Pads GPU tensors without Triton: with `F.pad` where possible, and otherwise other operators.

The backward pass of `F.pad` uses atomics, so autograd must not record it. This module therefore has
the same interface as the kernels, with a deterministic gradient of its own.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tensorpad.backends.numpy.kernel import kernel_maps
from tensorpad.backends.operators import resized
from tensorpad.backends.torch.memory import allocate, as_words, dense_of, resolved
from tensorpad.backends.torch.operators import OPERATORS, TorchOperators, in_order, without_autocast
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense, inverse
from tensorpad.core.modes import reach
from tensorpad.core.runs import AxisMap

_MODES = {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}
_MOST_AXES = 3  # the most axes that `F.pad` pads in those modes; it also needs a batch axis
_MOST_ELEMENTS = 2**31 - 1  # some kernels of `F.pad` have only 32-bit indices


class _WithOwnModes(TorchOperators):
    def has_own_pad(self, array: Any, axis_map: AxisMap, fill: Fill) -> bool:
        size, before, after, mode, _, _ = axis_map
        if mode not in _MODES:
            return super().has_own_pad(array, axis_map, fill)
        widest = math.inf if mode == "edge" else reach(mode, size)
        return min(before, after) >= 0 and max(before, after) <= widest and array.numel() > 0

    def own_pad(self, array: Any, maps: Mapping[int, AxisMap], fill: Any) -> Any:
        if maps[min(maps)].mode not in _MODES:
            return super().own_pad(array, maps, fill)
        order = dense_of(array).order
        words = as_words(array).permute(order)  # as integers, NaNs keep their payloads
        waiting = {order.index(axis): axis_map for axis, axis_map in maps.items()}
        while waiting:
            words = _pad_innermost(words, waiting)
        return words.permute(inverse(order)).view(array.dtype)


_WITH_OWN_MODES = _WithOwnModes()


def pad(tensor: Tensor, geometry: Geometry, fill: Fill, out: Tensor | None = None) -> Tensor:
    fits = (
        math.prod(kernel_maps(geometry, tuple(tensor.shape), tensor.itemsize)[1]) <= _MOST_ELEMENTS
    )
    fill = fill.map(lambda value: value.detach() if isinstance(value, Tensor) else value)
    arguments = resolved(tensor).detach(), geometry, fill, out
    try:
        result: Tensor = (_WITH_OWN_MODES if fits else OPERATORS).move(*arguments)
    except NotImplementedError:  # the device has no such pad for this element size
        result = OPERATORS.move(*arguments)
    # Detached, because autograd forbids in-place writes to a view that a Function returns.
    return result.detach() if out is None else out


def _pad_innermost(words: Tensor, waiting: dict[int, AxisMap]) -> Tensor:
    """Pad as many axes as one `F.pad` call can, innermost first, and drop them from `waiting`."""
    sizes: list[int] = []  # innermost first, with adjacent unpadded axes merged
    widths: list[int] = []
    shape, stop, mode = list(words.shape), words.ndim, ""
    for axis in sorted(waiting, reverse=True):
        untouched = math.prod(shape[axis + 1 : stop])
        if len(sizes) + (untouched > 1) >= _MOST_AXES:
            break
        if untouched > 1:
            sizes, widths = [*sizes, untouched], [*widths, 0, 0]
        axis_map = waiting.pop(axis)
        sizes, widths = [*sizes, axis_map.size], [*widths, axis_map.before, axis_map.after]
        shape[axis], stop, mode = axis_map.length, axis, _MODES[axis_map.mode]
    if len(sizes) == 1:  # add an axis, since CUDA's 1-D kernel handles at most 65,535 rows
        sizes, widths = [*sizes, 1], [*widths, 0, 0]
    return torch.nn.functional.pad(words.reshape(-1, *sizes[::-1]), widths, mode).reshape(shape)


def gradient(upstream: Tensor, geometry: Geometry, source: Dense) -> Tensor:
    total = resolved(upstream).detach()
    total = total.to(torch.promote_types(total.dtype, torch.float32))
    with without_autocast(total):
        for axis in geometry.padded_axes:
            size = source.shape[axis]
            total = _sum_along(total, axis, geometry.axis_map(axis, size), size)
    return in_order(total.to(upstream.dtype, copy=not geometry.padded_axes), source.order).detach()


def _sum_along(upstream: Tensor, axis: int, axis_map: AxisMap, size: int) -> Tensor:
    """Sum the gradient along one axis, run by run, so that the order of each sum is fixed."""
    order = dense_of(upstream).order
    shape = resized(upstream.shape, axis, size)
    sums = allocate(upstream, Dense(shape, order)).zero_().movedim(axis, 0)
    terms, period, length = upstream.movedim(axis, 0), axis_map.period, axis_map.length
    if axis_map.interior:
        step = axis_map.interior + 1
        first = max(-(axis_map.before // step), 0)
        read = terms[first * step + axis_map.before :: step][: max(size - first, 0)]
        sums[first : first + len(read)] = read
        return sums.movedim(0, axis)
    if period is not None and length >= 2 * period:  # add up the whole periods first
        whole = length - length % period
        turn = terms[:whole].unflatten(0, (-1, period)).sum(0)
        turn[: length - whole] += terms[whole:]
        terms = turn
    start = 0
    for count, first_read, step in axis_map.runs(0, len(terms)):
        run, start = terms[start : start + count], start + count
        if first_read is None:
            continue
        if step == 0:
            sums[first_read].add_(run.sum(0))
        elif step == 1:
            sums[first_read : first_read + count].add_(run)
        else:
            sums[first_read - count + 1 : first_read + 1].add_(run.flip(0))
    return sums.movedim(0, axis)
