"""The forms that a fill takes, apart from any array library."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from tensorpad.core.errors import PadError


@dataclass(frozen=True)
class SideValues:
    """NumPy's `constant_values` when they differ: a (before, after) pair per array axis."""

    pairs: tuple[tuple[Any, Any], ...]


def check_fill_shape(
    fill_shape: Sequence[int], shape: Sequence[int], padded_axes: Sequence[int]
) -> None:
    """A fill broadcasts against the input, and has length 1 on the padded axes."""
    lead = len(shape) - len(fill_shape)
    if lead < 0:
        raise PadError(f"fill has rank {len(fill_shape)}, but the array has rank {len(shape)}")
    for axis, length in enumerate(fill_shape, lead):
        if length == 1:
            continue
        if axis in padded_axes:
            raise PadError(f"fill has length {length} on axis {axis}, which is padded; it needs 1")
        if length != shape[axis]:
            raise PadError(f"fill has length {length} on axis {axis}; the array has {shape[axis]}")


def freeze_fill(fill: Any) -> Any:
    """Return `fill` as a scalar or as nested tuples of scalars."""
    if isinstance(fill, (tuple, list)):
        return tuple(freeze_fill(entry) for entry in fill)
    if type(fill) in (int, float) or not hasattr(fill, "ndim"):
        return fill

    import numpy as np

    values = np.array(fill)
    return freeze_fill(list(values)) if values.ndim else values[()]


def fill_key(fill: Any) -> Hashable:
    """Return a key that is equal for equal fills. NaN equals NaN, and -0.0 is not 0.0."""
    if isinstance(fill, tuple):
        return tuple(fill_key(entry) for entry in fill)
    if hasattr(fill, "dtype"):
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
