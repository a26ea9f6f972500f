"""The computed modes on NumPy arrays, whose borders are written in place."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.backends.namespace import along, resized
from tensorpad.core.arguments import Widths
from tensorpad.ops.computed_line import Line, Weak

_KIND_LETTERS = {"bool": "b", "integral": "iu"}


def write_borders(
    padded: NDArray[Any],
    array: NDArray[Any],
    widths: Widths,
    modes: Sequence[str],
    settings: Sequence[tuple[Any, Any]],
) -> None:
    """Compute the borders of `padded`, which already holds `array` at `widths`."""
    if not array.size:
        return
    line_type = NumpyLine if type(array) is np.ndarray else MaskedLine
    known = [slice(before, before + n) for n, (before, _) in zip(array.shape, widths, strict=True)]
    for axis, (before, after) in enumerate(widths):
        if before or after:
            span, known[axis] = known[axis], slice(None)
            line = line_type(padded[tuple(known)], axis, span.start, span.stop, array.flags.fnc)
            line.grow(modes[axis], before, after, settings[axis])


class NumpyLine(Line):
    """Grows from `start:stop` into the rest of `room`."""

    def __init__(self, room: Any, axis: int, start: int, stop: int, fortran: bool) -> None:
        super().__init__(room[along(axis, start, stop)], axis)
        self.room, self.start, self.stop, self.fortran = room, start, stop, fortran

    def extend(self, head: Any, before: int, tail: Any, after: int) -> None:
        if before:
            self.room[along(self.axis, self.start - before, self.start)] = head
        if after:
            self.room[along(self.axis, self.stop, self.stop + after)] = tail
        self.start, self.stop = self.start - before, self.stop + after
        self.data = self.room[along(self.axis, self.start, self.stop)]

    def ramp_operands(self, end: Any, edge: Any) -> tuple[Any, Any]:
        return numpy_ramp_operands(end, edge)

    def climb(self, steps: Any, rise: Any, width: int) -> Any:
        slope = rise / width
        return steps / width * rise if np.count_nonzero(slope) < slope.size else steps * slope

    def extreme(self, block: Any, largest: bool) -> Any:
        return (block.max if largest else block.min)(axis=self.axis, keepdims=True)

    def mean(self, block: Any) -> Any:
        # NumPy sums the innermost axis pairwise and the others in sequence. `numpy.pad` does so on
        # an array in C or Fortran order, and ours may be in any.
        long_axes = [axis for axis, size in enumerate(block.shape) if size > 1] or [self.axis]
        innermost = min(long_axes, key=lambda axis: abs(block.strides[axis]))
        if (innermost == self.axis) != (long_axes[0 if self.fortran else -1] == self.axis):
            block = block.copy("F" if self.fortran else "C")
        return block.mean(axis=self.axis, keepdims=True)

    def median(self, block: Any) -> Any:
        size = block.shape[self.axis]
        if block.ndim > 32 and size:  # more axes than NumPy sorts
            vectors = block.reshape(math.prod(block.shape[: self.axis]), size, -1)
            return np.median(vectors, axis=1).reshape(resized(block.shape, self.axis, 1))
        if block.dtype.kind in "iuf" and block.itemsize > 1 and size:
            ranked = np.sort(block, self.axis)  # vectorised, unlike the selection in `np.median`
            if not np.isnan(ranked[along(self.axis, -1, None)]).any():  # sorting loses payloads
                middle = ranked[along(self.axis, (size - 1) // 2, size // 2 + 1)]
                return middle.mean(axis=self.axis, keepdims=True)
        return np.median(block, axis=self.axis, keepdims=True)

    def flip(self, block: Any) -> Any:
        return block[(*(slice(None),) * self.axis, slice(None, None, -1))]

    def swap(self, block: Any) -> Any:
        return block.swapaxes(0, self.axis)

    def cast(self, block: Any) -> Any:
        return block.astype(self.room.dtype, copy=False)

    def count(self, width: int, like: Any) -> Any:
        return np.arange(width, dtype=like.dtype)

    def has_kind(self, block: Any, kind: str | tuple[str, ...]) -> bool:
        return block.dtype.kind in _KIND_LETTERS[str(kind)]


class MaskedLine(NumpyLine):
    """A statistic leaves masked elements out. Any other value is masked if one of its terms is."""

    def ramp(self, edge: Any, end: Any, width: int) -> Any:
        values = super().ramp(edge.data, end, width)
        return np.ma.MaskedArray(values, np.broadcast_to(np.ma.getmaskarray(edge), values.shape))

    def median(self, block: Any) -> Any:
        return np.ma.median(block, axis=self.axis, keepdims=True)


def numpy_ramp_operands(end: Any, edge: Any) -> tuple[Any, Any]:
    """Return `end` and `edge` in the inexact dtype that NumPy promotes them to."""
    end = end.value if isinstance(end, Weak) else np.asarray(end)
    if not isinstance(end, (int, float, complex)):
        end = np.asarray(end)
    dtype = np.result_type(edge.dtype, end, math.nan)
    return np.asarray(end, dtype), edge.astype(dtype, copy=False)
