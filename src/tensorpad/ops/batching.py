"""`tp.pad_batch`, and its two inverses: `tp.unpad_batch` and `tp.pack`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tensorpad.backends import active_compiler, backend_for, joined
from tensorpad.backends.deferring import Deferred, deferrable, unconverted
from tensorpad.backends.stacking import RaggedItem, Results, of_one_library
from tensorpad.core.batch_plan import BatchRequest
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.sizes import differ
from tensorpad.ops.nested import pad_nested
from tensorpad.ops.signatures import Align, Axes, Lengths, Mode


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
    dtype: Any = None,
    keep: Align | None = None,
    offsets: Any = None,
    out: Any = None,
    return_lengths: bool = False,
    return_widths: bool = False,
) -> Any:
    """Pad arrays of one rank to one shape, and stack them along a new first axis.

    The arguments describe the axes of one item, without the batch axis. With any `return_` option
    the result is a tuple: the batch, then the mask, the lengths and the widths, if asked for.

    Args:
        arrays: Arrays of one library and device, or lists, which give a NumPy array and may be
            ragged to any depth. `None` is an empty item. Mixed dtypes are promoted by the
            library's rules, and empty items do not affect the dtype or the rank.
        mode: As in `pad`. "empty" gives zeros, also with `out`.
        fill: As in `pad`, for one item.
        align: As in `pad_to`. "end" puts the padding on the left.
        shape: Fixed lengths, as in `pad_to`. `None` means the length of the longest item.
        multiple: Round up the lengths that `shape` does not fix: one number for all axes, one per
            axis, or an `{axis: multiple}` dict.
        crop: Cut items that are longer than `shape`.
        return_mask: Also return a boolean mask, which is true on the items' data.
        mask_axes: The axes that the mask and the lengths describe. All by default.
        dtype: Convert the items to this dtype. Floats are rounded, and any other loss is an error.
        keep: The part of an item that survives a cut, as in `pad_to`.
        offsets: If given, `arrays` is one array, and item `i` is its rows from `offsets[i]` to
            `offsets[i + 1]`. `pack` returns data in this form.
        out: An array of the batch's shape and dtype to write into.
        return_lengths: Also return the items' lengths after any cut: of shape `(items,)` for one
            axis in `mask_axes`, and `(items, k)` for `k` axes.
        return_widths: Also return each item's widths, of shape `(items, rank, 2)`.

    Raises:
        PadError: If the batch is empty, its ranks or devices differ, or an item is too long.
    """
    request = BatchRequest(
        *(fill, dtype, out, False, mode, align, keep, shape, multiple, crop, mask_axes),
        *(return_mask, return_lengths, return_widths),
    )
    try:
        if dtype is not None:
            request = request._replace(dtype=backend_for(dtype).as_dtype(dtype))
        if offsets is None:
            arrays = arrays if type(arrays) is list else _listed(arrays)
        found = pad_items(arrays, request, offsets)
    except Deferred as deferred:
        keywords = request._asdict()
        del keywords["is_collated"]
        return deferred.record(pad_batch, arrays, offsets=offsets, **keywords)
    return found if len(found) > 1 else found[0]


def pad_items(items: Any, request: BatchRequest, offsets: Any = None) -> Results:
    """Carry out `pad_batch` on a list of items, or on values and their offsets."""
    if offsets is not None:
        return _unpack(items, offsets, request)
    if not items:
        raise PadError("the batch is empty, so it has no shape or dtype")
    found: Results | None = backend_for(items[0]).try_batch(items, request)
    if found is not None:
        return found
    backend, items = of_one_library(items)
    try:
        return tuple(backend.pad_batch(items, request))
    except RaggedItem:
        pass
    return pad_nested(pad_items, items, request)


def _listed(arrays: Any) -> list[Any]:
    # Some arrays have no `__iter__`.
    is_iterable = isinstance(arrays, Iterable) or hasattr(arrays, "ndim")
    if isinstance(arrays, (str, bytes, Mapping)) or not is_iterable:
        raise PadTypeError(f"arrays must be a sequence of arrays, not {type(arrays).__name__}")
    return backend_for(arrays).items_of(arrays)


def _unpack(values: Any, offsets: Any, request: BatchRequest) -> Results:
    backend = backend_for(values)
    is_traceable = request.shape is not None and request.mode == "constant"
    if active_compiler() and not (is_traceable and backend.owns(offsets)):
        return tuple(backend.uncompiled(_unpack)(values, offsets, request))
    values = backend.as_array(values)
    if not backend.shape(values):
        raise PadError("offsets needs values with at least one axis, but they have rank 0")
    edges = backend.on_host(offsets, "offsets")
    if edges is None:
        found = joined.unpack_traced(backend, values, offsets, request)
        return backend.written(found, [values], request)
    values, total = backend.fix_length(values, 0)
    return backend.unpack(values, joined.check_offsets(edges, total), request)


@deferrable
def unpad_batch(batch: Any, widths: Any) -> list[Any]:
    """Return each item of `batch` without its padding, as a view.

    `widths` has shape `(items, rank, 2)`, as from `pad_batch(..., return_widths=True)`. Negative
    widths count as zero: what was cut from an item is not restored.
    """
    backend = backend_for(batch)
    if active_compiler():  # the shapes of the views depend on data
        return list(backend.uncompiled(unpad_batch)(batch, widths))
    batch = backend.as_array(batch)
    table = backend.on_host(widths, "widths")
    if table is None:
        raise PadError("widths is traced, but it sets the shapes of the views; use pack instead")
    shape = []
    for axis in range(len(backend.shape(batch))):
        batch, length = backend.fix_length(batch, axis)
        shape.append(length)
    if not shape:
        raise PadError("the batch has rank 0, and so no items")
    if table.shape != (wanted := (shape[0], len(shape) - 1, 2)):
        raise PadError(
            f"a batch of shape {tuple(shape)} needs widths of shape {wanted}, not {table.shape}"
        )
    if table.size and table.dtype.kind not in "iu":
        raise PadTypeError(f"widths must hold integers, not {table.dtype}")
    excess = np.maximum(table, 0).sum(axis=2, dtype=float) > shape[1:]
    if excess.any():
        item, axis = np.argwhere(excess)[0].tolist()
        raise PadError(
            f"item {item}: the widths {tuple(table[item, axis].tolist())} are more than "
            f"the length {shape[axis + 1]} of axis {axis}"
        )
    return backend.unpad_batch(batch, np.maximum(table, 0).astype(np.int64, order="C"))


@deferrable
def pack(batch: Any, mask: Any) -> tuple[Any, Any]:
    """Remove the padding from a batch of sequences, and join them end to end.

    `pad_batch(values, offsets=offsets)` is the reverse.

    Args:
        batch: An array of shape `(items, length, ...)`.
        mask: Booleans or integers of shape `(items, length)`: non-zero on data, zero on padding.

    Returns:
        The values, of shape `(total, ...)`, and `items + 1` offsets that start at 0. The offsets
        are int32 and on the batch's device, like the `cu_seqlens` of variable-length attention.
    """
    backend = backend_for(batch)
    batch = backend.as_array(batch)
    reader = backend_for(mask)
    mask = reader.as_array(mask)
    shape, marks = backend.shape(batch), reader.shape(mask)
    if len(shape) < 2:
        raise PadError(f"the batch needs the shape (items, length, ...), but has shape {shape}")
    if len(marks) != 2 or differ(marks[0], shape[0]) or differ(marks[1], shape[1]):
        raise PadError(f"mask has shape {marks}, but the batch needs one of shape {shape[:2]}")
    if reader.kind(mask) not in ("bool", "integer") and not reader.is_empty(mask):
        # A float mask may be an additive attention mask, in which zero marks the data.
        raise PadTypeError(f"mask must hold booleans or integers, not {mask.dtype}")
    return backend.pack(batch, mask)
