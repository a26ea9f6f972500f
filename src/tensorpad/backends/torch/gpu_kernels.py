"""The Triton kernels. Each program works on one of the parts that `gpu_plan.py` describes.

Stores have no masks. If a part has more threads, steps or chunks than it has elements, the spare
ones write the last elements again, with the same bits.

Loops use `while`, because with recent NumPy the interpreter of Triton 3.6 fails on `range`.
"""

# Triton's tuples grow only by `+`, and its decorator has no types.
# mypy: disable-error-code="assignment, misc, untyped-decorator, var-annotated"

import triton
import triton.language as tl

from tensorpad.backends.torch import gpu_axes, gpu_plan
from tensorpad.backends.torch.gpu_indices import (
    CLAMP,
    GAPPED,
    STEPS,
    SWEEP,
    programs_place,
    readers_of,
    source_index,
    threads_indices,
    typed,
)

CHUNK = tl.constexpr(gpu_plan.CHUNK)
CHUNKS = tl.constexpr(gpu_plan.CHUNKS)
WORD = tl.constexpr(gpu_plan.WORD)


@triton.jit
def _group(first: tl.tensor, GROUP: tl.constexpr) -> tl.tensor:
    """Return pointers to `GROUP` aligned elements, which the compiler moves in one access."""
    if GROUP > 1:
        size: tl.constexpr = GROUP * first.dtype.element_ty.primitive_bitwidth // 8
        # The address is already aligned, so the `&` does not change it. It is there because the
        # `multiple_of` hint must be attached to an operation that the compiler will not remove.
        aligned = (first.to(tl.int64) & -size).to(first.dtype)
        first = tl.multiple_of(aligned, [size, size]) + tl.arange(0, GROUP)[None, :]
    return first


@triton.jit
def _offsets(
    indices: tl.tuple, part: tl.tuple, KINDS: tl.constexpr, SUMS: tl.constexpr
) -> tl.tuple:
    """Return the offsets in the target, source and fill, and a mask that is false for fill.

    For a sweep, these are the offsets of its first step. In a gradient (`SUMS`), the source offset
    leaves out the axes with an index rule, which `_add_terms` handles.
    """
    head, spans = part[1], part[2]
    INDEX: tl.constexpr = indices[0].dtype
    zero, reads = tl.zeros_like(indices[0]), tl.full(indices[0].shape, True, tl.int1)
    to, at, fill_at = zero + tl.cast(head[1], INDEX), zero + tl.cast(head[2], INDEX), zero
    for axis in tl.static_range(len(spans)):
        target_stride, stride, fill_stride = typed(spans[axis][1], INDEX)
        to += indices[axis] * target_stride
        fill_at += indices[axis] * fill_stride
        if not SUMS or KINDS[axis + 1] <= GAPPED:
            index, reads_here = source_index(indices[axis], spans[axis], KINDS[axis + 1])
            at += index * stride
            reads &= reads_here
    return to, at, fill_at, reads


