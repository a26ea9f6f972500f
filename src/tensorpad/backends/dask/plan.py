"""One axis's map, cut into output chunks that each read one input chunk at most."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tensorpad.core.runs import AxisMap

WHOLE = slice(None)
FEW = 16  # a border that would need more chunks than this gets longer ones


class Piece(NamedTuple):
    """One output chunk along one axis: the slice `window` of input chunk `block`, then padded."""

    length: int
    block: int | None  # None if the chunk is all fill
    window: slice = WHOLE
    widths: tuple[int, int] = (0, 0)
    mode: str = "constant"
    interior: int = 0
    side: int = 1  # which fill it uses: 0 for the one before the data, 1 for the one after

    @property
    def elements(self) -> int:
        """The number of input elements in the window."""
        return (self.length - sum(self.widths) + self.interior) // (self.interior + 1)

    @property
    def has_fill(self) -> bool:
        return self.mode == "constant" and self.length > self.elements

    @property
    def is_untouched(self) -> bool:
        return self == Piece(self.length, self.block) and self.block is not None


def untouched_pieces(chunks: Sequence[int]) -> list[Piece]:
    return [Piece(length, block) for block, length in enumerate(chunks)]


def repeated_pieces(block: int, index: int, length: int, longest: int) -> list[Piece]:
    """Return `length` copies of one element of one chunk."""
    window = slice(index, index + 1)
    return [Piece(part, block, window, (0, part - 1), "edge") for part in _parts(length, longest)]


def border_chunk(width: int, longest: int, limit: int) -> int:
    """Return the length of a border's chunks: `longest`, or up to `limit` to keep them few."""
    return max(longest, min(-(-width // FEW), limit))


def borders(axis_map: AxisMap) -> tuple[int, int]:
    """Return how many outputs lie before the data, and how many after it."""
    return min(max(axis_map.before, 0), axis_map.length), min(
        max(axis_map.after, 0), axis_map.length
    )


def repeats_often(axis_map: AxisMap, chunks: Sequence[int], width: int) -> bool:
    """Whether a periodic border is wider than the axis, and would need over `FEW` chunks."""
    size = axis_map.size
    return bool(axis_map.period) and 1 < size < width and width * len(chunks) > FEW * sum(chunks)


def plan_axis(axis_map: AxisMap, chunks: Sequence[int], limit: int = 0) -> list[Piece]:
    """Return the output's chunks. They are at most `max(limit, *chunks)` long.

    A piece with `block == len(chunks)` reads the whole axis, which the caller appends to the input
    as one more chunk.
    """
    planner = _Planner(axis_map, chunks, limit)
    return list(planner.spread_out() if axis_map.interior else planner.whole()) or [Piece(0, None)]


def _parts(length: int, longest: int) -> list[int]:
    whole, rest = divmod(length, longest)
    return [longest] * whole + ([rest] if rest else [])


class _Planner:
    def __init__(self, axis_map: AxisMap, chunks: Sequence[int], limit: int) -> None:
        self.map, self.chunks, self.limit = axis_map, chunks, limit
        self.starts = [0, *accumulate(chunks)]
        self.longest = max(chunks) or max(axis_map.length, 1)  # an empty axis sets no limit

    def whole(self) -> Iterator[Piece]:
        front, back = borders(self.map)
        yield from self._border(0, front)
        yield from self.runs(front, self.map.length - back)
        yield from self._border(self.map.length - back, back)

    def runs(self, start: int, stop: int) -> Iterator[Piece]:
        for length, first, step in self.map.runs(start, stop):
            if first is None:
                yield from self._fills(length, side=int(start >= self.map.before))
            elif step == 0:
                yield from repeated_pieces(*self._locate(first), length, self._part(length))
            else:
                yield from self._copies(first, length, step)
            start += length

    def spread_out(self) -> Iterator[Piece]:
        """Cut an axis with interior padding. Positions count from its first element."""
        before, stride = self.map.before, self.map.interior + 1
        position, end = max(-before, 0), self.map.span + min(self.map.after, 0)
        if position >= end:
            yield from self.runs(0, self.map.length)
            return
        yield from self.runs(0, position + before)
        longest = self._part(self.longest * stride)
        while position < end:
            block, _ = self._locate(position // stride)
            stop = min(position + longest, self.starts[block + 1] * stride, end)
            first, last = -(-position // stride), (stop - 1) // stride
            if first > last:
                yield Piece(stop - position, None, widths=(0, stop - position))
            else:
                window = slice(first - self.starts[block], last + 1 - self.starts[block])
                widths = (first * stride - position, stop - 1 - last * stride)
                yield Piece(stop - position, block, window, widths, interior=self.map.interior)
            position = stop
        yield from self.runs(end + before, self.map.length)

    def _border(self, start: int, width: int) -> Iterator[Piece]:
        size, first = self.map.size, self.map.offset
        if not repeats_often(self.map, self.chunks, width) or self.starts[-1] > self.limit:
            yield from self.runs(start, start + width)
            return
        position = start - self.map.before
        for part in _parts(width, self._part(width)):
            widths = (-position, position + part - size)
            yield Piece(part, len(self.chunks), slice(first, first + size), widths, self.map.mode)
            position += part

    def _part(self, width: int) -> int:
        return border_chunk(width, self.longest, self.limit)

    def _copies(self, first: int, length: int, step: int) -> Iterator[Piece]:
        while length:
            block, index = self._locate(first)
            part = min(length, self.chunks[block] - index if step > 0 else index + 1)
            stop = index + part * step
            if part == self.chunks[block] and (step > 0 or part == 1):
                yield Piece(part, block)
            else:
                yield Piece(part, block, slice(index, stop if stop >= 0 else None, step))
            first, length = first + part * step, length - part

    def _fills(self, length: int, side: int) -> Iterator[Piece]:
        for part in _parts(length, self._part(length)):
            yield Piece(part, None, widths=(0, part), mode=self.map.mode, side=side)

    def _locate(self, index: int) -> tuple[int, int]:
        """Return the chunk that holds an input index, and the index within that chunk."""
        block = bisect_right(self.starts, index) - 1
        return block, index - self.starts[block]
