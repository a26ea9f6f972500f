"""Turns a checked pad into calls of the native kernel."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tensorpad._native as _native
from tensorpad.core.cache import cached
from tensorpad.core.errors import PadError
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import check_size
from tensorpad.core.runs import AxisMap

_MAX_EXTENT = 2**61  # the kernel's limit on a width or a length


@cached
def kernel_maps(
    geometry: Geometry, shape: tuple[int, ...], itemsize: int
) -> tuple[tuple[AxisMap, ...], tuple[int, ...]]:
    """Return the maps, checked against the kernel's limits, and the result's shape."""
    maps = []
    for axis, size in enumerate(shape):
        axis_map, widths = geometry.axis_map(axis, size), geometry.widths[axis]
        gap = axis_map.interior
        if max(size, *map(abs, widths)) > _MAX_EXTENT or gap >= _MAX_EXTENT // max(size, 1):
            raise PadError(
                f"pad_width {widths} with interior {gap} on axis {axis} of length {size} "
                "overflows; widths and lengths go up to 2**61"
            )
        # If crop_first cuts more than the whole axis, the size is negative. The output is then
        # empty too.
        if axis_map.size < 0 or not axis_map.length:
            axis_map = AxisMap(0, 0, 0)
        maps.append(axis_map if axis in geometry.padded_axes else AxisMap(size, 0, 0))
    result_shape = tuple([axis_map.length for axis_map in maps])
    check_size(result_shape, itemsize)
    return tuple(maps), result_shape


def run_kernel(
    array: NDArray[Any],
    target: NDArray[Any],
    geometry: Geometry,
    maps: tuple[AxisMap, ...],
    fill: Fill,
    in_place: bool,
    threads: int = 0,
) -> NDArray[Any]:
    """Write the pad to `target`. Empty mode writes zeros, unless `in_place` is set."""
    sides = list(fill.values)
    for place, value in enumerate(sides):
        if value is None:
            sides[place] = np.zeros((), array.dtype)
        elif in_place or value.ndim:
            # With `in_place`, copy the fill, since it may be a view of the target.
            sides[place] = np.array(value, order="C", copy=in_place or None)
    sides *= 2 * len(maps) if len(sides) == 1 else 1
    for axis in geometry.empty_axes:
        sides[2 * axis] = sides[2 * axis + 1] = None if in_place else np.zeros_like(sides[0])
    fills = tuple(sides)
    if len(geometry.extended_axes) > 3 and not (
        fill.is_uniform or (in_place and geometry.empty_axes)
    ):
        *earlier, (maps, _) = _passes(geometry, array.shape, array.itemsize)
        for part, shape in earlier:
            array = _native.pad_into(array, _native.empty_like(array, shape), part, fills, threads)
    return _native.pad_into(array, target, maps, fills, threads)


@cached
def _passes(geometry: Geometry, shape: tuple[int, ...], itemsize: int) -> list[Any]:
    """Split a pad with a fill for each side into passes that each pad two or three axes.

    With such fills the kernel writes borders row by row, which is slow if most of the result is
    border. Padding the last two axes in a pass of their own is then up to 40 times as fast.
    """
    axes = geometry.padded_axes
    whole = kernel_maps(geometry, shape, itemsize)
    if len(axes) <= 3:
        return [whole]
    inner = geometry.only(axes[:-2])
    between = kernel_maps(inner, shape, itemsize)[1]
    if 3 * math.prod(between) > 2 * math.prod(whole[1]) or 0 in between:
        return [whole]
    last = kernel_maps(geometry.only(axes[-2:]), between, itemsize)
    return [*_passes(inner, shape, itemsize), last]
