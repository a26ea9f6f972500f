"""The default implementations of `pad_batch`, `unpad_batch` and `pack`."""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.backends import joined
from tensorpad.backends.operators import Operators
from tensorpad.backends.stacking import Results, data_mask, harmonised, of_one_library, results
from tensorpad.core.arguments import Widths
from tensorpad.core.batch_plan import BatchPlan, BatchRequest, about_item
from tensorpad.core.errors import PadError
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.request import Request, parse_request
from tensorpad.core.sizes import is_at_least


class Batching(Operators):
    """The part of `Backend` behind `pad_batch`, `unpad_batch` and `pack`."""

    has_slow_calls = False  # whether each operator call is costly: a GPU launch or a compilation

    # `Backend` provides these.
    pad: Callable[..., Any]
    unpad: Callable[..., Any]
    check_out: Callable[..., None]
    overlap: Callable[..., bool]
    with_lengths: Callable[..., Any]

    def items_of(self, arrays: Any) -> list[Any]:
        """Return the items along the first axis of one of our arrays."""
        entries = self.entries(arrays)
        if not isinstance(entries, list):
            raise PadError("arrays must be a sequence of arrays, not one of rank 0")
        return entries

    def try_batch(self, items: list[Any], request: BatchRequest, offsets: Any = None) -> Any:
        """Return the `Results` if the native kernel can pad the items, or else `None`.

        With `offsets`, `items` has one array, which the offsets cut into the items.
        """
        return None

    def gathers(self, items: list[Any]) -> bool:
        """Whether to pad these items with one gather, and not with a call for each.

        They must have the same dtype, rank and device, and lengths that are not symbols.
        """
        if not self.has_slow_calls or not all(map(self.owns, items)):
            return False
        first = items[0].dtype, len(items[0].shape), self.place(items[0])
        return all(
            (item.dtype, len(item.shape), self.place(item)) == first
            and all(type(size) is int for size in item.shape)
            for item in items
        )

    def pad_batch(self, items: list[Any], request: BatchRequest) -> Results:
        """Pad our arrays, or lists, to one shape and stack them."""
        found = self._try_gather(joined.try_join, items, request) if self.gathers(items) else None
        if found is None:
            arrays = harmonised(self, items, request)
            if (found := self.try_batch(arrays, request)) is not None:
                return tuple(found)
            if self.gathers(arrays):
                found = self._try_gather(joined.try_join, arrays, request)
            found = found or self._pad_each(arrays, request)
        return self.written(found, items, request)

    def _try_gather(self, route: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return route(self, *arguments)
        except PadError:
            return None  # the item-by-item route will raise again, and name the item

    def _pad_each(self, items: list[Any], request: BatchRequest) -> Results:
        plan = request.plan(self.dims(items[0]))
        padded, widths = self.pad_items(items, plan, request)
        batch = self.with_lengths(self.stack(padded), (None, *plan.lengths))
        mask = data_mask(self, batch, widths, plan.mask_axes) if plan.has_mask else None
        return results(self, plan, batch, mask, widths)

    def pad_items(
        self, items: list[Any], plan: BatchPlan, request: BatchRequest
    ) -> tuple[list[Any], list[Widths]]:
        """Return each item padded as `plan` says, and its widths."""
        shapes = [self.shape(item) for item in items]
        widths = plan.widths(shapes, plan.target(shapes))
        one = parse_request(len(plan.modes), 0, request.mode, None, request.fill, 0, False, {})
        padded = []
        for index, item in enumerate(items):
            try:
                padded.append(self.pad(item, one.with_widths(widths[index])))
            except PadError as error:
                raise about_item(index, error) from None
        return padded, widths

    def stack(self, items: list[Any]) -> Any:
        return self.xp.stack(items)

    def written(self, found: Results, items: list[Any], request: BatchRequest) -> Results:
        """Return `found` with its batch copied to `request.out`, if there is one."""
        batch, out = found[0], request.out
        if out is None:
            return found
        self.check_batch_out(out, batch, self.shape(batch), request)
        for index, item in enumerate(items):
            if self.owns(item) and self.overlap(out, item):
                raise PadError(f"out overlaps item {index}")
        out[...] = batch
        return out, *found[1:]

    def check_batch_out(self, out: Any, like: Any, shape: Any, request: BatchRequest) -> None:
        self.check_out(out, like, shape, Request(Geometry((), ()), Fill((request.fill,))))

    def unpack(self, values: Any, offsets: NDArray[np.int64], request: BatchRequest) -> Results:
        """Carry out `pad_batch` with offsets that have been checked."""
        if not self.carries:
            with suppress(PadError):  # the item-by-item route will raise again, and name the item
                values = self.converted(values, request.dtype)
        found = self.try_batch([values], request, offsets)
        if found is not None:
            return tuple(found)
        if self.gathers([values]):
            found = self._try_gather(joined.try_unpack, values, offsets, request)
        if found is not None:
            return self.written(found, [values], request)
        backend, items = of_one_library(self.split(values, offsets.tolist()))
        return tuple(backend.pad_batch(items, request))

    def split(self, values: Any, offsets: list[int]) -> list[Any]:
        whole = (slice(None),) * (len(self.shape(values)) - 1)
        return [self.unpad(values, (slice(*edges), *whole)) for edges in pairwise(offsets)]

    def unpad_batch(self, batch: Any, widths: NDArray[np.int64]) -> list[Any]:
        """Return a view of each item. The widths lie within the batch, and none is negative."""
        stops = np.array(self.shape(batch)[1:], np.int64) - widths[:, :, 1]
        bounds = zip(self.items_of(batch), widths[:, :, 0].tolist(), stops.tolist(), strict=True)
        return [self.unpad(item, tuple(map(slice, *edges))) for item, *edges in bounds]

    def pack(self, batch: Any, mask: Any) -> tuple[Any, Any]:
        """Return the rows that `mask` selects, and their offsets. The mask's shape is checked."""
        marks = self.on_host(mask, "mask")
        if marks is None:
            return self.pack_unread(batch, mask)
        offsets = np.concatenate([[0], np.count_nonzero(marks, axis=1).cumsum()])
        return self.rows_at(batch, marks.astype(bool)), self.sizes(narrow(offsets), batch)

    def pack_unread(self, batch: Any, mask: Any) -> tuple[Any, Any]:
        """Like `pack`, without reading the mask on the host. It may be traced, or on a GPU."""
        xp, marks = self.xp, self.xp.astype(mask, self.xp.bool)
        ends = xp.cumsum(xp.sum(xp.astype(marks, xp.int32), axis=1), 0)
        offsets = xp.concat([xp.sum(ends[:0], axis=0, keepdims=True), ends], axis=0)
        is_long = is_at_least(math.prod(self.shape(mask)), 2**31)
        return batch[marks], offsets if is_long else xp.astype(offsets, xp.int32)

    def rows_at(self, batch: Any, marks: NDArray[Any]) -> Any:
        items, length, *tail = self.shape(batch)
        index = self.constant(np.flatnonzero(marks), self.positions(0, batch))
        return self.take(self.xp.reshape(batch, (items * length, *tail)), index, 0)


def narrow(offsets: NDArray[Any]) -> NDArray[Any]:
    """Return offsets in 32 bits, as attention kernels take them, unless they need more."""
    return offsets.astype(np.int32 if offsets[-1] < 2**31 else np.int64)
