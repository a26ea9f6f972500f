"""The modes that copy, built from a library's standard operators.

Each axis uses the first of these methods that is correct for every length its graph may get: the
library's own Pad; slices and flips with one concatenation; a gather by computed indices. The number
of operators does not grow with the widths.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tensorpad.backends.operators import Operators, along, resized
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import MOST_AXES
from tensorpad.core.modes import FILL_MODES, MIRRORS, reach
from tensorpad.core.runs import AxisMap
from tensorpad.core.sizes import is_fixed, is_zero


def pad_with_operators(library: Operators, array: Any, geometry: Geometry, fill: Fill) -> Any:
    """Return a new array. `fill` has been checked."""
    result, shape = array, library.shape(array)
    maps = geometry.axis_maps(shape)
    cropped = [axis for axis in geometry.padded_axes if axis not in geometry.extended_axes]
    waiting: dict[int, AxisMap] = {}  # axes collected for one call of the library's own Pad
    for axis in [*cropped, *geometry.extended_axes]:  # cropping first leaves less to move
        axis_map = maps[axis]
        is_whole = axis_map.size is shape[axis] and is_zero(axis_map.offset)  # not cropped first
        is_own = is_whole and library.has_own_pad(result, axis_map, fill)
        if waiting and not (is_own and axis_map.mode == waiting[max(waiting)].mode):
            result, waiting = library.own_pad(result, waiting, fill.values[0]), {}
        if is_own:
            waiting[axis] = axis_map
        else:
            sides = fill.sides(axis) if axis_map.mode == "constant" else (None, None)
            result = _pad_axis(library, result, axis, axis_map, sides, is_whole)
    if waiting:
        result = library.own_pad(result, waiting, fill.values[0])
    return library.arranged(result if geometry.padded_axes else library.copy(array), array)


def _pad_axis(
    library: Operators,
    array: Any,
    axis: int,
    axis_map: AxisMap,
    fills: Sequence[Any],
    is_whole: bool,
) -> Any:
    xp = library.xp
    if library.can_slice(array, axis_map, fills):
        pieces = _Source(library, array, axis, axis_map, fills).all_pieces()
        return xp.concat(pieces or [array[along(axis, 0, 0)]], axis=axis)
    shape = library.shape(array)
    indices = source_indices(library, axis_map, array)
    if axis_map.mode in FILL_MODES:
        slabs = [
            xp.broadcast_to(library.constant(f, array), resized(shape, axis, 1)) for f in fills
        ]
        return library.take(xp.concat([array, *slabs], axis=axis), indices, axis)
    before, after = axis_map.before, axis_map.after
    if not (is_whole and is_fixed(before) and is_fixed(after) and before >= 0 and after >= 0):
        return library.take(array, indices, axis)
    # Only the borders are gathered, which is much faster.
    front = [library.take(array, indices[:before], axis)] if before else []
    back = [library.take(array, indices[-after:], axis)] if after else []
    return xp.concat([*front, array, *back], axis=axis)


def source_indices(library: Operators, axis_map: AxisMap, like: Any) -> Any:
    """Return the input index of every output, like `AxisMap.runs` but without branching on sizes.

    In the modes that fill, the index `size` stands for the fill before the data, and `size + 1` for
    any other fill.
    """
    xp, outputs = library.xp, library.positions(axis_map.length, like)
    number = partial(library.constant, like=outputs)
    size, position = number(axis_map.size), outputs - number(axis_map.before)
    if axis_map.mode in FILL_MODES:
        index = position // (axis_map.interior + 1)
        inside = (index < size) & (index * (axis_map.interior + 1) == position)
        return xp.where(position < 0, size, xp.where(inside, index, size + 1))
    index = index_at(library, axis_map, position)
    return index if is_zero(axis_map.offset) else index + number(axis_map.offset)


def index_at(library: Operators, axis_map: AxisMap, position: Any) -> Any:
    """Return the input index for each position on the endlessly extended axis.

    In constant mode, a position outside the data gets the nearest valid index.
    """
    xp, number = library.xp, partial(library.constant, like=position)
    size, mode = axis_map.size, axis_map.mode  # the size may be an array, with one for each item
    if mode != "wrap" and mode not in MIRRORS:
        return xp.maximum(xp.minimum(position, number(size - 1)), number(0))
    # Guard against a period of 0 with `xp.maximum`, not `larger`. An export assumes that every
    # length is at least 2, and would simplify `larger` away.
    period = size if mode == "wrap" else 2 * reach(mode, size)
    index = position % xp.maximum(number(period), number(1))
    return index if mode == "wrap" else xp.minimum(index, number(axis_map.mirror) - index)


class _Source:
    """Cuts the pieces of one axis's output from the input."""

    def __init__(
        self, library: Operators, array: Any, axis: int, axis_map: AxisMap, fills: Sequence[Any]
    ) -> None:
        self.library, self.xp, self.shape = library, library.xp, library.shape(array)
        self.array, self.axis, self.map, self.fills = array, axis, axis_map, fills

    def all_pieces(self) -> list[Any]:
        period, length = self.map.period, self.map.length
        if len(self.shape) == MOST_AXES:  # `spread_out` and `repeated` need one more axis
            return self.pieces(0, length)
        if self.map.interior:
            return self.spread_out()
        widest = min(max(self.map.before, self.map.after), length) if is_fixed(length) else 0
        if period is not None and is_fixed(period) and widest > period > 0:
            return self.repeated(period)
        return self.pieces(0, length)

    def pieces(self, start: int, stop: int) -> list[Any]:
        """Return one array for each run of the outputs from `start` to `stop`."""
        found = []
        for length, first, step in self.map.runs(start, stop):
            if first is None:
                fill = self.fills[0] if start < self.map.before else self.fills[1]
                found.append(self._stretch(self._fill(fill), length))
            elif step == 0:
                found.append(self._stretch(self._slice(first, 1), length))
            elif step == 1:
                found.append(self._slice(first, length))
            else:
                found.append(self.xp.flip(self._slice(first - length + 1, length), axis=self.axis))
            start = start + length
        return found

    def repeated(self, period: int) -> list[Any]:
        """Return the pieces of a periodic output: the whole periods as one piece, then the rest."""
        xp, axis, shape = self.xp, self.axis, self.shape
        turns, rest = self.map.length // period, self.map.length % period
        turn = xp.concat(self.pieces(0, period), axis=axis)
        stack = xp.broadcast_to(
            xp.expand_dims(turn, axis=axis), resized(shape, axis, turns, period)
        )
        return [xp.reshape(stack, resized(shape, axis, turns * period)), turn[along(axis, 0, rest)]]

    def spread_out(self) -> list[Any]:
        """Return the pieces of an output with interior padding. Data and gaps form one piece."""
        xp, axis, shape = self.xp, self.axis, self.shape
        length, gap = self.map.length, self.map.interior
        start = 0
        for run in self.map.runs():
            if run.start is not None:
                break
            start = start + run.length
        else:
            return self.pieces(0, length)
        end = length - self.map.after if self.map.after > 0 else length
        count = (end - 1 - start) // (gap + 1)  # how many elements are followed by a full gap
        elements = self._slice(run.start, count)
        gaps = xp.expand_dims(self._stretch(self._fill(self.fills[1]), count), axis=axis + 1)
        gaps = xp.broadcast_to(gaps, resized(shape, axis, count, gap))
        rows = xp.concat([xp.expand_dims(elements, axis=axis + 1), gaps], axis=axis + 1)
        middle = xp.reshape(rows, resized(shape, axis, count * (gap + 1)))
        return [*self.pieces(0, start), middle, *self.pieces(start + count * (gap + 1), length)]

    def _slice(self, first: int, length: int) -> Any:
        return self.array[along(self.axis, first, first + length)]

    def _stretch(self, value: Any, length: int) -> Any:
        return self.xp.broadcast_to(value, resized(self.shape, self.axis, length))

    def _fill(self, fill: Any) -> Any:
        return self.library.constant(fill, self.array)
