"""A pad or its gradient, laid out for the Triton kernels.

A kernel writes a dense target and reads a strided source. It sees the target as a matrix: the
outermost axis gives the rows, and all the others the columns. An offset in the source is then a
row's part plus a column's part, so a thread works out a few of each and combines them.

Only `Variant` is compiled in. Lengths, widths and strides are arguments.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorpad.core.modes import FILL_MODES
from tensorpad.core.runs import AxisMap

# How an output index finds its input.
KEEP, SHIFT, SPREAD, CLAMP, CYCLE = range(5)

WARPS = 4
_THREADS = 32 * WARPS
_WIDEST_ACCESS = 16  # bytes
_QUAD = 4  # elements that one store writes, where the source is read one at a time
_INT32_LIMIT = 2**31

# Triton compiles again when an integer inside a tuple becomes 1, a multiple of 16 or wider, and
# `do_not_specialize` does not reach there. So each travels as an odd 64-bit number.
DISGUISE = 2**62


class Axis(NamedTuple):
    """An axis of the target, with strides in elements."""

    map: AxisMap
    length: int
    stride: int
    fill_stride: int = 0

    @property
    def kind(self) -> int:
        _, before, after, mode, interior, _ = self.map
        if (
            not (before or after or interior)
            and self.map.size == self.length
            and not self.map.offset
        ):
            return KEEP
        if mode in FILL_MODES:
            return SPREAD if interior else SHIFT
        return CLAMP if mode == "edge" else CYCLE

    @property
    def moves_blocks(self) -> bool:
        """Whether neighbours stay neighbours, so that the unit of the map can be changed."""
        return self.kind in (KEEP, SHIFT) or self.map.mode == "wrap"


class Divisor(NamedTuple):
    """`n // value` is `n * magic >> shift` for every `n` below 2**31."""

    value: int
    magic: int
    shift: int


class AxisNumbers(NamedTuple):
    length: Divisor  # in the target
    stride: int
    fill_stride: int
    size: int
    offset: int
    outputs: int
    start: int  # where output 0 lies on the endless axis; within one period, if it has one
    period: Divisor  # of a cycle, or from one element to the next when they are spread
    mirror: int  # the sum of two phases that read the same element


class Matrix(NamedTuple):
    rows: int
    columns: int  # this and `total` are in units of `Variant.align`
    total: int  # less than rows * columns where the last row is short
    column_tiles: Divisor
    fill_lane_stride: int


class Variant(NamedTuple):
    """The kernels' compile-time arguments."""

    KINDS: tuple[int, ...]
    ROWS: int
    COLUMNS: int
    GROUP: int  # elements that move together, in one access
    ALIGN: int
    WIDE: bool  # whether an index needs 64 bits


class Plan(NamedTuple):
    programs: int
    matrix: Matrix
    axes: tuple[AxisNumbers, ...]
    variant: Variant


def untouched(length: int, stride: int, fill_stride: int = 0) -> Axis:
    return Axis(AxisMap(length, 0, 0), length, stride, fill_stride)


