"""`tp.pad_batch`."""

from collections.abc import Iterable, Mapping
from typing import Any

from tensorpad.backends import backend_for
from tensorpad.backends.deferring import Deferred, unconverted
from tensorpad.backends.stacking import of_one_library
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
        backend, items = of_one_library(items)
        return backend.pad_batch(items, fill, options)
    except Deferred as deferred:
        keywords = dict(zip(_OPTIONS, options, strict=True))
        return deferred.record(pad_batch, arrays, fill=fill, **keywords)


def _listed(arrays: Any) -> list[Any]:
    if isinstance(arrays, (str, bytes, Mapping)) or not isinstance(arrays, Iterable):
        raise PadTypeError(f"arrays must be a sequence of arrays, not {type(arrays).__name__}")
    return backend_for(arrays).items_of(arrays)
