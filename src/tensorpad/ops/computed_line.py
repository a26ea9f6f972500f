"""The modes that compute new values, written once for every array API library.

Each formula takes its steps in NumPy's order and precision, so that it rounds as NumPy does.
"""

from typing import Any

from tensorpad.backends.generic_fill import fill_like
from tensorpad.backends.namespace import along, device_of, is_tensor, namespace, resized

STATISTICS = ("maximum", "minimum", "mean", "median")


class Line:
    """An array that grows along one axis. Subclasses replace the steps that a library does better.

    A block is new data for one end: its length on the axis is the width, or 1 to be repeated.
    """

    def __init__(self, data: Any, axis: int) -> None:
        self.xp = namespace(data)
        self.data, self.axis = data, axis

    def grow(self, mode: str, before: int, after: int, setting: tuple[Any, Any]) -> None:
        """Add borders. `setting` is each side's end value or statistic length."""
        if mode == "linear_ramp":
            self._add_ramps(before, after, setting)
        elif mode in STATISTICS:
            self._add_statistics(mode, before, after, setting)
        else:
            self._add_odd_reflections(before, after, skip=1 if mode == "reflect" else 0)

    def _add_ramps(self, before: int, after: int, ends: tuple[Any, Any]) -> None:
        head = self.ramp(self._head(1), ends[0], before) if before else None
        tail = self.flip(self.ramp(self._tail(1), ends[1], after)) if after else None
        self.extend(head, before, tail, after)

    def _add_statistics(self, mode: str, before: int, after: int, lengths: tuple[Any, Any]) -> None:
        size = self.data.shape[self.axis]
        front, back = [size if length is None else min(length, size) for length in lengths]
        head = self.statistic(mode, self._head(front)) if before else None
        if before and front == size and back == size:
            tail = head
        else:
            tail = self.statistic(mode, self._tail(back)) if after else None
        self.extend(head, before, tail, after)

    def _add_odd_reflections(self, before: int, after: int, skip: int) -> None:
        """Mirror about the end elements, which `skip` leaves out, until the widths are reached."""
        if self.data.shape[self.axis] == 1:
            self.extend(self.data, before, self.data, after)
            return
        turn = self.data.shape[self.axis] - skip
        while before or after:
            size = self.data.shape[self.axis]
            reach = (size - skip) // turn * turn  # whole turns only, to keep the period
            front, back = min(before, reach), min(after, reach)
            head = self._mirror(self._head(1), skip, front) if front else None
            tail = self._mirror(self._tail(1), size - skip - back, back) if back else None
            self.extend(head, front, tail, back)
            before, after = before - front, after - back

    def _mirror(self, edge: Any, start: int, length: int) -> Any:
        mirrored = self.flip(self.data[along(self.axis, start, start + length)])
        if self.has_kind(edge, "bool"):
            return self.xp.logical_or(edge, mirrored)  # where 2 * edge - mirrored is not zero
        return 2 * edge - mirrored

    def _head(self, length: int) -> Any:
        return self.data[along(self.axis, 0, length)]

    def _tail(self, length: int) -> Any:
        size = self.data.shape[self.axis]
        return self.data[along(self.axis, size - length, size)]

    def ramp(self, edge: Any, end: Any, width: int) -> Any:
        """Return `width` even steps from `end` that stop one short of `edge`."""
        start, stop = self.ramp_operands(end, self.swap(edge))  # thin, so best laid outermost
        steps = self.count(width, stop)[(slice(None), *(None,) * (edge.ndim - 1))]
        values = self.climb(steps, stop - start, width) + start
        if self.has_kind(edge, "integral"):
            values = self.xp.floor(values)
        return self.swap(self.cast(values))

    def climb(self, steps: Any, rise: Any, width: int) -> Any:
        """Return `steps * rise / width`. NumPy groups it otherwise once any slope is zero."""
        xp, slope = self.xp, self.divide(rise, width)
        flat = xp.any(slope == 0)
        return xp.where(flat, self.divide(steps, width), steps) * xp.where(flat, rise, slope)

    def ramp_operands(self, end: Any, edge: Any) -> tuple[Any, Any]:
        """Return both in the ramp's precision. Only a `Weak` end leaves that to a float edge."""
        weak = isinstance(end, Weak)
        if not (weak and self.has_kind(edge, ("real floating", "complex floating"))):
            edge = self.widen(edge)
        return fill_like(end.value if weak else end, edge), edge

    def statistic(self, mode: str, block: Any) -> Any:
        if mode in ("maximum", "minimum"):
            return self.extreme(block, largest=mode == "maximum")
        value = self.mean(block) if mode == "mean" else self.median(block)
        return self.xp.round(value) if self.has_kind(block, "integral") else value

    def extreme(self, block: Any, largest: bool) -> Any:
        xp = self.xp
        if self.has_kind(block, "bool"):
            reduce = xp.any if largest else xp.all
        else:
            reduce = xp.max if largest else xp.min
        return reduce(self.ordered(block), axis=self.axis, keepdims=True)

    def mean(self, block: Any) -> Any:
        if not self.has_kind(block, ("bool", "integral")):
            return self.xp.mean(block, axis=self.axis, keepdims=True)
        total = self.xp.sum(self.widen(block), axis=self.axis, keepdims=True)
        return self.divide(total, block.shape[self.axis])

    def median(self, block: Any) -> Any:
        xp, size = self.xp, block.shape[self.axis]
        if self.has_kind(block, "bool"):
            block = xp.astype(block, xp.uint8)
        ranked = xp.sort(self.ordered(block), axis=self.axis)
        middle = self.mean(
            ranked[along(self.axis, max(size - 1, 0) // 2, min(size // 2 + 1, size))]
        )
        if not size or not self.has_kind(block, "real floating"):
            return middle
        last = ranked[along(self.axis, size - 1, size)]  # NaN sorts last
        return xp.where(xp.isnan(last), last, middle)

    def ordered(self, block: Any) -> Any:
        if self.has_kind(block, "complex floating"):
            raise TypeError("complex numbers have no order outside NumPy")
        return block

    def extend(self, head: Any, before: int, tail: Any, after: int) -> None:
        """Add the block `head` of width `before` in front, and `tail` of width `after` behind."""
        pieces = [self.stretch(self.cast(head), before)] if before else []
        pieces.append(self.data)
        if after:
            pieces.append(self.stretch(self.cast(tail), after))
        self.data = self.xp.concat(pieces, axis=self.axis)

    def stretch(self, block: Any, width: int) -> Any:
        return self.xp.broadcast_to(block, resized(self.data.shape, self.axis, width))

    def flip(self, block: Any) -> Any:
        return self.xp.flip(block, axis=self.axis)

    def swap(self, block: Any) -> Any:
        """Exchange the line's axis with the first."""
        order = [self.axis, *range(1, block.ndim)]
        order[self.axis] = 0
        return self.xp.permute_dims(block, tuple(order))

    def cast(self, block: Any) -> Any:
        return self.xp.astype(block, self.data.dtype, copy=False)

    def count(self, width: int, like: Any) -> Any:
        return self.xp.astype(self.xp.arange(width, device=device_of(like)), like.dtype)

    def divide(self, values: Any, count: int) -> Any:
        # Given a Python number, GPU kernels multiply by its reciprocal, which rounds otherwise.
        return values / self.xp.full((), count, dtype=values.dtype, device=device_of(values))

    def widen(self, block: Any) -> Any:
        """Return `block` in double precision, or the most that its device has."""
        xp, single = self.xp, self.lacks_doubles()
        if self.has_kind(block, "complex floating"):
            return xp.astype(block, xp.complex64 if single else xp.complex128)
        return xp.astype(block, xp.float32 if single else xp.float64)

    def lacks_doubles(self) -> bool:
        if is_tensor(self.data):  # the standard query cannot be traced
            return bool(self.data.device.type == "mps")
        info = self.xp.__array_namespace_info__()
        return "float64" not in info.dtypes(device=device_of(self.data))

    def has_kind(self, block: Any, kind: str | tuple[str, ...]) -> bool:
        return bool(self.xp.isdtype(block.dtype, kind))


class Weak:
    """An end value that NumPy would hold as a Python number, which does not raise the precision."""

    def __init__(self, value: Any) -> None:
        self.value = value
