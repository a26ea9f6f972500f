"""Splits a padded convolution into a zero-padded one plus a small one (a strip) per border.

A convolution is linear, so a border's contribution to the nearby outputs can be computed separately
and added. A tap is one position of the convolution's kernel along an axis.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tensorpad.core.geometry import Geometry

LEADING = 2  # the batch and the channels


class Line(NamedTuple):
    """A convolution along one spatial axis, with a border of `width` at both ends."""

    size: int
    width: int
    mode: str
    taps: int
    stride: int
    dilation: int

    @property
    def span(self) -> int:
        """How far the last tap lies from the first."""
        return (self.taps - 1) * self.dilation

    @property
    def outputs(self) -> int:
        return (self.size + 2 * self.width - self.span - 1) // self.stride + 1


class Strip(NamedTuple):
    """The convolution of one border.

    It runs with `axis` moved in front of the other spatial axes. The strip is thin along `axis`,
    and PyTorch's convolutions are slow if the last axis is short.
    """

    axis: int
    inputs: slice  # the input indices that the border is copied from
    taps: slice  # the taps that can overlap the border
    outputs: slice  # the outputs that the border contributes to
    border: Geometry  # the pad that turns `inputs` into the border
    frame: Geometry | None  # the pad that adds zeros where those taps fall outside the border
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]


def find_strips(lines: Sequence[Line]) -> Iterator[Strip]:
    """Yield a strip for each border that is not zeros and that the kernel overlaps."""
    for at, line in enumerate(lines):
        if line.mode == "constant" or not line.width:
            continue
        earlier, later = lines[:at], lines[at + 1 :]
        moved = [line, *earlier, *later]
        modes = ("constant",) * LEADING + tuple(other.mode for other in moved)
        # A corner belongs to the strip of its first axis, so later strips have zeros there.
        corners = [(0, 0)] * len(earlier) + [(other.width, other.width) for other in later]
        padding = (0, *[other.width for other in earlier], *[0] * len(later))
        for is_front in (True, False):
            outputs, taps = _meeting(line, is_front)
            if not outputs:
                continue
            count = min(line.width + 1, line.size)
            first = 0 if is_front != (line.mode == "wrap") else line.size - count
            widths = (line.width, -count) if is_front else (-count, line.width)
            yield Strip(
                LEADING + at,
                slice(first, first + count),
                slice(taps.start, taps.stop),
                slice(outputs.start, outputs.stop),
                Geometry((*[(0, 0)] * LEADING, widths, *corners), modes),
                _frame(line, is_front, outputs, taps, len(modes)),
                tuple(other.stride for other in moved),
                padding,
                tuple(other.dilation for other in moved),
            )


def _meeting(line: Line, is_front: bool) -> tuple[range, range]:
    """Return the outputs that depend on a border, and the taps that can overlap it."""
    if is_front:
        outputs = min(_ceil(line.width, line.stride), line.outputs)
        return range(outputs), range(min(_ceil(line.width, line.dilation), line.taps))
    start = line.width + line.size
    output = _ceil(start - line.span, line.stride)
    tap = _ceil(start - (line.outputs - 1) * line.stride, line.dilation)
    return range(max(output, 0), line.outputs), range(max(tap, 0), line.taps)


def _frame(line: Line, is_front: bool, outputs: range, taps: range, rank: int) -> Geometry | None:
    start = 0 if is_front else line.width + line.size
    first, last = (outputs[end] * line.stride + taps[end] * line.dilation for end in (0, -1))
    widths = [(0, 0)] * rank
    widths[LEADING] = start - first, last + 1 - start - line.width
    return Geometry(tuple(widths), ("constant",) * rank) if any(widths[LEADING]) else None


def _ceil(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
