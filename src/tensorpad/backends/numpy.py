"""NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.backends.numpy_fill import exact_fill
from tensorpad.core.fills import SideValues, check_fill_shape
from tensorpad.core.spec import PadSpec


def as_array(array: Any) -> NDArray[Any]:
    return np.asarray(array)


def pad(array: NDArray[Any], spec: PadSpec, fill: Any, out: Any) -> NDArray[Any]:
    maps = spec.axis_maps(array.shape)
    if out is None:
        out = np.empty_like(array, shape=[m.length for m in maps])
    if isinstance(fill, SideValues):
        sides = [[exact_fill(v, array.dtype) for v in pair] for pair in fill.pairs]
    else:
        value = exact_fill(fill if spec.uses_fill else None, array.dtype)
        check_fill_shape(value.shape, array.shape, spec.padded_axes)
        sides = [[value, value]] * array.ndim
    for axis, m in enumerate(maps):
        result = np.zeros((*array.shape[:axis], m.length, *array.shape[axis + 1 :]), array.dtype)
        at, lead = 0, (slice(None),) * axis
        for run in m.runs():
            where = (*lead, slice(at, at + run.length))
            if run.start is not None:
                result[where] = array.take(run.start + run.step * np.arange(run.length), axis)
            elif m.mode == "constant":
                result[where] = sides[axis][at >= m.before]
            at += run.length
        array = result
    out[...] = array
    return out
