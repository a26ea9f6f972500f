"""A pad or its gradient, cut into the parts of one launch.

A part is a box of the target, with a span on each axis, and has programs of its own.

- The interior holds long runs that lie side by side in the source too. They move as aligned words.
- In any other part a thread works out where one element comes from, and then sweeps along a plain
  axis, where the same holds for the next element. That shares the cost of the index rule.

Only the kinds of the spans are compiled in. Lengths, widths and strides are arguments.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from tensorpad.backends.torch.gpu_axes import CYCLE, GAPPED, PLAIN, SHIFT, SPREAD, SWEEP, Axis, Span
from tensorpad.core.cache import MOST_ENTRIES

LANES = 64  # the threads of a program: two warps of NVIDIA's, or one of AMD's
CHUNK = 16  # bytes in the widest access
CHUNKS = 4  # that a thread of the interior moves
WORD = 4  # bytes that the interior loads at once, where elements are narrower
STEPS = 8  # of a sweep that are in flight together

_SHORTEST_RUN = 128  # elements; in a shorter one the ragged ends cost more than the words save
_SWEEP_BYTES = 128  # for a thread, whose index rule takes about 100 instructions in 32 bits
_LONG_SWEEP = 32  # steps, and twice that for single bytes: enough to repay a thread's index rule
_FEWEST_TO_SPLIT = 4096  # elements in a part that is worth another for the sake of a sweep
_THIN_BORDER = 64  # bytes of a pad for each element of its border
_WIDEST_STEP = 2**28  # elements, so that a step in bytes has 31 bits
_ARGUMENT_BITS = 4000 * 8  # for the parts' numbers; some drivers pass no more than 4 KB
_PART_NUMBERS, _SPAN_NUMBERS, _RULE_NUMBERS = 13, 6, 14  # the most that each adds
_ROUND = 128  # programs, which write about 1 MB
_MOST_ROUNDS = 15  # as a power of two: a grid's second axis ends at 65,535
_INT32_LIMIT = 2**31 - 2**16  # with room for what a last program counts past the end


class Plan(NamedTuple):
    """A launch. Each part has five entries in `numbers`:

    - Its first column of the grid, the next part's, its programs, and log2 of the rounds.
    - Its last thread, and where it starts in the target and in the source.
    - For each span: its length as a `divisor` and its strides, then what its kind needs of the
      gaps, the rule, the terms and the period as a `divisor`.
    - In the interior, the length of a run. With a sweep, the index of its last block.
    - With a sweep, log2 of the neighbouring indices that go to neighbouring threads, the blocks
      of a thread, and the strides in bytes. These have 32 bits even where an index has 64.
    """

    grid: tuple[int, int, int]
    numbers: tuple[Any, ...]
    # Compiled in: for each part, whether it is the interior and the kinds of its spans; how many
    # elements move together in one access; and whether an index needs 64 bits.
    variant: tuple[tuple[tuple[int, ...], ...], int, bool]


class Planner:
    """Collects the parts of a target that is not empty. `axes` go from its outermost inwards.

    Args:
        sizes: Of the target's elements and of the source's, in bytes.
        can_group: Whether both start at a multiple of `CHUNK`, and no fill is read from memory.
        largest: A bound on every offset, and on every position on an endless axis.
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
            # Even without a sweep, a thin border adds little to the interior.
            fewest = max(_size_of(box) * self.itemsize // _THIN_BORDER, fewest)
            margin, axis = self._add_interior(box, line), axes[line]
            box[line] = axis.ends(margin) if axis.whole.kind == PLAIN else axis.outside(margin)
        self._add_split(box, fewest, 0)
        return self._plan()

    def gradient(self) -> Plan:
        """Elements with one term are copied, and each kind of border or corner has its own part."""
        line = self._line() if self.sizes[0] == self.sizes[1] else None
        lengths = [axis.whole.length for axis in self.axes if axis.whole.kind == PLAIN]
        # Without a batch to sweep along, or with an interior, the plain ranges must stay whole.
        needs_ranges = line is not None or max(lengths, default=0) < self.long_sweep
        plain_numbers = _PART_NUMBERS + _SPAN_NUMBERS * len(self.axes)
        room = _ARGUMENT_BITS // self.bits - (0 if line is None else plain_numbers)
        boxes, numbers = 1, plain_numbers + _RULE_NUMBERS * (len(self.axes) - len(lengths))
        choices: list[tuple[Span, ...]] = []
        for axis in reversed(self.axes):
            fewer = numbers - _RULE_NUMBERS // 2  # on average: half of the boxes lose a rule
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
        """Move `count` elements as one, if they lie together and aligned in the source too."""
        _, length, strides, target_start, source_start, _, _, _ = self.axes[-1].whole
        if strides[1] != 1 or length % count or source_start % count:
            return
        if not any(axis.whole.strides[1] % count for axis in self.axes[:-1]):
            span = Span(PLAIN, length // count, (count, count, 0), target_start, source_start)
            self.axes, self.group = [*self.axes[:-1], Axis(span, 0, span)], count

    def _line(self) -> int | None:
        """Return the axis whose plain range, with all inside it, is a run for the interior."""
        run = 1
        for place in range(len(self.axes) - 1, -1, -1):
            whole, _, plain, _ = self.axes[place]
            if plain.strides[:2] != (run, run) or plain.length < 2:
                break
            run *= plain.length
            # A long run stands alone, so that the borders of the next axis move as words too.
            if whole.kind != PLAIN or run >= _SHORTEST_RUN * 4 or not place:
                return place if run >= _SHORTEST_RUN else None
        return place + 1 if run >= _SHORTEST_RUN else None

    def _add_interior(self, box: list[Span], line: int) -> int:
        """Return how many indices at each end of the line's plain range it may leave unwritten."""
        plain = self.axes[line].plain
        # A word may reach past the bytes that it is loaded for, but must stay inside the run.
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
        """Take the lines that are all fill out of `box`, since the interior reads no fill.

        Return whether that can be done, and leaves something.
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
        """Add elements of a pad, and leave room for `later` parts.

        If there are `fewest` or more, and no long plain axis, split one off a padded axis.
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
        # Neighbouring threads take neighbouring indices of the sweep where little lies inside it.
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
        """Deal the programs of each part out over the same rounds, the grid's second axis.

        A border is then written while the memory beside it is still in the cache.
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
    """Return the outermost plain axis that is `long`, or else the longest that fills a block."""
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
    """Return (value, magic, shift), because a GPU has no instruction for division.

    For `0 <= n < 2**(bits - 1)`, `n // value` is `2 * n * magic >> bits + shift`.
    The magic number is unsigned, and travels as the signed one that has its bits.
    """
    shift = (value - 1).bit_length()
    return value, -((-1 << bits - 1 + shift) // value) - (1 << bits), shift
