"""The arguments of `tp.windows`, checked."""

import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad._native import starts_fit
from tensorpad.core import foreign
from tensorpad.core.arguments import (
    Dims,
    as_plain,
    as_size,
    is_sequence,
    parse_axes,
    per_axis,
    rank_of,
    spread,
)
from tensorpad.core.cache import cached
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.geometry import Geometry
from tensorpad.core.modes import WINDOW_MODES, check_mode
from tensorpad.core.runs import AxisMap
from tensorpad.core.sizes import differ, is_fixed, is_negative, is_zero

FARTHEST = 2**61


class Windows(NamedTuple):
    """What the windows of one call have in common.

    `axes`, `lengths` and `modes` have one entry per column of `starts`. The first `batch_rank` axes
    of the array and of `starts` are batch axes.
    """

    axes: tuple[int, ...]
    lengths: tuple[int, ...]
    modes: tuple[str, ...]
    batch_rank: int
    geometry: Geometry  # a dummy pad of each of `axes`, against which the fill is checked

    @staticmethod
    def of(
        rank: int, axes: Sequence[int], lengths: Sequence[int], modes: Sequence[str], batch: int = 0
    ) -> "Windows":
        widths = spread([(1, 1)] * len(axes), axes, rank, (0, 0))
        geometry = Geometry(widths, spread(modes, axes, rank, "constant"))
        return Windows(tuple(axes), tuple(lengths), tuple(modes), batch, geometry)

    def axis_map(self, column: int, shape: Sequence[int], start: int = 0) -> AxisMap:
        """Return the map of one window, on an array of `shape`."""
        size, length = shape[self.axes[column]], self.lengths[column]
        return AxisMap(size, -start, start + length - size, self.modes[column])

    def output_shape(self, shape: Sequence[int], starts: Sequence[int]) -> tuple[int, ...]:
        """Return the result's shape, or raise if the array's shape and that of `starts` clash."""
        return _output_shape(self.batch_rank, self.axes, self.lengths, self.modes, shape, starts)


@cached
def _output_shape(
    batch_rank: int,
    axes: tuple[int, ...],
    lengths: tuple[int, ...],
    modes: tuple[str, ...],
    shape: Sequence[int],
    starts: Sequence[int],
) -> tuple[int, ...]:
    count = len(axes)
    if not len(starts) or differ(starts[-1], count):
        hint = "; write starts[..., None]" if count == 1 else ""
        raise PadError(
            f"starts has shape {tuple(starts)}, but its last axis must have length {count}: "
            f"one entry for each of the axes {axes}{hint}"
        )
    if batch_rank and (len(starts) < 2 or differ(starts[0], shape[0])):
        raise PadError(
            f"the batch has {shape[0]} items, so starts must have shape "
            f"({shape[0]}, ..., {count}), not {tuple(starts)}"
        )
    window = list(shape)
    for axis, length, mode in zip(axes, lengths, modes, strict=True):
        if mode != "constant" and is_zero(shape[axis]) and not is_zero(length):
            raise PadError(
                f"axis {axis} is empty, so mode {mode!r} cannot extend it; only 'constant' can"
            )
        window[axis] = length
    return (*starts[:-1], *window[batch_rank:])


@cached
def parse_windows(dims: Dims, shape: Any, mode: Any, axes: Any, batched: Any) -> Windows:
    """Check the arguments of `tp.windows` for an array with `dims`."""
    if not isinstance(batched, (bool, np.bool_)):
        raise PadTypeError(f"batched must be True or False, not {reprlib.repr(batched)}")
    rank, shape = rank_of(dims), as_plain(shape)
    named = tuple(range(int(batched), rank)) if axes is None else parse_axes(axes, dims)
    if not named:
        raise PadError(
            f"windows need an axis to cut along, but there is none (the array has rank {rank})"
        )
    if batched and 0 in named:
        raise PadError("axes names axis 0, which is the batch; an item's first axis is axis 1")
    if axes is None and is_sequence(shape) and len(shape) < len(named):
        raise PadError(
            f"shape has {len(shape)} of the {len(named)} lengths needed for the axes {named}; "
            "give axes= to cut along fewer"
        )
    lengths = [as_size(length, "shape") for length in per_axis(shape, len(named), "shape")]
    for length in lengths:
        if is_negative(length) or (is_fixed(length) and length > FARTHEST):
            raise PadError(f"shape must hold lengths from 0 to 2**61, not {length}")
    modes = [check_mode(name, WINDOW_MODES) for name in per_axis(mode, len(named), "mode")]
    return Windows.of(rank, named, lengths, modes, int(batched))


def starts_on_host(starts: Any, count: int) -> NDArray[np.int64]:
    """Return `starts` as a checked int64 ndarray in C order. `count` is the number of axes."""
    if type(starts) is np.ndarray and starts_fit(starts):
        return starts
    try:
        is_plain = starts is None or is_sequence(starts)
        values = np.asarray(starts) if is_plain else foreign.reader_for(starts).to_numpy(starts)
    except PadError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise PadTypeError(f"starts must be a plain array of integers: {error}") from None
    if is_sequence(starts) and not values.size:  # an empty list has no dtype, and no columns
        return np.empty((*values.shape, count), np.int64)
    are_huge = values.dtype == object and all(type(value) is int for value in values.flat)
    if values.dtype.kind not in "iu" and not are_huge:
        raise PadTypeError(f"starts must hold integers, not {values.dtype}")
    for extreme in (values.min(), values.max()) if values.size else ():
        if abs(int(extreme)) > FARTHEST:
            raise PadError(f"starts must lie within 2**61 of zero, but one is {extreme}")
    return np.array(values, np.int64, order="C")


def near_starts(xp: Any, starts: Any, axis_map: AxisMap, number: Any = int) -> Any:
    """Return equivalent starts that are close to the array, so that index sums cannot overflow.

    `number` converts a size to a value that `xp` can combine with `starts`.
    """
    if axis_map.period is not None:
        return starts % xp.maximum(number(axis_map.period), number(1))
    starts = xp.minimum(starts, number(axis_map.size))
    return starts if "uint" in str(starts.dtype) else xp.maximum(starts, number(-axis_map.length))
