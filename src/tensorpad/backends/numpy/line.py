"""The computed modes on NumPy arrays, whose borders are written in place."""

import math
from typing import Any

import numpy as np

from tensorpad.backends.line import Line
from tensorpad.backends.operators import Operators, along, resized
from tensorpad.core import foreign
from tensorpad.core.request import End


class NumpyLine(Line):
    """Writes borders into `room`, the output array, which has the data at `span` along `axis`.

    `fortran` says whether `numpy.pad` would make its output in Fortran order.
    """

    def __init__(
        self, library: Operators, room: Any, axis: int, span: slice, fortran: bool
    ) -> None:
        self.lead = (slice(None),) * axis
        super().__init__(library, room[(*self.lead, span)], axis)
        self.room, self.start, self.stop, self.fortran = room, span.start, span.stop, fortran

    def extend(self, head: Any, before: int, tail: Any, after: int) -> None:
        if before:
            self.room[(*self.lead, slice(self.start - before, self.start))] = head
        if after:
            self.room[(*self.lead, slice(self.stop, self.stop + after))] = tail
        self.start, self.stop = self.start - before, self.stop + after
        self.data = self.room[(*self.lead, slice(self.start, self.stop))]

    def ramp_operands(self, end: End, edge: Any) -> tuple[Any, Any]:
        return numpy_ramp_operands(end, edge)

    def climb(self, steps: Any, rise: Any, width: int) -> Any:
        slope = rise / width
        return steps / width * rise if np.count_nonzero(slope) < slope.size else steps * slope

    def extreme(self, block: Any, largest: bool) -> Any:
        return (block.max if largest else block.min)(axis=self.axis, keepdims=True)

    def mean(self, block: Any) -> Any:
        # NumPy sums pairwise along the innermost axis in memory, and sequentially along the others,
        # which rounds differently. `numpy.pad` works in C or Fortran order, but our array may have
        # any order. So copy the block if it would otherwise be summed the other way.
        if block.ndim == 1:
            return block.mean(keepdims=True)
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
            # Sorting loses the payload bits of a NaN.
            if not np.isnan(ranked[along(self.axis, -1, None)]).any():
                middle = ranked[along(self.axis, (size - 1) // 2, size // 2 + 1)]
                return middle.mean(axis=self.axis, keepdims=True)
        return np.median(block, axis=self.axis, keepdims=True)

    def part(self, block: Any, start: int, length: int) -> Any:
        return block[(*self.lead, slice(start, start + length))]

    def length(self, block: Any) -> Any:
        return block.shape[self.axis]

    def flip(self, block: Any) -> Any:
        return block[(*self.lead, slice(None, None, -1))]

    def swap(self, block: Any) -> Any:
        return block.swapaxes(0, self.axis)

    def cast(self, block: Any) -> Any:
        return block.astype(self.room.dtype, copy=False)

    def count(self, width: int, like: Any) -> Any:
        return np.arange(width, dtype=like.dtype)


def numpy_ramp_operands(end: End, edge: Any) -> tuple[Any, Any]:
    """Return `end` and `edge` in the inexact dtype that NumPy promotes them to."""
    value = end.value
    if not isinstance(value, (int, float, complex)):
        value = foreign.reader_for(value).to_numpy(value)
    elif not end.is_weak:
        value = np.asarray(value)
    dtype = np.result_type(edge.dtype, value, math.nan)
    return np.asarray(value, dtype), edge.astype(dtype, copy=False)
