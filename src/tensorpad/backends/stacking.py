"""The items of a batch, brought to one device, rank and dtype, and the batch's mask."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from tensorpad.backends.operators import Operators
from tensorpad.core import foreign
from tensorpad.core.arguments import Widths
from tensorpad.core.batch_plan import about_item
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.sizes import is_fixed


def of_one_library(items: list[Any]) -> tuple[Any, list[Any]]:
    """Return the back end of the batch, and the items as its arrays or as plain values."""
    plain: Any = foreign.reader_for(None)
    backend, first, found = None, 0, []
    for index, item in enumerate(items):
        own: Any = foreign.reader_for(item)
        if own is not plain or hasattr(item, "dtype") or hasattr(item, "__array_function__"):
            try:
                item = own.in_memory(item)
            except PadError as error:
                raise about_item(index, error) from None
            own = foreign.reader_for(item)
            if backend is None or (backend is plain and own.mixes_with_numpy):
                backend, first = own, index
            elif own is not backend and not (own is plain and backend.mixes_with_numpy):
                raise PadTypeError(
                    f"item {index} is a {_kind(item)}, but item {first} is a {_kind(items[first])}"
                )
        found.append(item)
    return backend or plain, found


def _kind(array: Any) -> str:
    return f"{type(array).__module__.partition('.')[0]} {type(array).__name__}"


def harmonised(library: Operators, items: list[Any], empty_rank: int) -> list[Any]:
    """Return `items` as arrays that can be stacked once padded, or say which item cannot.

    An item is one of the library's arrays, or plain Python. Lists take the device of the arrays
    beside them. An empty list has no dtype or rank of its own, so it takes those too, or failing
    that, int64 and `empty_rank`.
    """
    model = next((item for item in items if library.owns(item)), None)
    arrays: dict[int, Any] = {}
    for index, item in enumerate(items):
        if not isinstance(item, (list, tuple)) or item:
            try:
                arrays[index] = item if library.owns(item) else _from_python(library, item, model)
            except PadError as error:
                raise about_item(index, error) from None
    if not arrays:
        return [np.zeros([0] * empty_rank, np.int64)] * len(items)

    first_index, first = next(iter(arrays.items()))
    rank, dtype, placed = len(first.shape), first.dtype, None
    for index, array in arrays.items():
        if len(array.shape) != rank:
            raise PadError(
                f"item {index} has rank {len(array.shape)}, but item {first_index} has rank {rank}"
            )
        if (place := library.place(array)) is not None:
            placed = placed or (index, place)
            if place != placed[1]:
                raise PadError(
                    f"item {index} is on {place}, but item {placed[0]} is on {placed[1]}"
                )
        if array.dtype != dtype:
            dtype = _promoted(library, dtype, array.dtype, index)
    if model is None and dtype == np.float64 and _are_hashes(items, arrays.values()):
        arrays, dtype = {index: np.array(items[index], np.uint64) for index in arrays}, np.uint64
    if len(arrays) < len(items):
        if not rank:
            index = next(index for index in range(len(items)) if index not in arrays)
            raise PadError(f"item {index} has rank 1, but item {first_index} has rank 0")
        first = first[(slice(0, 0),) * rank]
    found = [arrays.get(index, first) for index in range(len(items))]
    return [array if array.dtype == dtype else library.xp.astype(array, dtype) for array in found]


def _from_python(library: Operators, item: Any, model: Any) -> Any:
    if isinstance(item, Mapping):
        raise PadTypeError(f"it is a {type(item).__name__}; tp.Collator pads structured samples")
    if item is None or isinstance(item, (Iterator, Set)):
        raise PadTypeError(f"expected an array or a sequence, not a {type(item).__name__}")
    try:
        return library.from_list(item, model)
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise PadError(f"it is not a rectangular array: {error}") from None


def _are_hashes(items: list[Any], arrays: Iterable[Any]) -> bool:
    """Whether lists hold only integers that need uint64, which NumPy would round to floats."""
    if not any((array >= 2.0**63).any() for array in arrays):
        return False
    values = (value for item in items for value in np.array(item, object).flat)
    return all(type(value) is int and value >= 0 for value in values)


def _promoted(library: Operators, dtype: Any, other: Any, index: int) -> Any:
    try:
        return library.xp.result_type(dtype, other)
    except (TypeError, ValueError, RuntimeError):
        raise PadTypeError(
            f"item {index} has dtype {other}, which has no common dtype with the {dtype} before it"
        ) from None


def data_mask(library: Operators, batch: Any, widths: Sequence[Widths], axes: Sequence[int]) -> Any:
    """Return where `batch` holds data, along `axes` of the items that were padded by `widths`."""
    xp, count = library.xp, len(widths)
    mask = library.constant([True] * count, batch, xp.bool)
    mask = xp.reshape(mask, (count, *[1] * len(axes)))
    for place, axis in enumerate(axes, 1):
        length = library.shape(batch)[axis + 1]
        positions = library.positions(length, batch)
        starts = _column(library, [pairs[axis][0] for pairs in widths], positions)
        stops = _column(library, [length - pairs[axis][1] for pairs in widths], positions)
        shape = (count, *[1] * (place - 1), length, *[1] * (len(axes) - place))
        mask = mask & xp.reshape((positions >= starts) & (positions < stops), shape)
    return mask


def _column(library: Operators, sizes: list[int], like: Any) -> Any:
    if all(is_fixed(size) for size in sizes):
        return library.constant(sizes, like)[:, None]
    return library.xp.stack([library.constant(size, like) for size in sizes])[:, None]
