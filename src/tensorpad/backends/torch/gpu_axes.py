"""The axes of a GPU kernel's target, and the spans that a plan cuts them into.

The target is the padded array, or the gradient of the array that was padded. Each of its axes has a
plain range, where an element is a copy of one source element and both advance evenly. What lies
outside that range needs the index rule.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from tensorpad.core.memory import Dense
from tensorpad.core.modes import FILL_MODES, reach, skipped
from tensorpad.core.runs import AxisMap

# The kinds of span. The first three lie in a plain range: all of it, all of it with each thread
# taking many steps, or pieces of it. The others are index rules. SHIFT and SPREAD may find the
# fill, and in a gradient CLAMP and CYCLE may find several terms.
PLAIN, SWEEP, GAPPED, SHIFT, SPREAD, CLAMP, CYCLE = range(7)

Strides: TypeAlias = tuple[int, int, int]  # in elements: of the target, the source and the fill
_NO_GAPS = 0, 0, 0, 0


class Span(NamedTuple):
    """`length` indices of an axis. A pair in `gaps` moves those from its first on by its second."""

    kind: int
    length: int
    strides: Strides
    target_start: int = 0
    source_start: int = 0
    gaps: tuple[int, ...] = _NO_GAPS
    rule: tuple[int, ...] = ()
    terms: int = 1  # the most that one element of a gradient has on this axis


class Axis(NamedTuple):
    whole: Span
    first: int  # of the plain range, which is `plain`
    plain: Span
    skips_ends: bool = False  # of a gradient: no border reads the two end elements

    def outside(self, margin: int = 0) -> Span:
        """Return what lies outside the plain range, and `margin` indices at each end of it."""
        kind, length, strides, _, source_start, _, rule, terms = self.whole
        cut, skip = self.first + margin, self.plain.length - 2 * margin
        return Span(kind, length - skip, strides, 0, source_start, (cut, skip, 0, 0), rule, terms)

    def by_terms(self) -> tuple[Span, Span]:
        """Split an axis that `skips_ends` into the elements with one term, and those with more."""
        kind, length, strides, _, _, _, rule, terms = self.whole
        before, middle = self.first - 1, self.plain.length
        after = length - middle - before - 2
        gaps = 1, before, 1 + middle, after
        single = Span(GAPPED, middle + 2, strides, 0, before * strides[1], gaps)
        return single, Span(
            kind, before + after, strides, 0, 0, (0, 1, before, middle), rule, terms
        )

    def ends(self, margin: int) -> Span:
        """Return `margin` indices at each end of the plain range."""
        _, length, strides, target_start, source_start, *_ = self.plain
        skip = length - 2 * margin
        return Span(GAPPED, 2 * margin, strides, target_start, source_start, (margin, skip, 0, 0))


def _untouched(length: int, strides: Strides) -> Axis:
    span = Span(PLAIN, length, strides)
    return Axis(span, 0, span)


def _padded(axis_map: AxisMap, strides: Strides) -> Axis:
    """Return an axis of a pad's result."""
    size, before, after, _, interior, offset = axis_map
    kind, rule = _rule(axis_map)
    first, stop = (-before if before < 0 else 0), (size + after if after < 0 else size)
    whole = Span(kind, rule[3], strides, 0, offset * strides[1], _NO_GAPS, rule)
    if interior or first >= stop:
        return Axis(whole, 0, Span(PLAIN, 0, strides))
    place = first + before
    plain = Span(PLAIN, stop - first, strides, place * strides[0], (offset + first) * strides[1])
    return Axis(whole if plain.length < whole.length else plain, place, plain)


