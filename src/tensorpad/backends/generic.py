"""Any array API library: slices, flips and one concatenation per axis.

Sizes may be symbolic and values may be traced, so nothing here reads an element. The number of
operations does not depend on the widths.
"""

from typing import Any

import numpy as np

from tensorpad.backends.generic_fill import fill_like, side_fills
from tensorpad.backends.namespace import (
    along,
    check_out,
    device_of,
    known_shape,
    namespace,
    resized,
)
from tensorpad.core.runs import AxisMap
from tensorpad.core.spec import PadSpec

_MOST_AXES = 64


def as_array(array: Any) -> Any:
    return array


def pad(array: Any, spec: PadSpec, fill: Any, out: Any) -> Any:
    maps = spec.axis_maps(known_shape(array))
    shape = tuple(axis_map.length for axis_map in maps)
    if out is not None:
        check_out(out, array, shape)
    result = apply_maps(array, spec, maps, side_fills(array, spec, fill))
    if out is not None:
        return write_out(out, result, spec, array.shape)
    if isinstance(array, np.ndarray):
        if spec.extended_axes and _is_like_c_array(result, array):
            return result
        out = np.empty_like(array, shape=shape)  # concatenation forgets the memory order
        out[...] = result
        return out
    return result if spec.extended_axes else _copy(result)


def apply_maps(
    array: Any, spec: PadSpec, maps: tuple[AxisMap, ...], sides: list[tuple[Any, Any]]
) -> Any:
    """Pad every axis. The result is a view of `array` if no axis is extended."""
    extended = spec.extended_axes
    cropped = [axis for axis in spec.padded_axes if axis not in extended]
    for axis in cropped:  # first, since it leaves less to move
        array = array[along(axis, -spec.widths[axis][0], array.shape[axis] + spec.widths[axis][1])]
    for axis in extended:
        array = pad_axis(array, axis, maps[axis], sides[axis])
    return array


def pad_axis(array: Any, axis: int, axis_map: AxisMap, fills: tuple[Any, Any]) -> Any:
    """Apply one axis's map. `fills` are those of `side_fills`."""
    source = _Source(array, axis, axis_map, fills)
    period, length = axis_map.period, axis_map.length
    if array.ndim == _MOST_AXES:  # the two short forms need another axis
        pieces = source.pieces(0, length)
    elif axis_map.interior:
        pieces = source.spread_out()
    elif period is not None and _turns_often(axis_map, period):
        pieces = source.repeated(period)
    else:
        pieces = source.pieces(0, length)
    return source.xp.concat(pieces or [array[along(axis, 0, 0)]], axis=axis)


def write_out(out: Any, result: Any, spec: PadSpec, input_shape: tuple[int, ...]) -> Any:
    out[...] = keep_empty_border(out, result, spec, input_shape)
    return out


def keep_empty_border(out: Any, result: Any, spec: PadSpec, input_shape: tuple[int, ...]) -> Any:
    """Return `result` with the elements of `out` in the border that empty mode leaves alone."""
    if not any(spec.modes[axis] == "empty" for axis in spec.extended_axes):
        return result
    xp = namespace(out)
    shape = [size if a in spec.padded_axes else 1 for a, size in enumerate(input_shape)]
    inside = xp.ones(tuple(shape), dtype=xp.bool, device=device_of(out))
    where = np.ma.where if hasattr(out, "hardmask") else xp.where
    return xp.astype(where(pad(inside, spec, True, None), result, out), out.dtype, copy=False)


def _turns_often(axis_map: AxisMap, period: int) -> bool:
    wide = axis_map.before > period or axis_map.after > period
    return wide and axis_map.length > period > 0


def _is_like_c_array(result: Any, array: Any) -> bool:
    in_c_order = array.flags.c_contiguous and result.flags.c_contiguous
    return bool(in_c_order and result.dtype == array.dtype)


def _copy(array: Any) -> Any:
    xp = namespace(array)
    # Unlike `asarray`, `astype` keeps a tensor in its autograd graph.
    return xp.astype(array, array.dtype, copy=True)


class _Source:
    """Cuts the pieces of one axis's output from the input."""

    def __init__(self, array: Any, axis: int, axis_map: AxisMap, fills: tuple[Any, Any]) -> None:
        self.xp = namespace(array)
        self.array, self.axis, self.map, self.fills = array, axis, axis_map, fills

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
        """Return the pieces of an output that repeats: whole turns, then part of one."""
        xp, axis, shape = self.xp, self.axis, self.array.shape
        turns, rest = self.map.length // period, self.map.length % period
        turn = xp.concat(self.pieces(0, period), axis=axis)
        stack = xp.broadcast_to(
            xp.expand_dims(turn, axis=axis), resized(shape, axis, turns, period)
        )
        return [xp.reshape(stack, resized(shape, axis, turns * period)), turn[along(axis, 0, rest)]]

    def spread_out(self) -> list[Any]:
        """Return the pieces of an output with interior padding, all of its gaps in one piece."""
        xp, axis, shape = self.xp, self.axis, self.array.shape
        length, gap = self.map.length, self.map.interior
        start = 0
        for run in self.map.runs():
            if run.start is not None:
                break
            start = start + run.length
        else:
            return self.pieces(0, length)
        end = length - self.map.after if self.map.after > 0 else length
        count = (end - 1 - start) // (gap + 1)  # the elements that a whole gap follows
        elements = self._slice(run.start, count)
        gaps = xp.expand_dims(self._stretch(self._fill(self.fills[1]), count), axis=axis + 1)
        gaps = xp.broadcast_to(gaps, resized(shape, axis, count, gap))
        rows = xp.concat([xp.expand_dims(elements, axis=axis + 1), gaps], axis=axis + 1)
        middle = xp.reshape(rows, resized(shape, axis, count * (gap + 1)))
        return [*self.pieces(0, start), middle, *self.pieces(start + count * (gap + 1), length)]

    def _slice(self, first: int, length: int) -> Any:
        return self.array[along(self.axis, first, first + length)]

    def _stretch(self, value: Any, length: int) -> Any:
        return self.xp.broadcast_to(value, resized(self.array.shape, self.axis, length))

    def _fill(self, fill: Any) -> Any:
        return fill_like(None, self.array) if fill is None else fill
