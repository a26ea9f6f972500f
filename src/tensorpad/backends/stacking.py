"""Gives a batch's items one device, rank and dtype, and makes its mask, lengths and widths."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from tensorpad.backends.operators import Operators
from tensorpad.core import foreign
from tensorpad.core.arguments import Widths, is_sequence
from tensorpad.core.batch_plan import BatchPlan, BatchRequest, about_item
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.sizes import is_zero

Results = tuple[Any, ...]  # the batch, and whichever of its mask, lengths and widths are asked for


class RaggedItem(PadError):
    """An item's own rows differ in length, so they need padding first."""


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


def harmonised(library: Operators, items: list[Any], request: BatchRequest) -> list[Any]:
    """Return `items` as arrays that can be stacked once padded, or raise and name the bad item.

    An item is one of the library's arrays, or plain Python data. Lists go to the device of the
    arrays in the batch. Empty items get the dtype and the rank of the others.
    """
    arrays = _as_arrays(library, items, request.dtype)
    if not arrays:
        per_axis = request.shape, request.multiple, request.align, request.keep, request.mode
        rank = next((len(option) for option in per_axis if is_sequence(option)), 1)
        return [library.converted(np.zeros([0] * rank, np.int64), request.dtype)] * len(items)

    full = {at: array for at, array in arrays.items() if not library.is_empty(array)} or arrays
    first_index, first = next(iter(full.items()))
    rank, dtype, placed = len(first.shape), first.dtype, None
    if full is arrays and library.is_empty(first):
        first = max(full.values(), key=lambda array: len(array.shape))
        rank = len(first.shape)
    for index, array in full.items():
        if len(array.shape) != rank and not library.is_empty(array):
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
    are_lists = not any(map(library.owns, items)) and request.dtype is None
    if are_lists and dtype == np.float64 and _are_hashes([items[at] for at in full], full.values()):
        arrays |= {index: np.array(items[index], np.uint64) for index in full}
        dtype = np.dtype(np.uint64)

    found = []
    for index, item in enumerate(items):
        array = arrays.get(index)
        if array is None or index not in full or len(array.shape) != rank:
            if not rank:
                what = "is None" if item is None else "has rank 1"
                raise PadError(f"item {index} {what}, but item {first_index} has rank 0")
            array = _emptied(library, array, first)
        found.append(array if array.dtype == dtype else library.xp.astype(array, dtype))
    return found


def _as_arrays(library: Operators, items: list[Any], dtype: str | None) -> dict[int, Any]:
    """Return `{index: array}` for all items except `None` and empty lists."""
    arrays, model = {}, None
    try:
        for index, item in enumerate(items):
            if library.owns(item):
                arrays[index] = library.converted(item, dtype)
                model = arrays[index] if model is None else model
        if dtype is not None and model is not None and library.has_doubles(model):
            # Lists are read at the precision of `model`. Use float64, so that they are rounded only
            # once, by the conversion to `dtype`.
            model = library.constant(None, model, library.named_dtype("float64"))
        for index, item in enumerate(items):
            is_nothing = item is None or (isinstance(item, (list, tuple)) and not item)
            if index not in arrays and not is_nothing:
                arrays[index] = library.converted(_from_python(library, item, model), dtype)
    except PadError as error:
        raise about_item(index, error) from None
    return {index: arrays[index] for index in range(len(items)) if index in arrays}


def _emptied(library: Operators, array: Any, model: Any) -> Any:
    """Return an empty item with the dtype, device and rank of `model`.

    It keeps the lengths of `array`, unless `array` has more axes than `model`.
    """
    rank, shape = len(model.shape), () if array is None else library.shape(array)
    if len(shape) == rank and library.place(array) == library.place(model):
        return array  # keep the original, which may require a gradient
    nothing = model[(slice(0, 0),) * rank]
    if len(shape) > rank or all(map(is_zero, shape)):
        return nothing
    return library.xp.reshape(nothing, (*shape, *[0] * (rank - len(shape))))


def _from_python(library: Operators, item: Any, model: Any) -> Any:
    if isinstance(item, Mapping):
        raise PadTypeError(f"it is a {type(item).__name__}; tp.Collator pads structured samples")
    if isinstance(item, (Iterator, Set)):
        raise PadTypeError(f"expected an array or a sequence, not a {type(item).__name__}")
    try:
        return library.from_list(item, model)
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        has_rows = isinstance(item, (list, tuple)) and any(
            is_sequence(entry) or getattr(entry, "ndim", 0) for entry in item
        )
        raise (RaggedItem if has_rows else PadError)(f"it is not an array: {error}") from None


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
    """Return the mask that is true on the items' data, along `axes`. `widths` is per item."""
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
    return Operators.sizes(library, sizes, like)[:, None]


def results(library: Operators, plan: BatchPlan, batch: Any, mask: Any, widths: Any) -> Results:
    """Return the batch and what `plan` asks for. `widths` is an array, or lists of sizes."""
    found: Results = (batch, mask) if plan.has_mask else (batch,)
    if not (plan.has_lengths or plan.has_widths):
        return found
    if isinstance(widths, list):
        flat = [width for pairs in widths for pair in pairs for width in pair]
        shape, widths = (len(widths), len(plan.modes), 2), library.sizes(flat, batch)
        widths = _xp(widths).reshape(widths, shape)
    elif isinstance(widths, np.ndarray):
        widths = library.sizes(np.ascontiguousarray(widths), batch)
    if plan.has_lengths:
        xp, target = _xp(widths), library.shape(batch)[1:]
        borders = xp.maximum(widths, 0 * widths)
        lengths = [target[a] - borders[:, a, 0] - borders[:, a, 1] for a in plan.mask_axes]
        if len(lengths) != 1:
            lengths = [xp.stack(lengths, axis=1) if lengths else xp.sum(widths[:, :0, :], axis=2)]
        found += (lengths[0],)
    return (*found, widths) if plan.has_widths else found


def _xp(array: Any) -> Any:
    library: Any = foreign.reader_for(array)
    return library.xp
