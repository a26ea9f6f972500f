"""Windows as one gather by computed indices, in a library's standard operators."""

from functools import partial
from typing import Any

import numpy as np

from tensorpad.backends.operators import Operators
from tensorpad.backends.slicing import index_at
from tensorpad.core.dtypes import INTEGERS, always_fits, dtype_name
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import leaves
from tensorpad.core.memory import check_size
from tensorpad.core.sizes import is_fixed, is_zero
from tensorpad.core.windows import Windows, near_starts, starts_on_host


def checked_starts(library: Operators, starts: Any, array: Any, count: int) -> Any:
    """Return the checked starts: in NumPy if `at_hand` reads them, else as the library's array."""
    if library.has_symbols and isinstance(starts, (tuple, list)):
        others = {type(leaf): leaf for leaf in leaves(starts)}.values()
        if any(library.owns(leaf) or not is_fixed(leaf) for leaf in others):
            like = library.positions(0, array)
            for leaf in filter(library.owns, leaves(starts)):
                _check_integers(library, leaf)
                like = like if _fits(library, leaf, like) else leaf
            starts = _stacked(library, starts, like)
    if not library.owns(starts):
        return starts_on_host(starts, count)
    _check_integers(library, starts)
    values = library.at_hand(starts)
    return library.to_device(starts, array) if values is None else starts_on_host(values, count)


def _check_integers(library: Operators, starts: Any) -> None:
    if library.kind(starts) != "integer":
        raise PadTypeError(f"starts must hold integers, not {starts.dtype}")


def _fits(library: Operators, starts: Any, like: Any) -> bool:
    return always_fits(dtype_name(library.dtype(starts)), dtype_name(library.dtype(like)))


def _stacked(library: Operators, starts: Any, like: Any) -> Any:
    """Return lists that hold arrays or traced sizes as one array of the dtype of `like`."""
    if isinstance(starts, (tuple, list)):
        entries = [_stacked(library, entry, like) for entry in starts]
        if len({tuple(filter(is_fixed, library.shape(entry))) for entry in entries}) != 1:
            raise PadError(
                "starts must be a plain array of integers, but its rows differ in length"
            )
        return library.xp.stack(entries)
    if library.owns(starts):
        if not _fits(library, starts, like):
            raise PadTypeError(f"starts mixes {starts.dtype} and {like.dtype}; cast them to one")
        return library.to_device(library.xp.astype(starts, like.dtype), like)
    if is_fixed(starts):
        starts = _as_indices(library, starts_on_host(starts, 0), like)
    return library.constant(starts, like)


def starts_beside(library: Operators, starts: Any, array: Any, plan: Windows) -> Any:
    """Return checked starts as the library's array, on the device of `array`.

    Far starts are first replaced by equivalent near ones, since indices may have only 32 bits.
    """
    if not isinstance(starts, np.ndarray):
        return starts
    starts, shape = starts.copy(), library.shape(array)
    for column in range(len(plan.axes)):
        axis_map = plan.axis_map(column, shape)
        if is_fixed(axis_map.size) and is_fixed(axis_map.length):
            starts[..., column] = near_starts(np, starts[..., column], axis_map)
    return _as_indices(library, starts, library.positions(0, array))


def _as_indices(library: Operators, starts: Any, like: Any) -> Any:
    name = dtype_name(library.dtype(like))
    if starts.min(initial=0) < INTEGERS[name][0] or starts.max(initial=0) > INTEGERS[name][1]:
        raise PadError(f"starts must fit {name}, which {library.name} uses for indices here")
    return library.constant(starts, like)


def gather_windows(library: Operators, array: Any, starts: Any, plan: Windows, fill: Any) -> Any:
    """Return a new array. `starts` is the library's, and `fill` has been checked."""
    xp, sizes = library.xp, library.shape(array)
    counts = (*sizes[: plan.batch_rank], *library.shape(starts)[plan.batch_rank : -1])
    # This reshape changes nothing, but makes a traced graph fail on starts of the wrong shape.
    starts = xp.reshape(starts, (*counts, len(plan.axes)))
    shape = plan.output_shape(sizes, (*counts, len(plan.axes)))
    check_size([length for length in shape if is_fixed(length)], 8)  # 8 bytes for an index
    added = len(counts) - plan.batch_rank  # how many more axes the result has than the array
    fill = library.constant(fill, array)
    if len(fill.shape):
        full = (*[1] * (len(sizes) - len(fill.shape)), *library.shape(fill))
        fill = xp.reshape(fill, (*full[: plan.batch_rank], *[1] * added, *full[plan.batch_rank :]))
    if library.is_empty(array) or any(is_zero(length) for length in shape):
        return library.copy(xp.broadcast_to(fill, shape))

    indices, outside = [], None
    for axis in range(len(sizes)):
        place = axis if axis < plan.batch_rank else axis + added
        index = library.positions(shape[place], array)
        index = xp.reshape(index, (*[1] * place, shape[place], *[1] * (len(shape) - place - 1)))
        if axis in plan.axes:
            axis_map = plan.axis_map(plan.axes.index(axis), sizes)
            firsts = starts[..., plan.axes.index(axis)]
            firsts = xp.reshape(firsts, (*counts, *[1] * (len(shape) - len(counts))))
            position = index + _near(library, firsts, axis_map, index)
            index = index_at(library, axis_map, position)
            if axis_map.mode == "constant":
                outside = index != position if outside is None else outside | (index != position)
        indices.append(index)
    result = library.gather(array, indices)
    return result if outside is None else xp.where(outside, fill, result)


def _near(library: Operators, starts: Any, axis_map: Any, like: Any) -> Any:
    """Return equivalent starts close to the axis, in the dtype of `like`, without overflow."""
    if _fits(library, starts, like):
        starts = library.xp.astype(starts, like.dtype)
    near = near_starts(library.xp, starts, axis_map, partial(library.constant, like=starts))
    return library.xp.astype(near, like.dtype)
