"""A padded convolution as the sum of one with zeros and a small one for each border.

A convolution is linear, so what a border adds to the outputs beside it can be computed apart.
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

    It sees `axis` moved before the other spatial axes, since kernels are slow on short rows.
    """

    axis: int
    inputs: slice  # what the border is made of,
    taps: slice  # the taps that meet it,
    outputs: slice  # and the outputs that it adds to
    border: Geometry  # makes the border from the inputs
    frame: Geometry | None  # adds the zeros that those taps also meet
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]


def find_strips(lines: Sequence[Line]) -> Iterator[Strip]:
    """Yield a strip for each border that holds more than zeros, and that a tap meets."""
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
    """Return the outputs and the taps that meet a border."""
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
