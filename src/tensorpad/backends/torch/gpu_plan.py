"""Divides a pad or its gradient into the parts of one kernel launch.

A part is a box of the target, given by one span per axis. Each part has its own programs.

- The interior is the part made of long runs that are contiguous in both target and source. It is
  copied as aligned words.
- In every other part, a thread applies the index rule once and then sweeps: it steps along a plain
  axis, where the next element needs only an added stride. That spreads the rule's cost.

Only the kinds of the spans are compile-time constants. Lengths, widths and strides are arguments.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from tensorpad.backends.torch.gpu_axes import CYCLE, GAPPED, PLAIN, SHIFT, SPREAD, SWEEP, Axis, Span
from tensorpad.core.cache import MOST_ENTRIES

LANES = 64  # threads per program: two warps on NVIDIA, or one wavefront on AMD
CHUNK = 16  # bytes in the widest access
CHUNKS = 4  # chunks that each thread of the interior moves
WORD = 4  # bytes per load in the interior, unless an element is wider
STEPS = 8  # steps in one block of a sweep; all are loaded before any is stored

_SHORTEST_RUN = 128  # elements; in a shorter run the unaligned ends cost more than words save
_SWEEP_BYTES = 128  # per thread, to repay an index rule of about 100 32-bit instructions
_LONG_SWEEP = 32  # steps that make a sweep long enough; twice as many for 1-byte elements
_FEWEST_TO_SPLIT = 4096  # a part needs this many elements before it is split to get a sweep
_THIN_BORDER = 64  # a border is thin if it has at most one element per this many output bytes
_WIDEST_STEP = 2**28  # elements, so that a step in bytes has 31 bits
_ARGUMENT_BITS = 4000 * 8  # room for `Plan.numbers`; some drivers allow 4 KB of arguments
# The most numbers that a part, a span and an index rule each add to `Plan.numbers`.
_PART_NUMBERS, _SPAN_NUMBERS, _RULE_NUMBERS = 13, 6, 14
_ROUND = 128  # programs per round, which together write about 1 MB
_MOST_ROUNDS = 15  # log2 of the most rounds, since a grid's second axis is limited to 65,535
_INT32_LIMIT = 2**31 - 2**16  # leaves room for the spare threads of the last program


class Plan(NamedTuple):
    """The grid and the arguments of a launch. `numbers` has a tuple of five entries per part:

    0. The part's first grid column, the next part's, its program count, and log2 of the rounds.
    1. The index of its last thread, and its start offsets in the target and in the source.
    2. For each span, its length as a `divisor` and its strides. Depending on the span's kind, its
    gaps, rule, terms and period (as a `divisor`) follow.
    3. For the interior, the length of a run. For a sweep, the index where its last block starts.
    4. For a sweep: log2 of the number of adjacent indices that go to adjacent threads, the blocks
    per thread, and the strides in bytes. These have 32 bits even if indices have 64.
    """

    grid: tuple[int, int, int]
    numbers: tuple[Any, ...]
    # The compile-time constants, as (parts, group, is_wide). `parts` tells for each part whether it
    # is the interior, and the kinds of its spans. `group` is the number of elements moved in one
    # access. `is_wide` tells whether indices need 64 bits.
    variant: tuple[tuple[tuple[int, ...], ...], int, bool]


class Planner:
    """Divides a non-empty target into parts.

    Args:
        axes: The target's axes, outermost first.
        sizes: The element sizes of the target and of the source, in bytes.
        can_group: Whether both tensors are aligned to `CHUNK`, and no fill is read from memory.
        largest: A bound on every offset and every index, including those far out in a border.
    """

    def __init__(
        self, axes: list[Axis], sizes: tuple[int, int], can_group: bool, largest: int
    ) -> None:
        self.axes, self.sizes, self.itemsize, self.group = axes, sizes, max(sizes), 1
        self.bits = 32 if largest < _INT32_LIMIT else 64
        self.kinds: list[tuple[int, ...]] = []
        self.parts: list[tuple[Any, ...]] = []
        self.programs, self.long_sweep = 0, _LONG_SWEEP << (self.itemsize == 1)
        if can_group and axes[-1].whole.kind == PLAIN:
            self._group(CHUNK // self.itemsize)

    def pad(self, reads_fills: bool) -> Plan:
        axes, line, fewest = self.axes, self._line(), _FEWEST_TO_SPLIT
        box = [axis.whole for axis in axes]
        if line is not None and (not reads_fills or self._add_fills(box, line)):
            # A thin border costs little next to the interior, so do not split it to get a sweep.
            fewest = max(_size_of(box) * self.itemsize // _THIN_BORDER, fewest)
            margin, axis = self._add_interior(box, line), axes[line]
            box[line] = axis.ends(margin) if axis.whole.kind == PLAIN else axis.outside(margin)
        self._add_split(box, fewest, 0)
        return self._plan()

    def gradient(self) -> Plan:
        """Plan a gradient: a part for the copied elements, and one per kind of border or corner."""
        line = self._line() if self.sizes[0] == self.sizes[1] else None
        lengths = [axis.whole.length for axis in self.axes if axis.whole.kind == PLAIN]
        # `by_terms` puts gaps into the plain ranges. That is not allowed if the interior needs
        # them, or if they are the only axes long enough to sweep along.
        needs_ranges = line is not None or max(lengths, default=0) < self.long_sweep
        plain_numbers = _PART_NUMBERS + _SPAN_NUMBERS * len(self.axes)
        room = _ARGUMENT_BITS // self.bits - (0 if line is None else plain_numbers)
        boxes, numbers = 1, plain_numbers + _RULE_NUMBERS * (len(self.axes) - len(lengths))
        choices: list[tuple[Span, ...]] = []
        for axis in reversed(self.axes):
            # Splitting this axis doubles the boxes, and half of them need no index rule for it.
            fewer = numbers - _RULE_NUMBERS // 2
            if axis.whole.kind == PLAIN or not axis.plain.length or 2 * boxes * fewer > room:
                choices.append((axis.whole,))
            else:
                is_exact = axis.skips_ends and not needs_ranges
                choices.append(axis.by_terms() if is_exact else (axis.plain, axis.outside()))
                boxes, numbers = 2 * boxes, fewer
        box, *borders = map(list, product(*reversed(choices)))
        if line is not None and all(span.kind == PLAIN for span in box):
            box[line] = self.axes[line].ends(self._add_interior(box, line))
        for part in (box, *borders):
            terms = math.prod([span.terms for span in part])
            self._add_elements(part, _sweep_of(part, self.long_sweep), terms)
        return self._plan()

    def _group(self, count: int) -> None:
        """Move `count` elements at once, if they are contiguous and aligned in the source too."""
        _, length, strides, target_start, source_start, _, _, _ = self.axes[-1].whole
        if strides[1] != 1 or length % count or source_start % count:
            return
        if not any(axis.whole.strides[1] % count for axis in self.axes[:-1]):
            span = Span(PLAIN, length // count, (count, count, 0), target_start, source_start)
            self.axes, self.group = [*self.axes[:-1], Axis(span, 0, span)], count

    def _line(self) -> int | None:
        """Return the axis that gives the interior its runs, or `None` if no run is long enough.

        A run is the plain range of that axis, together with all the axes inside it.
        """
        run = 1
        for place in range(len(self.axes) - 1, -1, -1):
            whole, _, plain, _ = self.axes[place]
            if plain.strides[:2] != (run, run) or plain.length < 2:
                break
            run *= plain.length
            # Stop once the run is long. The borders of the next axis outwards are then whole runs,
            # and are copied as words too.
            if whole.kind != PLAIN or run >= _SHORTEST_RUN * 4 or not place:
                return place if run >= _SHORTEST_RUN else None
        return place + 1 if run >= _SHORTEST_RUN else None

    def _add_interior(self, box: list[Span], line: int) -> int:
        """Add the interior. Return how many indices it may leave unwritten at each end of a run."""
        plain = self.axes[line].plain
        # A word load may read beyond the bytes that are needed, but it must stay inside the run.
        inset = WORD // self.itemsize if self.itemsize < WORD else 0
        run = plain.length * plain.strides[0] - 2 * inset
        slots = -(-(run * self.itemsize // CHUNK) // CHUNKS)
        source_start = plain.source_start + inset
        for span in box[line + 1 :]:
            source_start += span.source_start
        last = Span(PLAIN, slots, (0, 0, 0), plain.target_start + inset, source_start)
        self._add(True, [*box[:line], last], (run,), ())
        return -(-(inset + CHUNK // self.itemsize - 1) // plain.strides[0])

    def _add_fills(self, box: list[Span], line: int) -> bool:
        """Move the runs that are entirely fill out of `box`, into parts of their own.

        The interior cannot read a fill from memory. Return false, and change nothing, if the
        arguments have no room for more parts or if no run would remain.
        """
        places = [place for place in range(line) if box[place].kind in (SHIFT, SPREAD)]
        later = len(places) + 2
        if not self._has_room(later) or not all(self.axes[place].plain.length for place in places):
            return False
        for place in places:
            axis = self.axes[place]
            self._add_split(
                [*box[:place], axis.outside(), *box[place + 1 :]], _FEWEST_TO_SPLIT, later
            )
            box[place] = axis.plain
        return True

    def _add_split(self, box: list[Span], fewest: int, later: int) -> None:
        """Add `box` as one or more parts, and leave room in the arguments for `later` more.

        If the box has at least `fewest` elements but no long axis to sweep along, the plain range
        of a padded axis is split off as its own part, which can sweep along that range.
        """
        sweep = _sweep_of(box, self.long_sweep)
        longest = 0 if sweep is None else box[sweep].length
        if longest < self.long_sweep and _size_of(box) >= fewest and self._has_room(later + 2):
            for place, (whole, _, plain, _) in enumerate(self.axes):
                is_longer = box[place] is whole and plain.length >= 2 * max(longest, STEPS)
                if is_longer and max(plain.strides) < _WIDEST_STEP:
                    self._add_elements([*box[:place], plain, *box[place + 1 :]], place)
                    box[place] = self.axes[place].outside()
                    self._add_split(box, fewest, later)
                    return
        self._add_elements(box, sweep)

    def _has_room(self, more_parts: int) -> bool:
        numbers = _PART_NUMBERS + (_SPAN_NUMBERS + _RULE_NUMBERS) * len(self.axes)
        return (len(self.parts) + more_parts) * numbers <= _ARGUMENT_BITS // self.bits

    def _add_elements(self, box: list[Span], sweep: int | None, terms: int = 1) -> None:
        if sweep is None:
            self._add(False, box, (), ())
            return
        _, length, strides, target_start, source_start, _, _, _ = box[sweep]
        # If the axes inside the sweep have fewer elements than a program has threads, adjacent
        # threads take adjacent indices of the sweep. That keeps their memory accesses together.
        wanted = ((LANES - 1) // _size_of(box[sweep + 1 :])).bit_length()
        fold_shift = wanted and min(
            wanted,
            (length // self.long_sweep or 1).bit_length() - 1,
            31 - (max(strides) * self.itemsize).bit_length(),
        )
        block = STEPS << fold_shift
        blocks = -(-length // block)
        read = STEPS * self.itemsize * self.group * (terms // 2 or 1)
        stretches = blocks // (_SWEEP_BYTES * self.bits // 32 // read or 1) or 1
        box[sweep] = Span(SWEEP, stretches << fold_shift, strides, target_start, source_start)
        to, at = self.sizes
        in_bytes = strides[0] * to, strides[1] * at, strides[2] * at
        self._add(False, box, (length - block,), (fold_shift, -(-blocks // stretches), *in_bytes))

    def _add(
        self, is_interior: bool, box: list[Span], limit: tuple[int, ...], sweep: tuple[int, ...]
    ) -> None:
        bits, kinds = self.bits, [int(is_interior)]
        spans: list[tuple[Any, ...]] = []
        threads, target_at, source_at = 1, 0, 0
        for kind, length, strides, target_start, source_start, gaps, rule, terms in box:
            threads *= length
            target_at += target_start
            source_at += source_start
            kinds.append(kind)
            if kind <= SWEEP:
                spans.append((divisor(length, bits), strides))
            elif kind == GAPPED:
                spans.append((divisor(length, bits), strides, gaps))
            elif kind in (SPREAD, CYCLE):
                period = divisor(rule[4], bits)
                spans.append((divisor(length, bits), strides, gaps, rule, terms, period))
            else:
                spans.append((divisor(length, bits), strides, gaps, rule, terms))
        self.kinds.append(tuple(kinds))
        programs = -(-threads // LANES)
        self.programs += programs
        self.parts.append(
            (programs, (threads - 1, target_at, source_at), tuple(spans), limit, sweep)
        )

    def _plan(self) -> Plan:
        """Spread each part's programs evenly over the rounds, which are the grid's second axis.

        A border is then written while the memory next to it is still in the cache.
        """
        shift = min((self.programs // _ROUND or 1).bit_length() - 1, _MOST_ROUNDS)
        width, parts = 0, []
        for programs, head, spans, limit, sweep in self.parts:
            stop = width - (-programs >> shift)
            parts.append(((width, stop, programs, shift), head, spans, limit, sweep))
            width = stop
        variant = tuple(self.kinds), self.group, self.bits == 64
        return Plan((width, 1 << shift, 1), tuple(parts), variant)


def _sweep_of(box: Sequence[Span], long: int) -> int | None:
    """Choose the axis to sweep along, or return `None`.

    It is the outermost plain axis of length `long` or more. Failing that, it is the longest plain
    axis that has at least `STEPS` indices.
    """
    found, longest = None, STEPS - 1
    for place, span in enumerate(box):
        if span.kind == PLAIN and span.length > longest and max(span.strides) < _WIDEST_STEP:
            found, longest = place, span.length
            if longest >= long:
                break
    return found


def _size_of(box: Sequence[Span]) -> int:
    size = 1
    for span in box:
        size *= span.length
    return size


@lru_cache(maxsize=MOST_ENTRIES)
def divisor(value: int, bits: int) -> tuple[int, int, int]:
    """Return (value, magic, shift) to divide by multiplying. A GPU has no integer division.

    For `0 <= n < 2**(bits - 1)`, `n // value` is `(2 * n * magic) >> (bits + shift)`. The magic
    number is unsigned, but is passed as the signed number with the same bits.
    """
    shift = (value - 1).bit_length()
    return value, -((-1 << bits - 1 + shift) // value) - (1 << bits), shift