def plan(axes: Sequence[Axis], itemsize: int) -> Plan:
    """Lay out a target that is not empty. `axes` go from its outermost to its innermost."""
    axes = _joined(axes)
    group = _group_size(axes, itemsize)
    fill_lane_stride = axes[-1].fill_stride
    if group > 1:
        outer = [axis._replace(stride=axis.stride // group) for axis in axes[:-1]]
        axes = [
            *outer,
            _rescaled(axes[-1], 1, group)._replace(fill_stride=fill_lane_stride * group),
        ]
    total = math.prod(axis.length for axis in axes)

    # A thread has 32 to 128 bytes in flight.
    access = group * itemsize
    tile_rows = 8 if access <= 4 else 4
    tile_columns = _THREADS * (1 if access == _WIDEST_ACCESS else _QUAD)
    if axes[0].kind == KEEP:
        axes = [*_in_slices(axes[0], tile_rows), *axes[1:]]
    elif total // axes[0].length < 3 * tile_columns:  # rows so short would leave tiles half empty
        axes = [untouched(1, 0), *axes]
        tile_rows, tile_columns = 1, tile_rows * tile_columns

    rows, columns = axes[0].length, math.prod(axis.length for axis in axes[1:])
    align = _QUAD if group == 1 and columns % _QUAD == total % _QUAD == 0 else 1
    column_tiles = _ceil_divide(columns, tile_columns)
    largest = max(rows * columns + tile_columns, *_largest_numbers(axes)) * group
    matrix = Matrix(
        rows, columns // align, total // align, _divisor(column_tiles), fill_lane_stride
    )
    kinds = tuple(axis.kind for axis in axes)
    return Plan(
        _ceil_divide(rows, tile_rows) * column_tiles,
        _disguised(matrix),
        tuple(_disguised(_numbers(axis)) for axis in axes),
        Variant(kinds, tile_rows, tile_columns, group, align, largest >= _INT32_LIMIT),
    )


def _joined(axes: Sequence[Axis]) -> list[Axis]:
    """Fold each untouched axis into the one outside it, where the two are one range of memory."""
    joined: list[Axis] = []
    for axis in axes:
        if axis.kind != KEEP:
            joined.append(axis)
        elif axis.length == 1:
            continue
        elif (
            joined
            and joined[-1].moves_blocks
            and joined[-1].stride == axis.length * axis.stride
            and joined[-1].fill_stride == axis.length * axis.fill_stride
        ):
            longer = _rescaled(joined.pop(), axis.length, 1)
            joined.append(longer._replace(stride=axis.stride, fill_stride=axis.fill_stride))
        else:
            joined.append(axis)
    return joined or [untouched(1, 0)]


def _rescaled(axis: Axis, times: int, divided_by: int) -> Axis:
    size, before, after, offset, length = (
        number * times // divided_by for number in _extents(axis)
    )
    return axis._replace(map=AxisMap(size, before, after, axis.map.mode, 0, offset), length=length)


def _extents(axis: Axis) -> tuple[int, ...]:
    return axis.map.size, axis.map.before, axis.map.after, axis.map.offset, axis.length


def _group_size(axes: Sequence[Axis], itemsize: int) -> int:
    """Return how many elements always lie side by side, in the source as in the target."""
    *outer, last = axes
    if last.stride != 1 or not last.moves_blocks:
        return 1
    common = math.gcd(*_extents(last), *(axis.stride for axis in outer)) * itemsize
    # Two widths only, because each is compiled apart.
    return next(
        (
            size // itemsize
            for size in (_WIDEST_ACCESS, 4)
            if size > itemsize and common % size == 0
        ),
        1,
    )


def _in_slices(batch: Axis, count: int) -> tuple[Axis, Axis]:
    """Cut an untouched axis into at most `count` rows, and the part of it that each row has."""
    share = _ceil_divide(batch.length, count)
    if share > 4 * _QUAD:
        share = _ceil_divide(share, _QUAD) * _QUAD  # so that rows start aligned
    rows = _ceil_divide(batch.length, share)
    return (
        untouched(rows, batch.stride * share, batch.fill_stride * share),
        untouched(share, batch.stride, batch.fill_stride),
    )


def _largest_numbers(axes: Sequence[Axis]) -> list[int]:
    """Bound the offsets in the source and the fill, and the positions on each endless axis."""
    sides = [max(axis.map.offset + axis.map.size, axis.map.length) for axis in axes]
    return [
        sum((side - 1) * axis.stride for side, axis in zip(sides, axes, strict=True)) + 1,
        sum(axis.length * axis.fill_stride for axis in axes),
        *(
            axis.map.length
            + abs(axis.map.before)
            + axis.map.span
            + axis.map.interior
            + 2 * axis.map.size
            for axis in axes
            if axis.kind != KEEP
        ),
    ]


def _numbers(axis: Axis) -> AxisNumbers:
    axis_map = axis.map
    start, period, mirror = -axis_map.before, axis_map.interior + 1, 0
    if axis.kind == CYCLE:
        period = axis_map.period or 1
        start %= period
        mirror = axis_map.mirror  # on a wrapped axis, no phase's image is less than the phase
    return AxisNumbers(
        _divisor(axis.length),
        axis.stride,
        axis.fill_stride,
        axis_map.size,
        axis_map.offset,
        axis_map.length,
        start,
        _divisor(period),
        mirror,
    )


def _divisor(value: int) -> Divisor:
    shift = 31 + (value - 1).bit_length()
    return Divisor(value, _ceil_divide(1 << shift, value), shift)


def _disguised(numbers: Any) -> Any:
    if isinstance(numbers, int):
        return DISGUISE + 2 * numbers + 1
    return type(numbers)(*map(_disguised, numbers))


def _ceil_divide(number: int, by: int) -> int:
    return -(-number // by)
