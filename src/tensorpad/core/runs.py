"""The index map of a pad: which input index, if any, each output index reads."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

from tensorpad.core.errors import PadError
from tensorpad.core.modes import FILL_MODES, MIRRORS, reach, skipped
from tensorpad.core.sizes import (
    is_at_least,
    is_fixed,
    is_negative,
    is_nonnegative,
    is_zero,
    larger,
    require_nonnegative,
    smaller,
)


class Run(NamedTuple):
    """`length` outputs that read `start`, `start + step`, ..., or the fill if `start` is None."""

    length: int
    start: int | None
    step: int


class AxisMap(NamedTuple):
    """The pad of one axis.

    Think of the `size` input elements as extended without end in both directions, as `mode` says.
    The output is the range from `-before` to `span + after` of that endless axis.
    """

    size: int
    before: int
    after: int
    mode: str = "constant"
    interior: int = 0
    offset: int = 0  # the input index of the first element; not 0 if `crop_first` cut the front

    @property
    def span(self) -> int:
        """The length of the data with its interior padding."""
        return self.size + larger(self.size - 1, 0) * self.interior if self.interior else self.size

    @property
    def length(self) -> int:
        """The length of the output."""
        return self.before + self.span + self.after

    @property
    def period(self) -> int | None:
        """The distance at which the whole output repeats, in the modes where it does."""
        if self.mode in MIRRORS:
            period: int = larger(2 * reach(self.mode, self.size), 1)
            return period
        return self.size if self.mode == "wrap" else None

    @property
    def mirror(self) -> int:
        """In a reflection, the positions `p` and `mirror - p` read the same element."""
        return 2 * self.size - 1 - skipped(self.mode)

    def checked(self, axis: int, crop_first: bool = False) -> "AxisMap":
        """Return the map to apply on `axis`, or raise if the pad has no result there."""
        size, widths, length = self.size, (self.before, self.after), self.length
        crops = not (is_nonnegative(self.before) and is_nonnegative(self.after))
        if crops and is_negative(length):
            raise PadError(
                f"pad_width {widths} on axis {axis} of length {size} gives the negative length "
                f"{length}"
            )
        if is_fixed(length) and length > sys.maxsize:
            raise PadError(
                f"pad_width {widths} on axis {axis} of length {size} gives the length {length}, "
                "which overflows"
            )
        if crops:
            require_nonnegative(length, f"pad_width must not cut more than axis {axis} has")
        if self.mode in FILL_MODES:
            return self  # `crop_first` makes no difference in these modes
        result = self._cropped_first() if crops and crop_first else self
        if is_at_least(0, result.size) and is_at_least(length, 1):
            state = "is empty" if is_zero(size) else f"has length {size} and is cropped to nothing"
            raise PadError(
                f"axis {axis} {state}, so mode {self.mode.removeprefix('odd ')!r} cannot extend it "
                f"by {widths}; only 'constant' and 'empty' can"
            )
        if result is not self and not is_fixed(result.size):
            rule = f"crop_first must leave something of axis {axis} to extend"
            require_nonnegative(result.size - smaller(length, 1), rule)
        return result

    def _cropped_first(self) -> "AxisMap":
        """Return the map that extends only what the negative widths leave."""
        front, back = larger(-self.before, 0), larger(-self.after, 0)
        before, after = larger(self.before, 0), larger(self.after, 0)
        return AxisMap(self.size - front - back, before, after, self.mode, 0, front)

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
        if -period <= position < period:  # avoid `%`, which a tracer would never simplify
            phase = position + period if position < 0 else position
        else:
            phase = position % period
        if phase < size:
            return Run(_least(size - phase, most), first + phase, 1)
        return Run(_least(period - phase, most), first + self.mirror - phase, -1)


def _least(one: int, other: int) -> int:
    """Like `min`, which on symbolic integers would build a formula instead of choosing."""
    return one if one <= other else other
