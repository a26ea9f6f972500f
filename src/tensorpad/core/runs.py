"""The one rule of padding: which input index, if any, each output index reads."""

from collections.abc import Iterator
from typing import NamedTuple

from tensorpad.core.modes import FILL_MODES


class Run(NamedTuple):
    """`length` outputs that read `start`, `start + step`, ..., or the fill if `start` is None."""

    length: int
    start: int | None
    step: int


class AxisMap(NamedTuple):
    """The pad of one axis: a window on the endless extension of `size` input elements."""

    size: int
    before: int
    after: int
    mode: str = "constant"
    interior: int = 0
    offset: int = 0  # the input index of the first of those elements

    @property
    def span(self) -> int:
        """The length of the data with its interior padding."""
        return self.size + max(self.size - 1, 0) * self.interior if self.interior else self.size

    @property
    def length(self) -> int:
        """The length of the output."""
        return self.before + self.span + self.after

    @property
    def period(self) -> int | None:
        """The distance at which the whole output repeats, in the modes where it does."""
        if self.mode == "reflect":
            return max(2 * self.size - 2, 1)
        if self.mode == "symmetric":
            return 2 * self.size
        return self.size if self.mode == "wrap" else None

    def cropped_first(self) -> "AxisMap":
        """Return the map that extends only what the negative widths leave."""
        if self.mode in FILL_MODES:
            return self  # both orders agree
        front, back = max(-self.before, 0), max(-self.after, 0)
        size = self.size - front - back
        return AxisMap(size, self.before + front, self.after + back, self.mode, 0, front)

    def runs(self, start: int = 0, stop: int | None = None) -> Iterator[Run]:
        """Yield the runs that make up the outputs from `start` to `stop`."""
        stop = self.length if stop is None else stop
        while start < stop:
            run = self._run_at(start - self.before, stop - start)
            yield run
            start += run.length

    def _run_at(self, position: int, most: int) -> Run:
        """Return the longest run, up to `most`, from `position` on the endless axis."""
        size, mode, first = self.size, self.mode, self.offset
        if mode in FILL_MODES or mode == "edge":
            if position < 0:
                return Run(_least(-position, most), first if mode == "edge" else None, 0)
            if position >= self.span:
                return Run(most, first + size - 1 if mode == "edge" else None, 0)
            if not self.interior:
                return Run(_least(size - position, most), first + position, 1)
            index, gap = position // (self.interior + 1), position % (self.interior + 1)
            if gap:
                return Run(_least(self.interior + 1 - gap, most), None, 0)
            return Run(1, first + index, 1)
        if size == 1:
            return Run(most, first, 0)
        period = self.period
        assert period is not None
        if -period <= position < period:  # a symbolic remainder would never be simplified
            phase = position + period if position < 0 else position
        else:
            phase = position % period
        if phase < size:
            return Run(_least(size - phase, most), first + phase, 1)
        mirrored = period - phase - (1 if mode == "symmetric" else 0)
        return Run(_least(period - phase, most), first + mirrored, -1)


def _least(one: int, other: int) -> int:
    """Like `min`, which on symbolic integers would build a formula instead of choosing."""
    return one if one <= other else other
