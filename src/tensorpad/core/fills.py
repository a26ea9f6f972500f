"""Fill values, independent of any array library."""

import math
import reprlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorpad.core import foreign
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.sizes import differ


class Fill(NamedTuple):
    """The values of constant borders: one for all, or two for each axis (before and after).

    `None` stands for zero. The parser leaves other values as the user gave them. The back end then
    converts them once, to scalars and arrays that the padded array's dtype holds exactly.
    """

    values: tuple[Any, ...]

    @property
    def is_uniform(self) -> bool:
        return len(self.values) == 1

    def sides(self, axis: int) -> tuple[Any, ...]:
        """Return the values before and after the data on `axis`."""
        return self.values * 2 if len(self.values) == 1 else self.values[2 * axis : 2 * axis + 2]

    def map(self, function: Callable[[Any], Any]) -> "Fill":
        """Return the fill with `function` applied to each value but `None`."""
        return Fill(tuple([None if value is None else function(value) for value in self.values]))


ZERO = Fill((None,))


def leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    """Yield the innermost values of nested lists and tuples."""
    if isinstance(value, (tuple, list)):
        _check_depth(depth)
        for entry in value:
            yield from leaves(entry, depth + 1)
    else:
        yield value


def map_leaves(function: Callable[[Any], Any], value: Any, depth: int = 0) -> Any:
    """Return nested lists and tuples with `function` applied to their innermost values."""
    if not isinstance(value, (tuple, list)):
        return function(value)
    _check_depth(depth)
    entries = [map_leaves(function, entry, depth + 1) for entry in value]
    return entries if isinstance(value, list) else tuple(entries)


def _check_depth(depth: int) -> None:
    if depth > 64:
        raise PadError("the lists are nested more deeply than the 64 axes that an array can have")


def check_fill_shape(
    fill_shape: Sequence[int], shape: Sequence[int], padded_axes: Sequence[int]
) -> None:
    """Raise unless the fill broadcasts against the input and has length 1 on the padded axes."""
    lead = len(shape) - len(fill_shape)
    if lead < 0:
        raise PadError(f"fill has rank {len(fill_shape)}, but the array has rank {len(shape)}")
    for axis, length in enumerate(fill_shape, lead):
        if not differ(length, 1):
            continue
        if axis in padded_axes:
            raise PadError(f"fill has length {length} on axis {axis}, which is padded; it needs 1")
        if differ(length, shape[axis]):
            raise PadError(f"fill has length {length} on axis {axis}; the array has {shape[axis]}")


def freeze_fill(fill: Any) -> Any:
    """Return `fill` as a scalar or as nested tuples of scalars."""
    if isinstance(fill, (tuple, list)):
        return tuple(freeze_fill(entry) for entry in fill)
    if type(fill) in (int, float) or not hasattr(fill, "ndim"):
        return fill
    try:
        values = np.array(foreign.reader_for(fill).to_numpy(fill))
    except TypeError as error:
        raise PadTypeError(
            f"a PadSpec holds plain values, and cannot hold the fill {reprlib.repr(fill)}: "
            f"{error}; give it to tp.pad instead"
        ) from None
    return freeze_fill(list(values)) if values.ndim else values[()]


def fill_key(fill: Any) -> Hashable:
    """Return a key that is equal for equal fills. NaN equals NaN, and -0.0 is not 0.0."""
    if isinstance(fill, tuple):
        return tuple(fill_key(entry) for entry in fill)
    if not isinstance(fill, int) and hasattr(fill, "dtype"):
        if fill.dtype.kind in "mM" or fill.dtype.names:
            return fill.dtype, fill.tobytes()
        fill = fill.item()
    if isinstance(fill, complex):
        imaginary = fill_key(fill.imag)
        return fill_key(fill.real) if imaginary == 0 else (complex, fill_key(fill.real), imaginary)
    if isinstance(fill, float) and (math.isnan(fill) or str(fill) == "-0.0"):
        return float, str(fill)
    key: Hashable = fill
    return key
