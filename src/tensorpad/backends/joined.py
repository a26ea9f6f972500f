"""`pad_batch` as one gather from the concatenated items, so more items need no more operators."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.backends.operators import Operators
from tensorpad.backends.slicing import index_at
from tensorpad.backends.stacking import results
from tensorpad.core.batch_plan import BatchPlan, BatchRequest
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import check_fill_shape
from tensorpad.core.memory import check_size
from tensorpad.core.modes import WINDOW_MODES
from tensorpad.core.placement import ALIGNMENTS
from tensorpad.core.runs import AxisMap
from tensorpad.core.sizes import is_fixed

# The columns of the table that `_table` makes for each item and axis. `_STRIDE` and `_FIRST` (the
# item's start) are counted in rows of the concatenated values.
_BEFORE, _AFTER, _SIZE, _STRIDE, _FIRST = range(5)


def check_offsets(offsets: NDArray[Any], total: int) -> NDArray[np.int64]:
    """Return `offsets` as int64, or raise unless they cut `total` rows into items."""
    if offsets.ndim != 1 or len(offsets) < 2:
        raise PadError(
            f"offsets needs one entry more than there are items, but has shape {offsets.shape}"
        )
    if offsets.dtype.kind not in "iu":
        raise PadTypeError(f"offsets must hold integers, not {offsets.dtype}")
    if offsets[0] or offsets[-1] != total:
        raise PadError(
            f"offsets must run from 0 to the number of values, {total}, "
            f"but runs from {offsets[0]} to {offsets[-1]}"
        )
    falls = offsets[1:] < offsets[:-1]
    if falls[item := falls.argmax()]:
        raise PadError(
            f"item {item}: offsets falls from {offsets[item]} to {offsets[item + 1]}, "
            "but must not decrease"
        )
    return np.array(offsets, np.int64)


def try_join(library: Operators, items: list[Any], request: BatchRequest) -> Any:
    """Return the results of `pad_batch`, or `None` if the items have to be padded one by one."""
    shapes = np.array([library.shape(item) for item in items], np.int64)
    plan = request.plan(shapes.shape[1])
    if not shapes.shape[1] or (target := _target(plan, shapes)) is None:
        return None
    # The axes after the last padded one stay whole, and need no indices.
    count = 1 + int(max(np.flatnonzero((shapes != target).any(axis=0)), default=0))
    if count > 1:
        rows = shapes[:, :count].prod(axis=1).tolist()
        items = [
            library.xp.reshape(item, (length, *target[count:]))
            for item, length in zip(items, rows, strict=True)
        ]
    return _gather(library, library.join(items), shapes[:, :count], target, request)


def try_unpack(library: Operators, values: Any, offsets: Any, request: BatchRequest) -> Any:
    """Like `try_join`, for items that are given as `values` and checked `offsets`."""
    tail = library.shape(values)[1:]
    shapes = np.column_stack([np.diff(offsets), np.tile(tail, (len(offsets) - 1, 1))])
    target = _target(request.plan(shapes.shape[1]), shapes.astype(np.int64))
    if target is None or target[1:] != tail:
        return None
    return _gather(library, values, np.diff(offsets)[:, None], target, request)


def unpack_traced(library: Operators, values: Any, offsets: Any, request: BatchRequest) -> Any:
    """Like `try_unpack`, for traced offsets. It raises if a gather cannot pad the items."""
    xp, (total, *tail) = library.xp, library.shape(values)
    plan = request.plan(1 + len(tail))
    if library.kind(offsets) != "integer" or len(offsets.shape) != 1:
        raise PadTypeError("offsets must hold integers, on one axis")
    if plan.lengths[0] is None:
        raise PadError("offsets is traced, so the longest item is unknown; give shape")
    if plan.modes[0] != "constant" or plan.target([(0, *tail)])[1:] != tuple(tail):
        raise PadError("offsets is traced, so only the first axis can be padded, in constant mode")
    offsets = xp.astype(library.to_device(offsets, values), library.positions(0, values).dtype)
    sizes = offsets[1:] - offsets[:-1]
    fits = sizes >= 0 if plan.crop else (sizes >= 0) & (sizes <= plan.lengths[0])
    is_valid = xp.all(fits) & (offsets[0] == 0) & (offsets[-1] == total)
    rule = "offsets must rise from 0 to the number of values, and each item must fit shape"
    if not library.asserts(is_valid, rule) and not plan.crop:
        raise PadError(
            "offsets is traced, so an item that is too long would be cut without an error; "
            "pass crop=True to allow that"
        )
    return _gather(library, values, sizes[:, None], (plan.lengths[0], *tail), request)


def _target(plan: BatchPlan, shapes: NDArray[np.int64]) -> tuple[int, ...] | None:
    """Return the shape of a padded item, or `None` if a gather cannot pad every item."""
    if not set(plan.modes).issubset(WINDOW_MODES) or not all(map(is_fixed, plan.lengths)):
        return None
    longest, shortest = shapes.max(axis=0).tolist(), shapes.min(axis=0).tolist()
    target = plan.target([longest])
    for mode, most, least, length in zip(plan.modes, longest, shortest, target, strict=True):
        if (most > length and not plan.crop) or (mode != "constant" and not least):
            return None
    check_size((len(shapes), *target), 8)  # 8 bytes for an index
    return target


def _gather(
    library: Operators, values: Any, sizes: Any, target: tuple[int, ...], request: BatchRequest
) -> Any:
    """Gather the batch from `values`, and return the results of `pad_batch`.

    `sizes` has shape `(items, k)`, and holds the lengths of each item's first `k` axes. Those axes
    are flattened, for all items, into the first axis of `values`.
    """
    xp, (items, count) = library.xp, sizes.shape
    plan = request.plan(len(target))
    values = library.converted(values, request.dtype)
    table = _table(np if isinstance(sizes, np.ndarray) else xp, plan, sizes, target)
    like = library.positions(0, values)
    on_device = library.constant(table, like)  # in one transfer

    def column(axis: int, field: int) -> Any:
        return xp.reshape(on_device[:, axis, field], (items, *[1] * count))

    index, is_data, is_item = column(0, _FIRST), {}, None
    for axis, mode in enumerate(plan.modes[:count]):
        shape = (1, *[target[axis] if other == axis else 1 for other in range(count)])
        position = xp.reshape(library.positions(target[axis], values), shape)
        size, position = column(axis, _SIZE), position - column(axis, _BEFORE)
        if mode == "constant" or (plan.has_mask and axis in plan.mask_axes):
            is_data[axis] = (position >= 0) & (position < size)
        # `where` overwrites the border, so its indices are not clamped. Clamping would send many of
        # them to the same row, which slows the gradient.
        if mode == "constant":
            is_item = is_data[axis] if is_item is None else is_item & is_data[axis]
        else:
            position = index_at(library, AxisMap(size, 0, 0, mode), position)
        index = index + (position if axis == count - 1 else position * column(axis, _STRIDE))

    total, shape = library.shape(values)[0], (items, *target)
    if is_item is not None:
        fill = library.constant(library.as_fill(request.fill, values), values)
        padded = list(range(count))
        if isinstance(sizes, np.ndarray):
            padded = np.flatnonzero((sizes != target[:count]).any(axis=0)).tolist()
        check_fill_shape(library.shape(fill), target, padded)
    if is_fixed(total) and not total:
        batch = xp.reshape(values, shape) if is_item is None else xp.broadcast_to(fill, shape)
        batch = library.copy(batch)
    else:
        batch = library.rows(values, index % total)
        if is_item is not None:
            is_item = xp.reshape(is_item, (*library.shape(is_item), *[1] * len(target[count:])))
            batch = xp.where(is_item, batch, fill)

    mask = None
    if plan.has_mask:
        mask = xp.broadcast_to(library.constant(True, values, xp.bool), (items, *[1] * count))
        for axis in [axis for axis in plan.mask_axes if axis < count]:
            mask = mask & is_data[axis]
        lengths = [target[axis] if axis < count else 1 for axis in plan.mask_axes]
        full = (items, *[target[axis] for axis in plan.mask_axes])
        mask = library.copy(xp.broadcast_to(xp.reshape(mask, (items, *lengths)), full))
    return results(library, plan, batch, mask, table[:, :, : _AFTER + 1])


def _table(xp: Any, plan: BatchPlan, sizes: Any, target: tuple[int, ...]) -> Any:
    """Return each item's widths, lengths, strides and start, in shape `(items, rank, 5)`.

    The widths are those of `BatchPlan.widths`, but computed with array operators.
    """
    count, zero = sizes.shape[1], 0 * sizes[:, 0]
    strides = [
        math.prod([sizes[:, b] for b in range(a + 1, count)], start=zero + 1) for a in range(count)
    ]
    rows = strides[0] * sizes[:, 0]
    first, axes = xp.cumsum(rows, 0) - rows, []
    for axis in range(count):
        extra = target[axis] - sizes[:, axis]
        added, cut = xp.maximum(extra, zero), xp.maximum(-extra, zero)
        halves = ALIGNMENTS.index(plan.aligns[axis]), ALIGNMENTS.index(plan.keeps[axis])
        before = added * halves[0] // 2 - cut * halves[1] // 2
        axes.append(
            xp.stack([before, extra - before, sizes[:, axis], strides[axis], first], axis=1)
        )
    whole = [xp.stack([zero] * 5, axis=1)] * (len(target) - count)
    return xp.stack(axes + whole, axis=1)
