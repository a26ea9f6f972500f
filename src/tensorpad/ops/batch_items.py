"""The items of a batch, brought to one library, device, rank and dtype."""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from tensorpad.backends import backend_for, is_numpy_like
from tensorpad.backends.namespace import device_of, is_tensor, known_shape, namespace
from tensorpad.core.arguments import is_sequence
from tensorpad.core.batches import about_item
from tensorpad.core.errors import PadError, PadTypeError


def listed(arrays: Any) -> list[Any]:
    if type(arrays) is list and arrays:
        return arrays
    if is_tensor(arrays) and arrays.ndim:
        arrays = arrays.unbind()  # a nested tensor cannot be iterated
    if isinstance(arrays, (str, bytes, Mapping)) or not isinstance(arrays, Iterable):
        raise PadTypeError(f"arrays must be a sequence of arrays, not {type(arrays).__name__}")
    if getattr(arrays, "ndim", None) == 0:
        raise PadError("arrays must be a sequence of arrays, not one of rank 0")
    items = list(arrays)
    if not items:
        raise PadError("the batch is empty, so it has no shape or dtype")
    return items


def harmonised(items: list[Any], shape: Any) -> list[Any]:
    """Return `items` as arrays that can be stacked once padded, or say which item cannot.

    Lists take the library and device of the arrays beside them. An empty list has no dtype or
    rank of its own, so it takes those too, or failing that, int64 and the rank of `shape`.
    """
    model = next((item for item in items if hasattr(item, "dtype")), None)
    arrays = {}
    for index, item in enumerate(items):
        if not isinstance(item, (list, tuple)) or item:
            try:
                arrays[index] = _as_array(item, model)
            except PadError as error:
                raise about_item(index, error) from None
    if not arrays:
        return [np.zeros([0] * (len(shape) if is_sequence(shape) else 1), np.int64)] * len(items)

    first_index, first = next(iter(arrays.items()))
    xp, dtype, placed = namespace(first), first.dtype, None
    for index, array in arrays.items():
        if type(array) is not type(first) and namespace(array) is not xp:
            raise PadTypeError(
                f"item {index} is a {_kind(array)}, but item {first_index} is a {_kind(first)}"
            )
        if array.ndim != first.ndim:
            raise PadError(
                f"item {index} has rank {array.ndim}, but item {first_index} has rank {first.ndim}"
            )
        if (place := _place(array)) is not None:
            placed = placed or (index, place)
            if place != placed[1]:
                raise PadError(
                    f"item {index} is on {place}, but item {placed[0]} is on {placed[1]}"
                )
        if array.dtype != dtype:
            dtype = _promoted(xp, dtype, array.dtype, index)
    if model is None and dtype == np.float64 and _are_hashes(items, arrays.values()):
        arrays, dtype = {index: np.array(items[index], np.uint64) for index in arrays}, np.uint64
    if len(arrays) < len(items):
        if not first.ndim:
            index = next(index for index in range(len(items)) if index not in arrays)
            raise PadError(f"item {index} has rank 1, but item {first_index} has rank 0")
        first = first[(slice(0, 0),) * first.ndim]
    found = [arrays.get(index, first) for index in range(len(items))]
    return [array if array.dtype == dtype else xp.astype(array, dtype) for array in found]


def _as_array(item: Any, model: Any) -> Any:
    if isinstance(item, Mapping):
        raise PadTypeError(f"it is a {type(item).__name__}; tp.Collator pads structured samples")
    if item is None or isinstance(item, (Iterator, Set)):
        raise PadTypeError(f"expected an array or a sequence, not a {type(item).__name__}")
    if hasattr(item, "dtype"):
        array = backend_for(item).as_array(item)
        known_shape(array)
        return array
    try:
        if model is None or is_numpy_like(model):
            return np.asarray(item)
        xp, device = namespace(model), device_of(model)
        array = xp.asarray(item, device=device)
        if xp.isdtype(array.dtype, "real floating") and model.dtype == xp.float64:
            return xp.asarray(item, dtype=model.dtype, device=device)  # not by way of float32
        return array
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise PadError(f"it is not a rectangular array: {error}") from None


def _are_hashes(items: list[Any], arrays: Iterable[Any]) -> bool:
    """Whether lists hold only integers that need uint64, which NumPy would round to floats."""
    if not any((array >= 2.0**63).any() for array in arrays):
        return False
    values = (value for item in items for value in np.array(item, object).flat)
    return all(type(value) is int and value >= 0 for value in values)


def _kind(array: Any) -> str:
    return f"{type(array).__module__.partition('.')[0]} {type(array).__name__}"


def _place(array: Any) -> Any:
    """Return the device that `array` is tied to. JAX moves arrays that were never placed."""
    device = getattr(array, "device", None)
    if device is not None and hasattr(array, "sharding"):
        return array.devices() if array.committed else None
    return device


def _promoted(xp: Any, dtype: Any, other: Any, index: int) -> Any:
    try:
        return xp.result_type(dtype, other)
    except (TypeError, ValueError, RuntimeError):
        raise PadTypeError(
            f"item {index} has dtype {other}, which has no common dtype with the {dtype} before it"
        ) from None