def _summed(axis_map: AxisMap, length: int, strides: Strides) -> Axis:
    """Return an axis of a gradient. The axis that was padded has `length` elements."""
    size, before, after, mode, interior, offset = axis_map
    kind, rule = _rule(axis_map)
    outputs, period, step, terms = rule[3], rule[4], interior + 1, 1
    # How many elements at each end are cut off, or are read by a border too.
    if kind == CYCLE and mode == "wrap":
        front, back, terms = max(after, -before, 0), max(before, -after, 0), -(-outputs // period)
    elif kind == CYCLE:
        front = before + skipped(mode) if before > 0 else -before
        back = after + skipped(mode) if after > 0 else -after
        terms = -(-outputs // period) * (2 if period > size else 1)
    elif kind == CLAMP:
        front, back = 1 if before > 0 else -before, 1 if after > 0 else -after
        terms = outputs if size == 1 else min(max(before, after, 0) + 1, outputs)
    else:
        front, back = max(-(before // step), 0), max(-(after // step), 0)
    whole = Span(kind, length, strides, 0, 0, _NO_GAPS, rule, terms)
    count, first = size - front - back, offset + front
    if count <= 0:
        return Axis(whole, 0, Span(PLAIN, 0, strides))
    steps = (strides[0], strides[1] * step, 0) if count > 1 else strides
    plain = Span(PLAIN, count, steps, first * strides[0], (front * step + before) * strides[1])
    skips_ends = bool(skipped(mode)) and before > 0 and after > 0
    return Axis(whole if count < length else plain, first, plain, skips_ends)


def _rule(axis_map: AxisMap) -> tuple[int, tuple[int, ...]]:
    """Return the kind, and (start, size, offset, outputs, period, mirror)."""
    size, before, after, mode, interior, offset = axis_map
    if mode in FILL_MODES:
        outputs = axis_map.length if interior else before + size + after
        return SPREAD if interior else SHIFT, (-before, size, 0, outputs, interior + 1, 0)
    outputs = before + size + after
    if mode == "edge":
        return CLAMP, (-before, size, offset, outputs, 1, 0)
    # `AxisMap.period` would ask whether the size is a tracer's symbol, at a microsecond an axis.
    period = (size if mode == "wrap" else 2 * reach(mode, size)) or 1
    # On a wrapped axis, no phase's mirror image is less than the phase.
    return CYCLE, (-before % period, size, offset, outputs, period, axis_map.mirror)


def target_axes(
    maps: Mapping[int, AxisMap],
    target: Dense,
    strides: Sequence[int],
    fill_strides: Sequence[int] | None,
    parts: int,
    is_gradient: bool,
) -> tuple[list[Axis], int]:
    """Return the axes from the outermost inwards, and a bound on the numbers that they lead to.

    An axis that is not padded has no map. The kernel sees each element as `parts` narrower ones.
    """
    shape, order = target
    axes: list[Axis] = []
    step, largest, extent, fill_extent = parts, 0, parts, parts
    # Untouched neighbours become one axis, where they are one range of memory.
    merged, inner = parts, (1, 1, 1)
    for place in reversed(order):
        length, axis_map, stride = shape[place], maps.get(place), strides[place] * parts
        if axis_map is None:
            if length == 1:
                continue
            fill_stride = 0 if fill_strides is None else fill_strides[place] * parts
            extent += (length - 1) * stride
            fill_extent += length * fill_stride
            is_joined = stride == merged * inner[1] and (
                fill_strides is None or fill_stride == merged * inner[2]
            )
            if merged == 1 or not is_joined:
                if merged > 1:
                    axes.append(_untouched(merged, inner))
                merged, inner = 1, (step, stride, fill_stride)
            merged *= length
        else:
            if merged > 1:
                axes.append(_untouched(merged, inner))
                merged = 1
            size, before, after, _, interior, offset = axis_map
            if is_gradient:
                axis = _summed(axis_map, length, (step, stride, 0))
                extent += (before + size + (size - 1) * interior + after - 1) * stride
            else:
                axis = _padded(axis_map, (step, stride, 0))
                extent += (offset + size - 1) * stride if size else 0
            axes.append(axis)
            farthest = abs(before) + abs(after) + (offset + size + 1) * (interior + 3) + length
            largest = max(largest, farthest, stride)
        step *= length
    if merged > 1 or not axes:
        axes.append(_untouched(merged, inner))
    axes.reverse()
    return axes, max(largest, step, extent, fill_extent)
