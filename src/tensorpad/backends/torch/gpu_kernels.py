"""The Triton kernels. `gpu_plan.py` explains their arguments.

Every block has three dimensions: rows, columns, and the lanes of a group. The rules restate
`core/runs.py`, and the tests tie them to it.
"""

# Triton's tuples grow only by `+`, and its decorator has no types.
# ruff: noqa: RUF005
# mypy: disable-error-code="assignment, untyped-decorator"

import triton
import triton.language as tl

from tensorpad.backends.torch import gpu_plan

KEEP = tl.constexpr(gpu_plan.KEEP)
SHIFT = tl.constexpr(gpu_plan.SHIFT)
SPREAD = tl.constexpr(gpu_plan.SPREAD)
CLAMP = tl.constexpr(gpu_plan.CLAMP)
CYCLE = tl.constexpr(gpu_plan.CYCLE)
DISGUISE = tl.constexpr(gpu_plan.DISGUISE)


@triton.jit
def _number(disguised: tl.tensor, WIDE: tl.constexpr) -> tl.tensor:
    return (disguised - DISGUISE) >> 1 if WIDE else (disguised >> 1).to(tl.int32)


@triton.jit
def _divide(number: tl.tensor, divisor: tl.tuple, WIDE: tl.constexpr) -> tl.tuple:
    """Return the quotient and the remainder of a `number` that is not negative."""
    value = _number(divisor.value, WIDE)
    if WIDE:
        quotient = number // value
    else:  # a GPU has no instruction for division
        magic = (divisor.magic >> 1).to(tl.uint32).to(tl.uint64)
        product = number.to(tl.uint32).to(tl.uint64) * magic
        quotient = (product >> _number(divisor.shift, WIDE).to(tl.uint64)).to(tl.int32)
    return quotient, number - quotient * value


@triton.jit
def _tile(
    matrix: tl.tuple,
    axes: tl.tuple,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    ALIGN: tl.constexpr,
    WIDE: tl.constexpr,
) -> tl.tuple:
    """Return this program's index on each axis, its places in the target, and which exist."""
    program = tl.program_id(0).to(tl.int64 if WIDE else tl.int32)
    row_tile, column_tile = _divide(program, matrix.column_tiles, WIDE)
    row = (row_tile * ROWS + tl.arange(0, ROWS))[:, None, None]
    column = (column_tile * COLUMNS + tl.arange(0, COLUMNS))[None, :, None]
    columns = _number(matrix.columns, WIDE)
    row_start = row * columns
    row_length = tl.minimum(_number(matrix.total, WIDE) - row_start, columns)
    row_length = tl.where(row < _number(matrix.rows, WIDE), row_length, 0)
    # Multiplied last, so that the compiler knows the alignment and widens the stores.
    row_start, row_length = row_start * ALIGN, row_length * ALIGN

    indices = ()
    rest = column
    for axis in tl.static_range(len(axes) - 1, 1, -1):
        rest, index = _divide(rest, axes[axis].length, WIDE)
        indices = (index,) + indices
    return (row, rest) + indices, row_start + column, column < row_length


@triton.jit
def _source_index(
    output: tl.tensor, axis: tl.tuple, KIND: tl.constexpr, WIDE: tl.constexpr
) -> tl.tuple:
    """Return the input that each output reads, and whether it reads one and not the fill."""
    index, reads = output, tl.full(output.shape, True, tl.int1)
    if KIND != KEEP:
        position, size = output + _number(axis.start, WIDE), _number(axis.size, WIDE)
        if KIND == SHIFT:
            index, reads = position, (position >= 0) & (position < size)
        elif KIND == SPREAD:
            index, gap = _divide(tl.maximum(position, 0), axis.period, WIDE)
            reads = (position >= 0) & (index < size) & (gap == 0)
        elif KIND == CLAMP:
            index = tl.minimum(tl.maximum(position, 0), size - 1) + _number(axis.offset, WIDE)
        else:
            phase = _divide(position, axis.period, WIDE)[1]
            index = tl.minimum(phase, _number(axis.mirror, WIDE) - phase)
            index += _number(axis.offset, WIDE)
    return index, reads


