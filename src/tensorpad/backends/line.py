"""The modes that compute new values, written once for every array library.

Each formula does the same operations as NumPy, in the same order and precision, so that it rounds
as NumPy does.
"""

from typing import Any

from tensorpad.backends.operators import Operators, resized
from tensorpad.core.errors import PadError
from tensorpad.core.modes import STATISTICS, reach, skipped
from tensorpad.core.request import End
from tensorpad.core.sizes import (
    is_fixed,
    is_zero,
    larger,
    present_value,
    require_nonnegative,
    smaller,
)


class Line:
    """Adds computed borders to an array along one axis. Subclasses override steps for a library.

    A "block" is the new data for one side, or `None` if that side gets none. Its length on the axis
    is the border's width, or 1 if it is to be repeated.
    """

    # If a width is a symbol, each block gets two spare elements on its outer side, which are cut
    # off at the end. Otherwise a graph would have to branch on whether a block's length is 0 or 1.
    spare = 0

    def __init__(self, library: Operators, data: Any, axis: int) -> None:
        self.library, self.xp = library, library.xp
        self.data, self.axis, self.kind = data, axis, library.kind(data)

    def grow(self, mode: str, before: int, after: int, setting: tuple[Any, Any]) -> None:
        """Add the borders. `setting` holds each side's `End` for a ramp, or its `stat_length`."""
        if self.library.has_symbols and not (is_fixed(before) and is_fixed(after)):
            self.spare = 2
        if mode == "linear_ramp":
            self._add_ramps(before, after, setting)
        elif mode in STATISTICS:
            self._add_statistics(mode, before, after, setting)
        else:
            self._add_odd_reflections(mode, before, after)

    def _add_ramps(self, before: int, after: int, ends: tuple[End, End]) -> None:
        head = tail = None
        if self.spare or before:
            head = self.ramp(self._head(1), ends[0], before)
        if self.spare or after:
            tail = self.flip(self.ramp(self._tail(1), ends[1], after))
        self.extend(head, before, tail, after)

    def _add_statistics(self, mode: str, before: int, after: int, lengths: tuple[Any, Any]) -> None:
        size, (front, back) = self.length(self.data), lengths
        head = tail = None
        if self.spare or before:
            block = self.data if front is None else self._head(smaller(front, size))
            head = self.statistic(mode, block)
        if self.spare or after:
            block = self.data if back is None else self._tail(smaller(back, size))
            is_same = head is not None and front is None and back is None
            tail = head if is_same else self.statistic(mode, block)
        self.extend(head, before, tail, after)

    def _add_odd_reflections(self, mode: str, before: int, after: int) -> None:
        size = self.length(self.data)
        turn = reach(mode, size)
        if self.spare or (self.library.has_symbols and not is_fixed(size)):
            widest = larger(before, after) + skipped(mode)
            rule = f"in a graph, an odd reflection must be shorter than axis {self.axis}"
            try:
                size = require_nonnegative(size - widest, rule) + widest
            except PadError:
                # The example is already wider than the axis, so fix the graph to this length.
                self.data, size = self.library.fix_length(self.data, self.axis)
                before, after = [present_value(n, "a wide odd reflection") for n in (before, after)]
                turn, self.spare = reach(mode, size), 0
            else:
                self._mirror(mode, size, before, after)
                return
        if size == 1:
            self.extend(self.data if before else None, before, self.data if after else None, after)
            return
        while before or after:
            # A whole number of reflections of the original data, as in NumPy.
            most = reach(mode, size) // turn * turn
            front, back = min(before, most), min(after, most)
            self._mirror(mode, size, front, back)
            size, before, after = size + front + back, before - front, after - back

    def _mirror(self, mode: str, size: int, before: int, after: int) -> None:
        head = tail = None
        if self.spare or before:
            block = self.part(self.data, skipped(mode), before + self.spare)
            head = self.odd(self.part(self.data, 0, 1), block)
        if self.spare or after:
            block = self.part(self.data, reach(mode, size) - after - self.spare, after + self.spare)
            tail = self.odd(self.part(self.data, size - 1, 1), block)
        self.extend(head, before, tail, after)

    def _head(self, length: int) -> Any:
        return self.part(self.data, 0, length)

    def _tail(self, length: int) -> Any:
        return self.part(self.data, self.length(self.data) - length, length)

    def part(self, block: Any, start: int, length: int) -> Any:
        return self.library.window(block, self.axis, start, length)

    def odd(self, edge: Any, block: Any) -> Any:
        """Return the odd reflection of `block`: `2 * edge - block`, reversed."""
        if self.kind == "bool":
            return self.xp.logical_or(edge, self.flip(block))  # true where 2 * edge - block != 0
        return (edge + edge if self.kind in ("integer", "float") else 2 * edge) - self.flip(block)

    def ramp(self, edge: Any, end: End, width: int) -> Any:
        """Return `width` evenly spaced values, from `end` up to but not including `edge`."""
        # The ramp's axis is short, so compute with it outermost.
        start, stop = self.ramp_operands(end, self.swap(edge))
        steps = self.count(width, stop)[(slice(None), *(None,) * (len(edge.shape) - 1))]
        whole = end.steps or (larger(width, 1) if self.spare else width)
        values = self.climb(steps, stop - start, whole) + start
        if self.kind == "integer":
            values = self.xp.floor(values)
        return self.swap(self.cast(values))

    def climb(self, steps: Any, rise: Any, width: int) -> Any:
        """Return `steps * rise / width`, rounded as in `numpy.linspace`.

        NumPy computes `steps * (rise / width)`. But if any slope in the whole array is zero, it
        computes `(steps / width) * rise` for all of them.
        """
        xp, slope = self.xp, self.divide(rise, width)
        flat = xp.any(slope == 0)
        return xp.where(flat, self.divide(steps, width), steps) * xp.where(flat, rise, slope)

    def ramp_operands(self, end: End, edge: Any) -> tuple[Any, Any]:
        """Return `end` and `edge` in the dtype that the ramp is computed in."""
        if not (end.is_weak and self.kind in ("float", "complex")):
            edge = self.widen(edge)
        return self.library.constant(self.library.as_fill(end.value, edge), edge), edge

    def statistic(self, mode: str, block: Any) -> Any:
        if mode in ("maximum", "minimum"):
            return self.extreme(block, largest=mode == "maximum")
        value = self.mean(block) if mode == "mean" else self.median(block)
        return self.xp.round(value) if self.kind == "integer" else value

    def extreme(self, block: Any, largest: bool) -> Any:
        xp = self.xp
        if self.kind == "bool":
            reduce = xp.any if largest else xp.all
        else:
            reduce = xp.max if largest else xp.min
        return reduce(self.ordered(block), axis=self.axis, keepdims=True)

    def mean(self, block: Any) -> Any:
        if self.kind not in ("bool", "integer"):
            return self.xp.mean(block, axis=self.axis, keepdims=True)
        total = self.xp.sum(self.widen(block), axis=self.axis, keepdims=True)
        return self.divide(total, self.length(block))

    def median(self, block: Any) -> Any:
        xp, size = self.xp, self.length(block)
        if is_zero(size):
            return self.mean(block)
        if self.kind == "bool":
            block = xp.astype(block, xp.uint8)
        ranked = xp.sort(self.ordered(block), axis=self.axis)
        low, high = (size - 1) // 2, size // 2
        if is_fixed(size):
            middle = self.mean(self.part(ranked, low, high + 1 - low))
        else:  # `low` may equal `high`, and a graph cannot branch on that
            pair = [self.part(ranked, at, 1) for at in (low, high)]
            middle = self.mean(xp.concat(pair, axis=self.axis))
        if self.kind != "float":
            return middle
        has_nan = xp.any(xp.isnan(block), axis=self.axis, keepdims=True)
        return xp.where(has_nan, self.library.constant(float("nan"), middle), middle)

    def ordered(self, block: Any) -> Any:
        if self.kind == "complex":
            raise TypeError("complex numbers have no order outside NumPy")
        return block

    def extend(self, head: Any, before: int, tail: Any, after: int) -> None:
        """Add the block `head` of width `before` in front, and `tail` of width `after` behind."""
        pieces = [] if head is None else [self.stretch(self.cast(head), before + self.spare)]
        pieces.append(self.data)
        if tail is not None:
            pieces.append(self.stretch(self.cast(tail), after + self.spare))
        length = before + self.length(self.data) + after
        self.data = self.xp.concat(pieces, axis=self.axis)
        if self.spare:
            self.data = self.part(self.data, self.spare, length)

    def length(self, block: Any) -> int:
        return self.library.shape(block)[self.axis]

    def stretch(self, block: Any, width: int) -> Any:
        return self.xp.broadcast_to(block, resized(self.library.shape(self.data), self.axis, width))

    def flip(self, block: Any) -> Any:
        return self.xp.flip(block, axis=self.axis)

    def swap(self, block: Any) -> Any:
        """Exchange the line's axis with the first."""
        order = [self.axis, *range(1, len(block.shape))]
        order[self.axis] = 0
        return self.xp.permute_dims(block, tuple(order))

    def cast(self, block: Any) -> Any:
        return self.library.cast(block, self.data)

    def count(self, width: int, like: Any) -> Any:
        steps = self.library.positions(width + self.spare, like)
        return self.xp.astype(steps - self.spare if self.spare else steps, like.dtype)

    def divide(self, values: Any, count: int) -> Any:
        # Divide by an array. For a Python number, GPU kernels multiply by the reciprocal, which
        # rounds differently.
        return values / self.library.constant(count, values)

    def widen(self, block: Any) -> Any:
        """Return `block` in double precision, or single if its device has no float64."""
        xp, double = self.xp, self.library.has_doubles(self.data)
        if self.kind == "complex":
            return xp.astype(block, xp.complex128 if double else xp.complex64)
        return xp.astype(block, xp.float64 if double else xp.float32)
