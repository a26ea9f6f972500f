"""Splitting a pad with computed modes into steps that each either copy data or compute borders."""

import math
from collections.abc import Sequence

from tensorpad.core.geometry import Geometry
from tensorpad.core.modes import FILL_MODES, STATISTICS
from tensorpad.core.request import Settings
from tensorpad.core.sizes import is_fixed, larger, smaller

# `drawn_in` skips the unused part of a ramp only if it has more than this many elements, because
# skipping can change the last bit of the result. NumPy picks one of two formulas for the ramps of a
# later axis, by whether any of them is flat, and that includes those in the skipped part.
_FEW = 2**16


def drawn_in(
    geometry: Geometry, settings: Settings, shape: Sequence[int]
) -> tuple[Geometry, Settings]:
    """Return an equivalent pad that does not compute a long border only to cut most of it off.

    For example, the widths `(1000, -1000)` on an axis of length 3 keep only the outermost 3
    elements of a border of 1000. They become `(3, -3)`, and a ramp's `End.steps` records the full
    width.
    """
    widths, ends = list(geometry.widths), list(settings)
    for axis in () if geometry.crop_first else geometry.computed_axes:
        (before, after), size, mode = widths[axis], shape[axis], geometry.modes[axis]
        if not all(map(is_fixed, (before, after, *shape))) or min(before, after) >= -size:
            continue
        if mode == "linear_ramp":
            if (-size - min(before, after)) * math.prod(shape) <= _FEW * size:
                continue
            front, back = ends[axis]
            ends[axis] = front._replace(steps=before), back._replace(steps=after)
        elif mode not in STATISTICS:
            continue  # an odd reflection needs all of its border, from the data outwards
        length = before + size + after
        widths[axis] = (length, -size) if before > 0 else (-size, length)
    return geometry.with_widths(tuple(widths)), tuple(ends)


def steps(geometry: Geometry) -> list[Geometry]:
    """Return pads that give `geometry` when applied in order.

    Axes are padded in ascending order. Consecutive axes share a step if they all copy or all
    compute. A step that computes has no negative widths: a separate step does its cropping.
    """
    found = []
    if geometry.crop_first:  # `crop_first` makes no difference in the modes that fill
        axes = [axis for axis in geometry.padded_axes if geometry.modes[axis] not in FILL_MODES]
        cut, geometry = cut_first(geometry, axes)
        found.append(cut)
    groups: list[list[int]] = [[]]
    for axis in geometry.padded_axes:
        last = groups[-1]
        if last and (axis in geometry.computed_axes) != (last[0] in geometry.computed_axes):
            groups.append([])
        groups[-1].append(axis)
    for group in map(geometry.only, groups):
        found += added_and_cut(group) if group.computed_axes else [group]
    return [step for step in found if step.padded_axes] or [geometry.only(())]


def added_and_cut(geometry: Geometry) -> tuple[Geometry, Geometry]:
    """Split a pad into one that only adds elements, and one that only cuts some."""
    added = tuple([(larger(before, 0), larger(after, 0)) for before, after in geometry.widths])
    cut = tuple([(smaller(before, 0), smaller(after, 0)) for before, after in geometry.widths])
    return Geometry(added, geometry.modes), Geometry(cut, ("constant",) * len(cut))


def cut_first(geometry: Geometry, axes: Sequence[int]) -> tuple[Geometry, Geometry]:
    """Return the pad that applies the negative widths of `axes`, and the pad that then remains."""
    added, cut = added_and_cut(geometry)
    left = [(added if a in axes else geometry).widths[a] for a in range(len(geometry.widths))]
    return cut.only(axes), Geometry(tuple(left), geometry.modes, geometry.interior)
