"""The index arithmetic of the Triton kernels. `gpu_plan.Plan` describes its arguments.

Each value is a column with one entry per thread, so threads never exchange data. The index rules
repeat those of `core/runs.py`, and tests check that the two agree.
"""

# Triton's tuples grow only by `+`, and its decorator has no types.
# ruff: noqa: RUF005
# mypy: disable-error-code="assignment, untyped-decorator, var-annotated"

import triton
import triton.language as tl

from tensorpad.backends.torch import gpu_axes, gpu_plan

SWEEP = tl.constexpr(gpu_axes.SWEEP)
GAPPED = tl.constexpr(gpu_axes.GAPPED)
SHIFT = tl.constexpr(gpu_axes.SHIFT)
SPREAD = tl.constexpr(gpu_axes.SPREAD)
CLAMP = tl.constexpr(gpu_axes.CLAMP)
CYCLE = tl.constexpr(gpu_axes.CYCLE)
LANES = tl.constexpr(gpu_plan.LANES)
STEPS = tl.constexpr(gpu_plan.STEPS)


@triton.jit
def typed(numbers: tl.tuple, INDEX: tl.constexpr) -> tl.tuple:
    """Cast `numbers` to `INDEX`. A normal launch picks types by value, and makes 1 a constant."""
    result = ()
    for place in tl.static_range(len(numbers)):
        result += (tl.cast(numbers[place], INDEX),)
    return result


@triton.jit
def _divide(number: tl.tensor, divisor: tl.tuple) -> tl.tuple:
    """Return the quotient and the remainder of a `number` that is not negative."""
    value, magic, shift = typed(divisor, number.dtype)
    unsigned: tl.constexpr = tl.uint64 if number.dtype == tl.int64 else tl.uint32
    doubled = number.to(unsigned) << 1
    high = tl.umulhi(doubled, tl.broadcast_to(magic.to(unsigned), doubled.shape))
    quotient = (high >> shift.to(unsigned)).to(number.dtype)
    return quotient, number - quotient * value


@triton.jit
def programs_place(deal: tl.tuple, INDEX: tl.constexpr) -> tl.tuple:
    """Return this program's index within a part, and false if the part has no such program."""
    first, _, programs, shift = typed(deal, INDEX)
    dealt = tl.program_id(1).to(tl.int64) * programs
    place = (dealt >> shift).to(INDEX) + (tl.program_id(0) - first)
    return place, place < ((dealt + programs) >> shift).to(INDEX)


@triton.jit
def threads_indices(program: tl.tensor, part: tl.tuple, KINDS: tl.constexpr) -> tl.tuple:
    """Return each thread's index on each axis, and the distance to its sweep's last block."""
    last, spans = tl.cast(part[1][0], program.dtype), part[2]
    rest = tl.minimum(program * LANES + tl.arange(0, LANES)[:, None], last)
    indices, room = (), tl.zeros_like(rest)
    for axis in tl.static_range(len(spans) - 1, -1, -1):
        index = rest
        if axis > 0:
            rest, index = _divide(rest, spans[axis][0])
        if KINDS[axis + 1] == SWEEP:  # turn the index into that of the thread's first step
            fold_shift, blocks = typed((part[4][0], part[4][1]), index.dtype)
            within = index & ((1 << fold_shift) - 1)
            first = tl.minimum((index - within) * (blocks * STEPS), part[3][0])
            index, room = first + within, part[3][0] - first
        elif KINDS[axis + 1] > SWEEP:
            cut, skip, next_cut, next_skip = typed(spans[axis][2], index.dtype)
            index += tl.where(index < cut, 0, skip) + tl.where(index < next_cut, 0, next_skip)
        indices = (index,) + indices
    return indices, room


@triton.jit
def source_index(output: tl.tensor, span: tl.tuple, KIND: tl.constexpr) -> tl.tuple:
    """Return the source index of each output, and a mask that is false where it is fill."""
    index, reads = output, tl.full(output.shape, True, tl.int1)
    if KIND > GAPPED:
        start, size, _offset, _outputs, _period, mirror = typed(span[3], output.dtype)
        position = output + start
        if KIND == SHIFT:
            index, reads = position, (position >= 0) & (position < size)
        elif KIND == SPREAD:
            index, gap = _divide(tl.maximum(position, 0), span[5])
            reads = (position >= 0) & (index < size) & (gap == 0)
        elif KIND == CLAMP:
            index = tl.minimum(tl.maximum(position, 0), size - 1)
        else:
            phase = _divide(position, span[5])[1]
            index = tl.minimum(phase, mirror - phase)
    return index, reads


@triton.jit
def _turns(phase: tl.tensor, span: tl.tuple) -> tl.tuple:
    """On a periodic axis, return the first output at `phase` and the number of such outputs."""
    start, _size, _offset, outputs, period, _mirror = typed(span[3], phase.dtype)
    first = tl.where(phase < start, phase - start + period, phase - start)
    return first, _divide(outputs - first + period - 1, span[5])[0]


@triton.jit
def readers_of(index: tl.tensor, span: tl.tuple, KIND: tl.constexpr) -> tl.tuple:
    """Return the outputs that read each input, as (count, split, first, second).

    There are `count` of them. Output `k` is at `first + k * period` if `k < split`, and otherwise
    at `second + k * period`. The second series holds the mirrored copies.
    """
    start, size, offset, outputs, period, mirror = typed(span[3], index.dtype)
    position = index - offset
    is_used = (position >= 0) & (position < size)
    if KIND == CYCLE:
        image = mirror - position
        first, split = _turns(position, span)
        second, more = _turns(image, span)
        second -= split * period
        count = tl.where(is_used, split + tl.where((image >= size) & (image < period), more, 0), 0)
    else:
        first = position * period - start
        if KIND == CLAMP:
            stop = tl.where(position == size - 1, outputs, tl.minimum(first + 1, outputs))
            first = tl.where(position == 0, 0, tl.maximum(first, 0))
            count = tl.where(is_used, stop - first, 0)
        else:
            count = ((first >= 0) & (first < outputs)).to(index.dtype)
        split, second = count, first
    return count, split, first, second
