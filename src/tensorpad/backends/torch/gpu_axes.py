"""The axes of a GPU kernel's target, and the spans (sets of indices) that a plan cuts them into.

The target is the tensor that the kernel writes: the padded tensor, or the input's gradient. The
source is the tensor that it reads. Each target axis has a plain range, where consecutive elements
are copies of evenly spaced source elements. Indices outside that range need the mode's index rule.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from tensorpad.core.memory import Dense
from tensorpad.core.modes import FILL_MODES, reach, skipped
from tensorpad.core.runs import AxisMap

# The kinds of span. The first three lie within a plain range:
# - PLAIN: one index per thread.
# - SWEEP: each thread steps through many indices.
# - GAPPED: some stretches of the range, with the rest skipped.
# The others apply an index rule:
# - SHIFT: constant mode. An index may give the fill.
# - SPREAD: constant mode with interior padding. An index may give the fill.
# - CLAMP: edge mode. In a gradient, an index may have several terms.
# - CYCLE: reflect, symmetric and wrap. In a gradient, an index may have several terms.
PLAIN, SWEEP, GAPPED, SHIFT, SPREAD, CLAMP, CYCLE = range(7)

Strides: TypeAlias = tuple[int, int, int]  # in elements: of the target, the source and the fill
_NO_GAPS = 0, 0, 0, 0


class Span(NamedTuple):
    """`length` indices of one axis.

    `gaps` holds two (cut, skip) pairs. Each adds `skip` to every index from `cut` on. For example,
    a length of 4 with the pair (2, 6) means the indices 0, 1, 8 and 9.
    """

    kind: int
    length: int
    strides: Strides
    target_start: int = 0
    source_start: int = 0
    gaps: tuple[int, ...] = _NO_GAPS
    rule: tuple[int, ...] = ()
    terms: int = 1  # in a gradient, the most terms that one element sums along this axis


class Axis(NamedTuple):
    whole: Span
    first: int  # the index at which `plain`, the plain range, starts
    plain: Span
    skips_ends: bool = False  # in a gradient of reflect: no border copies the first or last element

    def outside(self, margin: int = 0) -> Span:
        """Return the indices outside the plain range, plus `margin` at each end of that range."""
        kind, length, strides, _, source_start, _, rule, terms = self.whole
        cut, skip = self.first + margin, self.plain.length - 2 * margin
        return Span(kind, length - skip, strides, 0, source_start, (cut, skip, 0, 0), rule, terms)

    def by_terms(self) -> tuple[Span, Span]:
        """For an axis with `skips_ends`: return the indices with one term, and those with more."""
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
    """Return an axis of a gradient. `length` is that axis's length in the pad's input."""
    size, before, after, mode, interior, offset = axis_map
    kind, rule = _rule(axis_map)
    outputs, period, step, terms = rule[3], rule[4], interior + 1, 1
    # `front` and `back` count the elements at each end that have no term or several: those that
    # were cropped, or were also copied into a border.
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
    # Not `AxisMap.period`, which spends a microsecond checking whether the size is symbolic.
    period = (size if mode == "wrap" else 2 * reach(mode, size)) or 1
    # The kernel reads the index `min(phase, mirror - phase)`. For wrap, `mirror` is so large that
    # this is always `phase`.
    return CYCLE, (-before % period, size, offset, outputs, period, axis_map.mirror)


def target_axes(
    maps: Mapping[int, AxisMap],
    target: Dense,
    strides: Sequence[int],
    fill_strides: Sequence[int] | None,
    parts: int,
    is_gradient: bool,
) -> tuple[list[Axis], int]:
    """Return the target's axes, outermost first, and a bound on every index and offset.

    `maps` has only the padded axes. The kernel treats each element as `parts` narrower ones, such
    as a complex128 as two 8-byte words.
    """
    shape, order = target
    axes: list[Axis] = []
    step, largest, extent, fill_extent = parts, 0, parts, parts
    # Adjacent unpadded axes are merged if one stride can step through both.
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