@triton.jit(do_not_specialize=["fill_bits"])
def pad_kernel(
    target: tl.tensor,
    source: tl.tensor,
    fills: tl.tensor,
    fill_bits: tl.int64,
    matrix: tl.tuple,
    axes: tl.tuple,
    KINDS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    GROUP: tl.constexpr,
    ALIGN: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Write one tile of a pad. The fill is read from `fills` or, without it, is `fill_bits`."""
    indices, place, exists = _tile(matrix, axes, ROWS, COLUMNS, ALIGN, WIDE)
    lane = tl.arange(0, GROUP)[None, None, :]
    at, fill_at, reads = 0, 0, True
    for axis in tl.static_range(len(axes) - 1, -1, -1):  # the rows last: only they fill the tile
        index, reads_here = _source_index(indices[axis], axes[axis], KINDS[axis], WIDE)
        at += index * _number(axes[axis].stride, WIDE)
        fill_at += indices[axis] * _number(axes[axis].fill_stride, WIDE)
        reads = reads_here & reads

    fill = fill_bits.to(target.dtype.element_ty)
    values = tl.load(source + (at * GROUP + lane), exists & reads, fill)
    if fills is not None:
        fill_at += lane * _number(matrix.fill_lane_stride, WIDE)
        values = tl.where(reads, values, tl.load(fills + fill_at, exists & ~reads))
    tl.store(target + (place * GROUP + lane), values, exists)


@triton.jit
def _turns(phase: tl.tensor, axis: tl.tuple, WIDE: tl.constexpr) -> tl.tuple:
    """Return the first output of a cycle that has `phase`, and how many have it."""
    period = _number(axis.period.value, WIDE)
    first = phase - _number(axis.start, WIDE)
    first = tl.where(first < 0, first + period, first)
    return first, _divide(_number(axis.outputs, WIDE) - first + period - 1, axis.period, WIDE)[0]


@triton.jit
def _readers(index: tl.tensor, axis: tl.tuple, KIND: tl.constexpr, WIDE: tl.constexpr) -> tl.tuple:
    """Return the outputs that read each input, as (count, split, first, second).

    Reader `k` lies `k` periods past `first` while `k < split`, and past `second` from there on.
    """
    first, count = index, tl.full(index.shape, 1, index.dtype)
    if KIND != KEEP:
        size, outputs = _number(axis.size, WIDE), _number(axis.outputs, WIDE)
        position = index - _number(axis.offset, WIDE)
        is_used = (position >= 0) & (position < size)
        first = position * _number(axis.period.value, WIDE) - _number(axis.start, WIDE)
        if KIND == CLAMP:
            stop = tl.where(position == size - 1, outputs, tl.minimum(first + 1, outputs))
            first = tl.where(position == 0, 0, tl.maximum(first, 0))
            count = tl.where(is_used, stop - first, 0)
        elif KIND == CYCLE:
            first, count = _turns(position, axis, WIDE)
            count = tl.where(is_used, count, 0)
        else:
            count = ((first >= 0) & (first < outputs)).to(index.dtype)
    split, second = count, first
    if KIND == CYCLE:
        period, image = _number(axis.period.value, WIDE), _number(axis.mirror, WIDE) - position
        second, more = _turns(image, axis, WIDE)
        second -= split * period
        count += tl.where(is_used & (image >= size) & (image < period), more, 0)
    return count, split, first, second


@triton.jit
def _add_readers(
    sums: tl.tensor,
    upstream: tl.tensor,
    at: tl.tensor,
    reads: tl.tensor,
    exists: tl.tensor,
    readers: tl.tuple,
    axes: tl.tuple,
    AXIS: tl.constexpr,
    KINDS: tl.constexpr,
    GROUP: tl.constexpr,
    WIDE: tl.constexpr,
) -> tl.tensor:
    """Add every combination of readers on `AXIS` and the axes outside it: one loop for each."""
    if AXIS < 0:
        lane = tl.arange(0, GROUP)[None, None, :]
        sums += tl.load(upstream + (at * GROUP + lane), exists & reads, 0.0).to(sums.dtype)
    else:
        count, split, first, second, most = readers[AXIS]
        stride = _number(axes[AXIS].stride, WIDE)
        if KINDS[AXIS] < CLAMP:  # one reader at most
            at, reads = at + first * stride, reads & (count > 0)
            sums = _add_readers(
                sums, upstream, at, reads, exists, readers, axes, AXIS - 1, KINDS, GROUP, WIDE
            )
        else:
            turn = tl.zeros((), most.dtype)
            while turn < most:
                output = tl.where(turn < split, first, second)
                output += turn * _number(axes[AXIS].period.value, WIDE)
                here, valid = at + output * stride, reads & (turn < count)
                sums = _add_readers(
                    sums, upstream, here, valid, exists, readers, axes, AXIS - 1, KINDS, GROUP, WIDE
                )
                turn += 1
    return sums


@triton.jit
def gradient_kernel(
    target: tl.tensor,
    upstream: tl.tensor,
    matrix: tl.tuple,
    axes: tl.tuple,
    KINDS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    GROUP: tl.constexpr,
    ALIGN: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Write one tile of a gradient. Each element gathers its terms, always in the same order."""
    indices, place, exists = _tile(matrix, axes, ROWS, COLUMNS, ALIGN, WIDE)
    readers = ()
    for axis in tl.static_range(len(axes)):
        count, split, first, second = _readers(indices[axis], axes[axis], KINDS[axis], WIDE)
        readers += ((count, split, first, second, tl.max(count)),)

    element: tl.constexpr = target.dtype.element_ty
    sums = tl.zeros((ROWS, COLUMNS, GROUP), tl.float64 if element == tl.float64 else tl.float32)
    at, reads = tl.zeros((1, 1, 1), place.dtype), tl.full((1, 1, 1), True, tl.int1)
    sums = _add_readers(
        sums, upstream, at, reads, exists, readers, axes, len(axes) - 1, KINDS, GROUP, WIDE
    )
    lane = tl.arange(0, GROUP)[None, None, :]
    tl.store(target + (place * GROUP + lane), sums.to(element), exists)
