"""`tp.pad_batch`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorpad.backends.batch_mask import data_mask
from tensorpad.backends.batches import try_batch
from tensorpad.backends.namespace import namespace
from tensorpad.core.batches import BatchLayout, about_item, parse_layout
from tensorpad.core.errors import PadError
from tensorpad.ops.batch_items import harmonised, listed
from tensorpad.ops.pad import pad
from tensorpad.ops.sizing import Align, Lengths, Mode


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
    mask_axes: int | Sequence[int] | None = None,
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
    items = listed(arrays)
    result = try_batch(items, fill, options)
    if result is None:  # unusual items, which may yet suit the kernel, or a fault to name
        items = harmonised(items, shape)
        result = try_batch(items, fill, options)
    if result is None:
        layout = parse_layout(items[0].ndim, "empty" if callable(mode) else mode, *options[1:])
        result = _pad_one_by_one(items, layout, mode, fill)
    return result


def _pad_one_by_one(items: list[Any], layout: BatchLayout, mode: Mode, fill: Any) -> Any:
    shapes = [item.shape for item in items]
    target = layout.target(shapes)
    widths = layout.widths(shapes, target)
    padded = []
    for index, item in enumerate(items):
        try:
            padded.append(pad(item, widths[index], mode, fill=fill))
        except PadError as error:
            raise about_item(index, error) from None
    batch = _stack(padded)
    if layout.mask_axes is None:
        return batch
    return batch, data_mask(batch, widths, layout.mask_axes)


def _stack(items: list[Any]) -> Any:
    if not isinstance(items[0], np.ndarray):
        return namespace(items[0]).stack(items)
    # `numpy.stack` would drop masks, and change the byte order and the memory order.
    masked = [item for item in items if type(item) is not np.ndarray]
    like = masked[0] if masked else items[0]
    batch = np.empty_like(like, order="C", shape=(len(items), *like.shape))
    for index, item in enumerate(items):
        batch[index, ...] = item
    return batch