@triton.jit
def _move_words(
    target: tl.tensor,
    source: tl.tensor,
    fill_bits: tl.tensor,
    indices: tl.tuple,
    part: tl.tuple,
    KINDS: tl.constexpr,
) -> None:
    """Write the aligned 16-byte chunks of a contiguous run, from aligned words of the source.

    The part's last axis numbers the threads that share a run. With `n` of them, thread `i` takes
    the chunks `i`, `i + n`, `i + 2n`, and so on.
    """
    SIZE: tl.constexpr = target.dtype.element_ty.primitive_bitwidth // 8
    to, at, _, reads = _offsets(indices, part, KINDS, False)
    slots, run = tl.cast(part[2][len(indices) - 1][0][0], to.dtype), tl.cast(part[3][0], to.dtype)
    target_bytes, source_bytes = (target + to).to(tl.int64), (source + at).to(tl.int64)
    lead = -target_bytes & (CHUNK - 1)
    target_bytes, source_bytes = target_bytes + lead, source_bytes + lead
    last = (run - lead.to(to.dtype) // SIZE) // (CHUNK // SIZE) - 1

    word: tl.constexpr = tl.int64 if SIZE > WORD else tl.uint32
    shift = (source_bytes & (WORD - 1)).to(tl.uint64) * 8
    words = (source_bytes & -WORD).to(tl.pointer_type(word))
    pairs, fill = target_bytes.to(tl.pointer_type(tl.int64)), fill_bits.to(word)
    chunks = ()
    for turn in tl.static_range(CHUNKS):
        chunk = tl.minimum(indices[len(indices) - 1] + turn * slots, last).to(tl.int64)
        if SIZE > WORD:
            low = tl.load(words + chunk * 2, reads, fill)
            high = tl.load(words + chunk * 2 + 1, reads, fill)
        else:
            loaded = ()
            for place in tl.static_range(4 + (SIZE < WORD)):
                loaded += (tl.load(words + chunk * 4 + place, reads, fill),)
            if SIZE < WORD:
                shifted = ()
                for place in tl.static_range(4):  # each is one funnel shift
                    shifted += ((_pair(loaded[place], loaded[place + 1]) >> shift).to(word),)
                loaded = shifted
            low, high = _pair(loaded[0], loaded[1]), _pair(loaded[2], loaded[3])
        chunks += ((chunk, tl.where(tl.arange(0, 2)[None, :] == 0, low, high).to(tl.int64)),)
    for turn in tl.static_range(CHUNKS):
        tl.store(_group(pairs + chunks[turn][0] * 2, 2), chunks[turn][1])


@triton.jit
def _pair(low: tl.tensor, high: tl.tensor) -> tl.tensor:
    return high.to(tl.uint64) << 32 | low.to(tl.uint64)


@triton.constexpr_function
def _steps(kinds: tuple[int, ...]) -> int:
    return gpu_plan.STEPS if gpu_axes.SWEEP in tuple(kinds)[1:] else 1


@triton.jit
def _blocks(room: tl.tensor, part: tl.tuple, KINDS: tl.constexpr) -> tl.tuple:
    """Return the loop of a thread's sweep, as (stop, distance, highest, strides, fold_shift).

    Blocks of `STEPS` steps start at 0, `distance`, ... up to `stop`, counted from the thread's
    first index. No block may start after `highest`. `strides` are in bytes for the target, source
    and fill. One step advances by `1 << fold_shift` strides.
    """
    zero = tl.zeros((), tl.int32)
    count, strides, fold_shift = 1, (zero, zero, zero), zero
    for axis in tl.static_range(len(part[2])):
        if KINDS[axis + 1] == SWEEP:
            fold_shift, count, to, at, fill_at = typed(part[4], tl.int32)
            room = tl.minimum(room, count * STEPS << fold_shift).to(tl.int32)
            # The `maximum` never changes a stride. It makes the strides depend on the thread, so
            # they stay in per-thread registers, which NVIDIA's multiply-add reads without an extra
            # move.
            strides = tl.maximum(to, -room), tl.maximum(at, -room), tl.maximum(fill_at, -room)
    return count * STEPS << fold_shift, STEPS << fold_shift, room.to(tl.int32), strides, fold_shift


@triton.jit
def _widened(number: tl.tensor) -> tl.tensor:
    return number.to(tl.uint32).to(tl.int64)


@triton.jit
def _block(
    origin: tl.tensor,
    index: tl.tensor,
    stride: tl.tensor,
    fold_shift: tl.tensor,
    KINDS: tl.constexpr,
    GROUP: tl.constexpr,
) -> tl.tuple:
    """Return a pointer for each step of a block. With 32-bit factors, each is one multiply-add."""
    first = origin.to(tl.pointer_type(tl.int8)) + _widened(index) * _widened(stride)
    step, pointers = _widened(stride << fold_shift), ()
    for count in tl.static_range(_steps(KINDS)):
        pointers += (_group((first + step * count).to(origin.dtype), GROUP),)
    return pointers


@triton.jit
def _copy(
    target: tl.tensor,
    source: tl.tensor,
    fills: tl.tensor,
    fill_bits: tl.tensor,
    indices: tl.tuple,
    room: tl.tensor,
    part: tl.tuple,
    KINDS: tl.constexpr,
    GROUP: tl.constexpr,
) -> None:
    to, at, fill_at, reads = _offsets(indices, part, KINDS, False)
    stop, distance, highest, strides, fold_shift = _blocks(room, part, KINDS)
    target, source, stride = target + to, source + at, strides[1]
    if fills is not None:
        source = tl.where(reads, source, fills + fill_at)
        stride, reads = tl.where(reads, stride, strides[2]), True
    fill = fill_bits.to(source.dtype.element_ty)
    block = tl.zeros((), tl.int32)
    while block < stop:
        index, values = tl.minimum(block, highest), ()
        sources = _block(source, index, stride, fold_shift, KINDS, GROUP)
        for step in tl.static_range(len(sources)):
            values += (tl.load(sources[step], reads, fill),)
        targets = _block(target, index, strides[0], fold_shift, KINDS, GROUP)
        for step in tl.static_range(len(targets)):
            tl.store(targets[step], values[step])
        block += distance


@triton.jit
def _add_terms(
    sums: tl.tuple,
    upstream: tl.tuple,
    at: tl.tensor,
    reads: tl.tensor,
    readers: tl.tuple,
    spans: tl.tuple,
    AXIS: tl.constexpr,
    KINDS: tl.constexpr,
    GROUP: tl.constexpr,
) -> tl.tuple:
    """Add the terms to `sums`, with one nested loop for `AXIS` and each axis inside it."""
    if len(spans) == AXIS:
        # A thread with no terms left loads from a valid address and discards the value. That is
        # cheaper than a masked load.
        source, index, stride, fold_shift = upstream
        source += tl.where(reads, at, 0)
        terms, added = _block(source, index, stride, fold_shift, KINDS, GROUP), ()
        for place in tl.static_range(len(sums)):
            term = tl.load(terms[place]).to(sums[place].dtype)
            added += (tl.where(reads, sums[place] + term, sums[place]),)
        sums = added
    elif KINDS[AXIS + 1] <= GAPPED:
        sums = _add_terms(sums, upstream, at, reads, readers, spans, AXIS + 1, KINDS, GROUP)
    else:
        count, split, first, second = readers[AXIS]
        stride, period = tl.cast(spans[AXIS][1][1], at.dtype), tl.cast(spans[AXIS][3][4], at.dtype)
        turn = tl.zeros((), at.dtype)
        turns = tl.cast(spans[AXIS][4] if KINDS[AXIS + 1] >= CLAMP else 1, at.dtype)
        tl.assume(turns > 0)
        while turn < turns:
            output = tl.where(turn < split, first, second) + turn * period
            here, is_term = at + output * stride, reads & (turn < count)
            sums = _add_terms(sums, upstream, here, is_term, readers, spans, AXIS + 1, KINDS, GROUP)
            turn += 1
    return sums


@triton.jit
def _sum(
    target: tl.tensor,
    source: tl.tensor,
    indices: tl.tuple,
    room: tl.tensor,
    part: tl.tuple,
    KINDS: tl.constexpr,
    GROUP: tl.constexpr,
) -> None:
    """Write each gradient element as the sum of its terms, always added in the same order."""
    to, at, _, reads = _offsets(indices, part, KINDS, True)
    stop, distance, highest, strides, fold_shift = _blocks(room, part, KINDS)
    spans, readers = part[2], ()
    for axis in tl.static_range(len(spans)):
        if KINDS[axis + 1] > GAPPED:
            readers += (readers_of(indices[axis], spans[axis], KINDS[axis + 1]),)
        else:
            readers += ((),)
    element: tl.constexpr = target.dtype.element_ty
    zero = tl.zeros((to.shape[0], GROUP), tl.float64 if element == tl.float64 else tl.float32)
    target, source = target + to, source + at
    block = tl.zeros((), tl.int32)
    while block < stop:
        index, sums = tl.minimum(block, highest), ()
        for _step in tl.static_range(_steps(KINDS)):
            sums += (zero,)
        upstream = source, index, strides[1], fold_shift
        sums = _add_terms(sums, upstream, tl.zeros_like(at), reads, readers, spans, 0, KINDS, GROUP)
        targets = _block(target, index, strides[0], fold_shift, KINDS, GROUP)
        for place in tl.static_range(len(targets)):
            tl.store(targets[place], sums[place].to(element))
        block += distance


@triton.constexpr_function
def _is_plain(kinds: tuple[int, ...]) -> bool:
    return max(tuple(kinds)[1:]) <= gpu_axes.GAPPED


@triton.jit
def _serve(
    target: tl.tensor,
    source: tl.tensor,
    fills: tl.tensor,
    fill_bits: tl.tensor,
    parts: tl.tuple,
    PARTS: tl.constexpr,
    GROUP: tl.constexpr,
    WIDE: tl.constexpr,
    SUMS: tl.constexpr,
    PART: tl.constexpr,
) -> None:
    """Do this program's work if it belongs to part `PART`, and otherwise try the next part."""
    INDEX: tl.constexpr = tl.int64 if WIDE else tl.int32
    KINDS: tl.constexpr = PARTS[PART]
    part = parts[PART]
    if len(parts) - 1 == PART or tl.program_id(0) < part[0][1]:
        program, exists = programs_place(part[0], INDEX)
        if exists:
            indices, room = threads_indices(program, part, KINDS)
            if KINDS[0]:
                _move_words(target, source, fill_bits, indices, part, KINDS)
            elif SUMS and not _is_plain(KINDS):
                _sum(target, source, indices, room, part, KINDS, GROUP)
            else:
                _copy(target, source, fills, fill_bits, indices, room, part, KINDS, GROUP)
    elif len(parts) - 1 > PART:
        _serve(target, source, fills, fill_bits, parts, PARTS, GROUP, WIDE, SUMS, PART + 1)


@triton.jit(do_not_specialize=["target", "source", "fills", "fill_bits"])
def pad_kernel(
    target: tl.tensor,
    source: tl.tensor,
    fills: tl.tensor,
    fill_bits: tl.int64,
    parts: tl.tuple,
    PARTS: tl.constexpr,
    GROUP: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Write a pad. The fill comes from `fills`, or from `fill_bits` if `fills` is `None`."""
    _serve(target, source, fills, fill_bits, parts, PARTS, GROUP, WIDE, False, 0)


@triton.jit(do_not_specialize=["target", "source", "fills", "fill_bits"])
def gradient_kernel(
    target: tl.tensor,
    source: tl.tensor,
    fills: tl.tensor,
    fill_bits: tl.int64,
    parts: tl.tuple,
    PARTS: tl.constexpr,
    GROUP: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Write the input's gradient. `source` is the result's gradient, and the fill is unused."""
    _serve(target, source, fills, fill_bits, parts, PARTS, GROUP, WIDE, True, 0)
