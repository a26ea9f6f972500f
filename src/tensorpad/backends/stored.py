"""Arrays on disk, such as h5py's and Zarr's. Only the parts that the result needs are read."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.backends.numpy import BACKEND as NUMPY
from tensorpad.backends.numpy.plain import NumpyBackend
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.ranges import groups, narrowed, unbatched
from tensorpad.core.request import Request
from tensorpad.core.windows import Windows, starts_on_host

_GROUP_BYTES = 2**26  # the maximum size of a group of windows, which is cut into a temporary array


class StoredBackend(NumpyBackend):
    """Pads any object that has `shape`, `dtype` and slicing. The results are NumPy arrays."""

    def as_array(self, array: Any) -> Any:
        # The elements of an HDF5 dataset may be arrays, whose axes its shape leaves out.
        is_plain = array.shape and isinstance(array.dtype, np.dtype) and not array.dtype.shape
        return array if is_plain else self.in_memory(array)

    def in_memory(self, array: Any) -> Any:
        return NUMPY.as_array(array)

    def to_numpy(self, value: Any) -> Any:
        return self.in_memory(value)

    def dims(self, array: Any) -> Any:
        return len(array.shape)

    def pad(self, array: Any, request: Request, out: Any = None) -> Any:
        geometry, ranges, widths = request.geometry, {}, []
        # A computed border needs the whole array: the shape affects the order of NumPy's sums.
        computes = any(geometry.modes[axis] not in COPY_MODES for axis in geometry.extended_axes)
        if request.function is not None or not array.shape:
            return NUMPY.pad(self.in_memory(array), request, out)
        for axis, part in enumerate(geometry.axis_maps(array.shape)):
            if computes:
                ranges[axis] = [slice(part.offset, part.offset + max(part.size, 0))]
            elif axis in geometry.padded_axes:
                # A computed mode can only crop here, and every mode crops alike, so use "edge".
                mode = part.mode if part.mode in COPY_MODES else "edge"
                ranges[axis], part = narrowed(part._replace(mode=mode))
            widths.append((part.before, part.after) if part.size >= 0 else (0, 0))
        rest = request._replace(geometry=Geometry(tuple(widths), geometry.modes, geometry.interior))
        return NUMPY.pad(read(array, ranges), rest, out)

    def windows(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        starts = starts_on_host(starts, len(plan.axes))
        shape = plan.output_shape(array.shape, starts.shape)
        stand_in = np.broadcast_to(np.empty((), array.dtype), array.shape)
        if out is not None:
            NUMPY.check_out(out, stand_in, shape, Request(plan.geometry, fill))
        fill = NUMPY.checked_fill(fill, stand_in, plan.geometry)
        if 0 in shape or 0 in array.shape:
            return NUMPY.cut(stand_in, starts, plan, fill, out)
        result = NUMPY.allocate(stand_in, shape) if out is None else out
        counts, window = starts.shape[:-1], shape[starts.ndim - 1 :]
        fill = fill.map(np.array)  # a copy, since it may be a view of `out`
        value, chunk = (
            fill.values[0],
            list(getattr(array, "chunks", None) or [1] * len(array.shape)),
        )
        if by_item := plan.batch_rank and np.ndim(value) == len(chunk) and len(value) > 1:
            chunk[0] = 1
        most = max(_GROUP_BYTES // max(math.prod(window) * array.dtype.itemsize, 1), 1)
        plan, rows = unbatched(plan, starts.copy())
        for members, ranges, own in groups(plan, rows, array.shape, chunk, most):
            own_fill = Fill((value[ranges[0][0]],)) if by_item else fill
            cut = NUMPY.cut(read(array, ranges), own, plan, own_fill).reshape(-1, *window)
            result[np.unravel_index(members, counts) if counts else None] = cut
        return result


def read(array: Any, ranges: Mapping[int, list[slice]]) -> NDArray[Any]:
    """Read the ranges of each axis, and join them. An axis not in `ranges` is read whole."""
    parts = [ranges.get(axis, [slice(0, size)]) for axis, size in enumerate(array.shape)]
    edges = [[0, *itertools.accumulate(part.stop - part.start for part in own)] for own in parts]
    shape = [own[-1] for own in edges]
    if all(len(own) == 1 for own in parts) and 0 not in shape:
        return np.asarray(array[tuple(own[0] for own in parts)])
    block = np.empty(shape, array.dtype)
    places = [list(itertools.starmap(slice, itertools.pairwise(own))) for own in edges]
    for source, target in zip(itertools.product(*parts), itertools.product(*places), strict=True):
        if block.size:
            block[target] = array[source]
    return block


BACKEND = StoredBackend()
