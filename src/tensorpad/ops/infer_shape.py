"""`tp.infer_shape`: the shape of a pad's result, from an input shape that may be partly unknown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tensorpad.backends.deferring import deferrable
from tensorpad.core.arguments import (
    Arguments,
    as_int,
    as_plain,
    is_sequence,
    parse_arguments,
    parse_lengths,
)
from tensorpad.core.errors import PadError
from tensorpad.core.runs import AxisMap
from tensorpad.core.sizes import is_fixed, is_zero
from tensorpad.core.spec import PadSpec

_HIGHEST_RANK = 64
# Matches the lengths that `_in_words` writes, such as "H", "2*H+3" and "(H//2)-1".
_LINEAR = re.compile(r"(?:(\d{1,19})\*)?([^\W\d][\w.:]*|\([^()]*\))([+-]\d{1,19})?")


@deferrable
def infer_shape(
    shape: Iterable[Any] | None,
    pad_width: Any,
    mode: Any = "constant",
    *,
    axes: int | Sequence[int] | None = None,
    interior: int | Sequence[int] = 0,
    crop_first: bool = False,
) -> tuple[Any, ...] | None:
    """Return the shape that `tp.pad` gives an array of `shape`.

    A length may be an integer, `None` for unknown, a name ("H" gives "H+2") or a symbol that does
    arithmetic, such as SymPy's or a tracer's. With interior padding, a name or a symbol is assumed
    to be at least 1. If `shape` is `None`, the rank is unknown, and the result is `None` too.

    Raises:
        PadError: If `tp.pad` would refuse every array that fits `shape`.
    """
    sizes = parse_lengths(shape)
    if isinstance(pad_width, PadSpec):
        rank = pad_width.rank if sizes is None else len(sizes)
        pad_width, mode, _, interior, crop_first = pad_width.as_arguments(
            rank, mode, axes, None, interior, crop_first
        )
    mode = "empty" if callable(mode) else mode
    rank = _fitting_rank(pad_width, mode, axes, interior) if sizes is None else len(sizes)
    parsed = parse_arguments(rank, pad_width, mode, axes, interior)
    lengths = tuple(
        _length(parsed, axis, size, crop_first) for axis, size in enumerate(sizes or [None] * rank)
    )
    return None if sizes is None else lengths


def _fitting_rank(pad_width: Any, mode: Any, axes: Any, interior: Any) -> int:
    """Return a rank at which the arguments are valid, if there is any."""
    named = as_plain(tuple(pad_width) if isinstance(pad_width, Mapping) else axes)
    if named is not None:
        numbers = [as_int(axis, "axes") for axis in (named if is_sequence(named) else [named])]
        # Enough axes that no positive number names the same axis as a negative one.
        return min(max([0, *numbers]) + 1 - min([0, *numbers]), _HIGHEST_RANK)
    for value in (as_plain(mode), as_plain(interior)):
        if is_sequence(value):
            return len(value)
    rows = as_plain(pad_width)
    return len(rows) if is_sequence(rows) and all(is_sequence(as_plain(r)) for r in rows) else 1


def _length(parsed: Arguments, axis: int, size: Any, crop_first: bool) -> Any:
    (before, after), gap = parsed.widths[axis], parsed.interior[axis]
    mode = parsed.modes[axis]
    if type(size) is int:
        return AxisMap(size, before, after, mode, gap).checked(axis, crop_first).length
    factor, offset = gap + 1, before + after - gap
    if is_fixed(offset):
        AxisMap(0, max(before + after, 0), 0).checked(axis)  # raises if the widths overflow
    if size is None or (not gap and is_zero(offset)):
        return size
    if isinstance(size, str):
        return _in_words(size, factor, offset)
    length = (size * factor if gap else size) + offset
    if getattr(length, "is_negative", None) is True:
        raise PadError(f"pad_width {(before, after)} on axis {axis} gives the length {length}")
    return length


def _in_words(size: str, factor: int, offset: int) -> str:
    """Write `factor * size + offset`, so that "H+2" padded again is "H+4"."""
    if linear := _LINEAR.fullmatch(size):
        size = linear[2]
        factor, offset = factor * int(linear[1] or 1), factor * int(linear[3] or 0) + offset
    elif factor != 1:
        size = f"({size})"
    return (f"{factor}*" if factor != 1 else "") + size + (f"{offset:+}" if offset else "")
