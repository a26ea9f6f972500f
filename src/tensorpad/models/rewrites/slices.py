"""Pad one axis with step-1 slices and a concatenation, or with Gathers in place of many slices."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat

from tensorpad.core.runs import AxisMap
from tensorpad.models.pads import Shape
from tensorpad.models.rewrites.program import (
    MAX_FILL_ELEMENTS,
    MAX_OPERANDS,
    NoRewriteError,
    resized,
)
from tensorpad.models.steps import Concat, Fill, Gather, Slice, Step

MANY_PIECES = 16  # up to this many, prefer slices: every accelerator that we tried takes them
_MOST_INDICES = 1 << 20
_SHORT_AXIS = 1024  # beyond this, only the borders are gathered and the rest is copied
_TOO_WIDE = f"the rewrite would join more than {MAX_OPERANDS} pieces"


def crop(shape: Shape, widths: Sequence[tuple[int, int]]) -> list[Step]:
    """Return the one Slice that applies the negative ones among `widths`."""
    bounds, result = [], shape
    for axis, (size, (before, after)) in enumerate(zip(shape, widths, strict=True)):
        front, back = max(-before, 0), max(-after, 0)
        if front or back:
            bounds.append((axis, front, (-back or None) if size is None else size - back))
            result = resized(result, axis, None if size is None else size - front - back)
    return [Slice(0, tuple(bounds), result)] if bounds else []


def extend(shape: Shape, axis: int, before: int, after: int, mode: str) -> list[Step]:
    """Return the steps that extend `axis` by widths that are not negative."""
    pieces, size = _Pieces(shape, axis), shape[axis]
    if mode == "constant":
        data = [] if size == 0 else [0]
        parts = [*pieces.fill(before), *data, *pieces.fill(after)]
    elif size is not None:
        parts = pieces.cut_all(_spans(AxisMap(size, before, after, mode)))
    elif max(before, after) > MAX_OPERANDS:
        raise NoRewriteError(_TOO_WIDE)
    elif mode == "wrap" and max(before, after) > 1:
        parts = _wrap_any_length(pieces, before, after)
    else:
        parts = _from_the_ends(pieces, before, after, mode)
    if len(parts) > 1:
        pieces.join(parts, None if size is None else before + size + after)
    return list(pieces.steps)


def gather(shape: Shape, axis: int, before: int, after: int, mode: str) -> list[Step] | None:
    """Return the steps that extend `axis` with Gathers, or `None` if that is not possible."""
    pieces, size = _Pieces(shape, axis), shape[axis]
    if mode == "constant" or (mode == "wrap" and size is None) or before + after > _MOST_INDICES:
        return None
    # On a dynamic axis, index only as many elements as the borders read.
    length = max(before, after) + 1 if size is None else size
    indices = AxisMap(length, before, after, mode)
    if size is not None and before + size + after <= _SHORT_AXIS:
        pieces.pick(_indices(indices, 0, before + size + after))
        return list(pieces.steps)
    parts = [pieces.pick(_indices(indices, 0, before)), 0] if before else [0]
    if after and size is None:
        length = {"edge": 1, "symmetric": after}.get(mode, after + 1)
        end, indices = pieces.cut(-length, None, length), AxisMap(length, 0, after, mode)
        parts.append(pieces.pick(_indices(indices, length, after), end))
    elif after:
        parts.append(pieces.pick(_indices(indices, before + length, after)))
    pieces.join(parts, None if size is None else before + size + after)
    return list(pieces.steps)


def _indices(axis_map: AxisMap, start: int, count: int) -> tuple[int, ...]:
    runs = (range(low, high) for low, high in _spans(axis_map))
    return tuple(islice(chain.from_iterable(runs), start, start + count))


class _Pieces:
    """Parts of one axis. A part that is needed twice is made once."""

    def __init__(self, shape: Shape, axis: int) -> None:
        self.shape, self.axis = shape, axis
        self.steps: dict[Step, int] = {}

    def cut(self, start: int, stop: int | None, length: int | None, source: int = 0) -> int:
        if source == start == 0 and stop == self.shape[self.axis]:
            return 0
        return self._add(Slice(source, ((self.axis, start, stop),), self._sized(length)))

    def cut_all(self, spans: Iterable[tuple[int, int]]) -> list[int]:
        spans = list(islice(spans, MAX_OPERANDS + 1))
        if len(spans) > MAX_OPERANDS:
            raise NoRewriteError(_TOO_WIDE)
        return [self.cut(start, stop, stop - start) for start, stop in spans]

    def pick(self, indices: tuple[int, ...], source: int = 0) -> int:
        return self._add(Gather(source, self.axis, indices, self._sized(len(indices))))

    def fill(self, length: int) -> list[int]:
        shape = self._sized(length)
        if math.prod(size or 1 for size in shape) > MAX_FILL_ELEMENTS:
            raise NoRewriteError(f"the rewrite would store over {MAX_FILL_ELEMENTS} fill elements")
        return [self._add(Fill(0, self.axis, shape))] if length else []

    def join(self, parts: Sequence[int], length: int | None) -> int:
        if len(parts) > MAX_OPERANDS:
            raise NoRewriteError(_TOO_WIDE)
        return self._add(Concat(tuple(parts), self.axis, self._sized(length)))

    def _sized(self, length: int | None) -> Shape:
        return resized(self.shape, self.axis, length)

    def _add(self, step: Step) -> int:
        return self.steps.setdefault(step, len(self.steps) + 1)


def _spans(axis_map: AxisMap) -> Iterator[tuple[int, int]]:
    for length, start, step in axis_map.runs():
        assert start is not None
        if step == 1:
            yield start, start + length
        elif step == 0:
            yield from repeat((start, start + 1), length)
        else:
            yield from ((index, index + 1) for index in range(start, start - length, -1))


def _from_the_ends(pieces: _Pieces, before: int, after: int, mode: str) -> list[int]:
    """Return the parts of a padded axis of unknown length, as slices counted from its two ends.

    The slices are worked out for a long stand-in axis. Those in its second half get negative
    indices. They are right for any length at which a reflection is no wider than the axis, which
    runtimes require anyway.
    """
    size = 4 * max(before, after) + 4
    parts = []
    for start, stop in _spans(AxisMap(size, before, after, mode)):
        if stop - start == size:
            parts.append(0)
        elif start < size // 2:
            parts.append(pieces.cut(start, stop, stop - start))
        else:
            parts.append(pieces.cut(start - size, stop - size or None, stop - start))
    return parts


def _wrap_any_length(pieces: _Pieces, before: int, after: int) -> list[int]:
    """Return the parts of a wrapped axis of unknown length, which may be shorter than the widths.

    The first and last `widest` elements are concatenated repeatedly into `ring`, and the borders
    are cut from that. On a long axis, `ring` starts and ends like the axis. On a short one, each
    slice is the whole axis, so `ring` is the axis repeated often enough.
    """
    widest = max(before, after)
    head = [pieces.cut(0, widest, None)] if after else []
    tail = [pieces.cut(-widest, None, None)] if before else []
    ends = head + tail
    ring = pieces.join(ends * math.ceil(widest / len(ends)), None)
    front = [pieces.cut(-before, None, before, ring)] if before else []
    back = [pieces.cut(0, after, after, ring)] if after else []
    return [*front, 0, *back]
