"""`pad_batch` for items that are themselves ragged, such as documents of sentences."""

import re
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np

from tensorpad.backends import backend_for
from tensorpad.backends.stacking import Results, results
from tensorpad.core.batch_plan import BatchRequest, about_item
from tensorpad.core.errors import PadError
from tensorpad.core.memory import MOST_AXES


def pad_nested(
    pad_items: Callable[..., Results], items: list[Any], request: BatchRequest
) -> Results:
    """Pad the rows of all items as one batch, then group those rows by item and pad again.

    The shape of a ragged item is its greatest length at each depth.
    """
    shapes, rows = [], []
    for index, item in enumerate(items):
        try:
            shapes.append(_bounds(item))
            rows.append(_rows(item))
        except PadError as error:
            raise about_item(index, error) from None
    rank = max(map(len, shapes))
    shapes = [[*shape, *[0] * (rank - len(shape))] for shape in shapes]
    plan, offsets = request.plan(rank), [0, *accumulate(map(len, rows))]
    widths = plan.widths(shapes, plan.target(shapes))
    if callable(request.mode):
        raise PadError("a function as mode needs items that are rectangular")

    inner = request._replace(
        out=None,
        is_collated=False,
        mode=plan.modes[1:],
        align=plan.aligns[1:],
        keep=plan.keeps[1:],
        shape=plan.lengths[1:],
        multiple=plan.multiples[1:],
        mask_axes=[axis - 1 for axis in plan.mask_axes if axis],
        return_mask=True,
        return_lengths=False,
        return_widths=False,
    )
    try:
        values, marks = pad_items([row for own in rows for row in own], inner)
    except PadError as error:
        raise type(error)(re.sub(r"\bitem (\d+)", _renamer(offsets), str(error))) from None
    if not any(hasattr(item, "shape") for item in items) and not backend_for(values).carries:
        # Lists give a NumPy array, if NumPy can hold the values.
        with suppress(TypeError, RuntimeError):
            values, marks = np.asarray(values), np.asarray(marks)

    first: dict[str, Any] = {"align": plan.aligns[0], "keep": plan.keeps[0], "crop": plan.crop}
    first |= {"shape": {0: plan.lengths[0]}, "multiple": {0: plan.multiples[0]}}
    outer = BatchRequest(request.fill, None, request.out, request.is_collated, plan.modes, **first)
    (batch,) = pad_items(values, outer, offsets)
    mask = None
    if plan.has_mask:
        (mask,) = pad_items(marks, BatchRequest(**first), offsets)
        mask = mask if 0 in plan.mask_axes else backend_for(mask).xp.any(mask, axis=1)
    return results(backend_for(batch), plan, batch, mask, widths)


def _bounds(item: Any, depth: int = 0) -> list[int]:
    """Return the greatest length at each depth."""
    if not isinstance(item, (list, tuple, range)):
        return list(getattr(item, "shape", ()))
    if depth >= MOST_AXES:
        raise PadError("its lists are nested more deeply than the 64 axes that an array can have")
    bounds: list[int] = []
    for entry in item:
        if not isinstance(entry, (int, float)):
            own = _bounds(entry, depth + 1)
            bounds = [*map(max, bounds, own), *bounds[len(own) :], *own[len(bounds) :]]
    return [len(item), *bounds]


def _rows(item: Any) -> list[Any]:
    if item is None or isinstance(item, (list, tuple, range)):
        return list(item or ())
    if not getattr(item, "ndim", 0):
        raise PadError("it is a single value, but other items are nested lists")
    return backend_for(item).items_of(item)


def _renamer(offsets: list[int]) -> Callable[[re.Match[str]], str]:
    """Return a function that turns a row number in a message into "item 2[0]" or the like."""

    def rename(match: re.Match[str]) -> str:
        item = bisect_right(offsets, int(match[1])) - 1
        return f"item {item}[{int(match[1]) - offsets[item]}]"

    return rename
