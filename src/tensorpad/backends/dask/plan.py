"""One axis's map, cut into output chunks that each read one input chunk at most."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tensorpad.core.runs import AxisMap

WHOLE = slice(None)


class Piece(NamedTuple):
    """Along one axis, an output chunk: `window` of the input chunk `block`, padded a little."""

    length: int
    block: int | None  # None if the chunk is all fill
    window: slice = WHOLE
    widths: tuple[int, int] = (0, 0)
    mode: str = "constant"
    interior: int = 0
    side: int = 1  # which of the axis's two fills it takes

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


def plan_axis(axis_map: AxisMap, chunks: Sequence[int]) -> list[Piece]:
    """Return the output's chunks. None is longer than the longest of `chunks`."""
    planner = _Planner(axis_map, chunks)
    pieces = planner.spread_out() if axis_map.interior else planner.runs(0, axis_map.length)
    return list(pieces) or [Piece(0, None)]


def _parts(length: int, longest: int) -> list[int]:
    whole, rest = divmod(length, longest)
    return [longest] * whole + ([rest] if rest else [])


class _Planner:
    def __init__(self, axis_map: AxisMap, chunks: Sequence[int]) -> None:
        self.map, self.chunks = axis_map, chunks
        self.starts = [0, *accumulate(chunks)]
        self.longest = max(chunks) or max(axis_map.length, 1)  # an empty axis sets no limit

    def runs(self, start: int, stop: int) -> Iterator[Piece]:
        for length, first, step in self.map.runs(start, stop):
            if first is None:
                yield from self._fills(length, side=int(start >= self.map.before))
            elif step == 0:
                yield from repeated_pieces(*self._locate(first), length, self.longest)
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
        while position < end:
            block, _ = self._locate(position // stride)
            stop = min(position + self.longest, self.starts[block + 1] * stride, end)
            first, last = -(-position // stride), (stop - 1) // stride
            if first > last:
                yield from self._fills(stop - position, side=1)
            else:
                window = slice(first - self.starts[block], last + 1 - self.starts[block])
                widths = (first * stride - position, stop - 1 - last * stride)
                yield Piece(stop - position, block, window, widths, interior=self.map.interior)
            position = stop
        yield from self.runs(end + before, self.map.length)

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
        for part in _parts(length, self.longest):
            yield Piece(part, None, widths=(0, part), mode=self.map.mode, side=side)

    def _locate(self, index: int) -> tuple[int, int]:
        """Return the chunk that holds an input index, and the index within that chunk."""
        block = bisect_right(self.starts, index) - 1
        return block, index - self.starts[block]
