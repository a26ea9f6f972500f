"""The index ranges that a pad or a set of windows reads, for arrays on disk and Dask arrays."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.modes import FILL_MODES
from tensorpad.core.runs import AxisMap
from tensorpad.core.windows import Windows, near_starts


def narrowed(axis_map: AxisMap) -> tuple[list[slice], AxisMap]:
    """Return the input ranges that the map reads, and a new map for just those ranges.

    Applying the new map to the concatenated ranges gives the same output as the original.
    """
    size, before, _, mode, interior, offset = axis_map
    length, period = axis_map.length, axis_map.period
    if not length:
        return [], AxisMap(0, 0, 0, mode)
    if mode in FILL_MODES:
        low = min(max(-before // (interior + 1), 0), size)
        high = min(max((length - 1 - before) // (interior + 1) + 1, low), size)
        before += low * (interior + 1)
        before = before if low < high else min(max(before, 0), length)
    elif period is not None and length >= period:
        low, high = offset, offset + size
    else:
        runs = [(run.start or 0, run.length, run.step) for run in axis_map.runs()]
        if mode == "wrap":
            return [slice(first, first + n) for first, n, _ in runs], AxisMap(length, 0, 0, mode)
        ends = [end for first, n, step in runs for end in (first, first + (n - 1) * step)]
        low, high = min(ends), max(ends) + 1
        first, count, step = runs[0]
        if step < 0:
            before = first - low - AxisMap(high - low, 0, 0, mode).mirror
        else:
            before = low - first if step else count
    part = AxisMap(high - low, before, 0, mode, interior)
    return [slice(low, high)] if low < high else [], part._replace(after=length - part.length)


class Group(NamedTuple):
    """Windows that touch the same chunks.

    One block is read for them all, and they are cut from it.
    """

    members: NDArray[np.intp]  # their indices among all the windows
    ranges: dict[int, list[slice]]  # for each axis, the input ranges that make up the block
    starts: NDArray[np.int64]  # relative to the block


def unbatched(plan: Windows, starts: NDArray[np.int64]) -> tuple[Windows, NDArray[np.int64]]:
    """Return a plan without a batch axis, and one row of starts per window.

    The batch axis becomes an ordinary window axis of length 1, which starts at the item's index.
    """
    rows = starts.reshape(-1, len(plan.axes))
    if not plan.batch_rank:
        return plan, rows
    items = np.repeat(np.arange(len(starts)), len(rows) // max(len(starts), 1))
    rank = len(plan.geometry.widths)
    plan = Windows.of(rank, (0, *plan.axes), (1, *plan.lengths), ("edge", *plan.modes))
    return plan, np.column_stack([items, rows])


def groups(
    plan: Windows, starts: NDArray[np.int64], shape: Sequence[int], chunk: Sequence[int], most: int
) -> Iterator[Group]:
    """Group the windows by the chunks that they touch, with at most `most` in a group.

    Groups come in the order of their first windows.
    """
    maps = [plan.axis_map(column, shape) for column in range(len(plan.axes))]
    starts = np.column_stack([near_starts(np, *pair) for pair in zip(starts.T, maps, strict=True)])
    cell = np.maximum([chunk[axis] for axis in plan.axes], 1)
    corners = np.hstack([starts // cell, (starts + plan.lengths - 1) // cell])
    _, firsts, labels = np.unique(corners, return_index=True, return_inverse=True, axis=0)
    leaders = firsts[labels.ravel()]
    order = np.argsort(leaders, stable=True)
    for neighbours in np.split(order, np.flatnonzero(np.diff(leaders[order])) + 1):
        for done in range(0, len(neighbours), most):
            members = neighbours[done : done + most]
            own, ranges = starts[members], {}
            lows, highs = own.min(0).tolist(), own.max(0).tolist()
            for column, (axis, low, high) in enumerate(zip(plan.axes, lows, highs, strict=True)):
                first = plan.axis_map(column, shape, low)
                ranges[axis], part = narrowed(first._replace(after=first.after + high - low))
                own[:, column] -= low + part.before
            yield Group(members, ranges, own)
