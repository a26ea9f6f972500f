"""`tp.pad_batch`."""

from collections.abc import Iterable, Mapping
from typing import Any

from tensorpad.backends import NUMPY, backend_for
from tensorpad.backends.base import Backend
from tensorpad.backends.deferring import Deferred, unconverted
from tensorpad.core.batch_plan import about_item
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.ops.signatures import Align, Axes, Lengths, Mode

_OPTIONS = ("mode", "align", "shape", "multiple", "crop", "return_mask", "mask_axes")


@unconverted
def pad_batch(
    arrays: Iterable[Any],
    mode: Mode = "constant",
    *,
    fill: Any = None,
    align: Align = "start",
    shape: Lengths | None = None,
    multiple: Lengths = 1,
    crop: bool = False,
    return_mask: bool = False,
    mask_axes: Axes = None,
) -> Any:
    """Pad arrays of one rank to one shape, and stack them along a new first axis.

    All axes in the arguments are those of an item: they leave out the batch axis.

    Args:
        arrays: Arrays of one library and device, or lists, which give a NumPy array. Mixed
            dtypes are promoted by that library's rules.
        mode: As in `pad`.
        fill: As in `pad`, for one item.
        align: As in `pad_to`. "end" puts the padding on the left.
        shape: Fixed lengths, as in `pad_to`. `None` stands for the longest item's.
        multiple: Round up the lengths that `shape` leaves open: one number for all axes, one per
            axis, or an `{axis: multiple}` dict.
        crop: Cut items that are longer than `shape`.
        return_mask: Return `(batch, mask)`. The mask is boolean, and true on the items' data.
        mask_axes: The axes that the mask keeps after the batch axis. All by default.

    Raises:
        PadError: If the batch is empty, its ranks or devices differ, or an item is too long.
    """
    options = (mode, align, shape, multiple, crop, return_mask, mask_axes)
    try:
        items = arrays = arrays if type(arrays) is list else _listed(arrays)
        if not items:
            raise PadError("the batch is empty, so it has no shape or dtype")
        result = backend_for(items[0]).try_batch(items, fill, options)
        if result is not None:
            return result
        backend, items = _of_one_library(items)
        return backend.pad_batch(items, fill, options)
    except Deferred as deferred:
        keywords = dict(zip(_OPTIONS, options, strict=True))
        return deferred.record(pad_batch, arrays, fill=fill, **keywords)


def _listed(arrays: Any) -> list[Any]:
    if isinstance(arrays, (str, bytes, Mapping)) or not isinstance(arrays, Iterable):
        raise PadTypeError(f"arrays must be a sequence of arrays, not {type(arrays).__name__}")
    return backend_for(arrays).items_of(arrays)


def _of_one_library(items: list[Any]) -> tuple[Backend, list[Any]]:
    """Return the back end of the batch, and the items as its arrays or as plain Python."""
    backend, first, found = None, 0, []
    for index, item in enumerate(items):
        own = backend_for(item)
        if own is not NUMPY or hasattr(item, "dtype") or hasattr(item, "__array_function__"):
            try:
                item = own.as_array(item)
            except PadError as error:
                raise about_item(index, error) from None
            if backend is None or (backend is NUMPY and own.owns(found[first])):
                backend, first = own, index
            elif own is not backend and not (own is NUMPY and backend.owns(item)):
                raise PadTypeError(
                    f"item {index} is a {_kind(item)}, but item {first} is a {_kind(items[first])}"
                )
        found.append(item)
    return backend or NUMPY, found


def _kind(array: Any) -> str:
    return f"{type(array).__module__.partition('.')[0]} {type(array).__name__}"
