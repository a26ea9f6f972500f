"""NumPy arrays, on the native kernel."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad import _native
from tensorpad.backends.namespace import check_size
from tensorpad.backends.numpy_fill import exact_fill
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import SideValues, check_fill_shape
from tensorpad.core.runs import AxisMap
from tensorpad.core.spec import PadSpec

_MAX_EXTENT = 2**61  # the kernel's limit on a width or a length


def as_array(array: Any) -> NDArray[Any]:
    try:
        converted = np.asarray(array)
    except ValueError as error:
        raise PadError(f"the input is not an array; pad_batch takes ragged data: {error}") from None
    # NumPy wraps a dict, a generator or a sparse matrix as one element, which no width pads.
    wrapped = not converted.ndim and converted.dtype == object and converted[()] is array
    if wrapped and not isinstance(array, Number):
        raise PadTypeError(f"expected an array or a sequence, not a {type(array).__name__}")
    return converted


def pad(array: NDArray[Any], spec: PadSpec, fill: Any, out: Any) -> NDArray[Any]:
    if hasattr(out, "hardmask"):  # its old mask would hide the result
        raise PadTypeError("out is a masked array, so the input must be one too")
    if array.dtype.hasobject:  # references and variable-length strings are not plain bytes
        from tensorpad.backends import generic

        check_size(spec.output_shape(array.shape), array.itemsize)
        result: NDArray[Any] = generic.pad(array, spec, fill, out)
        return result
    maps = kernel_maps(spec, array.shape)
    shape = tuple(axis_map.length for axis_map in maps)
    fills = kernel_fills(array, spec, fill, keep_empty=out is not None)
    if out is None:
        check_size(shape, max(array.itemsize, 1))
        out = _native.empty_like(array, shape)
    else:
        _check_out(out, array, shape)
    return _native.pad_into(array, out, maps, fills)


def kernel_maps(spec: PadSpec, shape: Sequence[int]) -> tuple[AxisMap, ...]:
    """Return the maps of `spec`, checked against the kernel's limits."""
    maps = spec.axis_maps(shape)
    for axis, (size, widths, gap) in enumerate(zip(shape, spec.widths, spec.interior, strict=True)):
        if max(size, *map(abs, widths)) > _MAX_EXTENT or gap >= _MAX_EXTENT // max(size, 1):
            raise PadError(
                f"pad_width {widths} with interior {gap} on axis {axis} of length {size} "
                "overflows; widths and lengths go up to 2**61"
            )
    # What crop_first cuts away entirely has a negative size, but then the output is empty too.
    return tuple(m if m.size >= 0 and m.length else AxisMap(0, 0, 0) for m in maps)


def kernel_fills(
    array: NDArray[Any], spec: PadSpec, fill: Any, keep_empty: bool
) -> tuple[NDArray[Any] | None, ...]:
    """Return each axis's two fills for the kernel. `None` leaves a border as it is."""
    constant_axes = [axis for axis in spec.extended_axes if spec.modes[axis] == "constant"]
    shape: tuple[int, ...] = ()
    if isinstance(fill, SideValues):
        sides = {a: [_scalar(value, array.dtype) for value in fill.pairs[a]] for a in constant_axes}
    else:
        value = exact_fill(fill if constant_axes else None, array.dtype)
        # A copy if there is an `out`, since the fill may be a view of it.
        value = np.array(value, order="C", copy=keep_empty or None)
        check_fill_shape(value.shape, array.shape, spec.padded_axes)
        shape, sides = value.shape, {axis: [value, value] for axis in constant_axes}
    empty = None if keep_empty or "empty" not in spec.modes else np.zeros(shape, array.dtype)
    return tuple(side for axis in range(spec.rank) for side in sides.get(axis, (empty, empty)))


def _scalar(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    value = np.array(exact_fill(fill, dtype))
    if value.ndim:
        raise PadError(f"constant_values must hold scalars, not one of shape {value.shape}")
    return value


def _check_out(out: Any, array: NDArray[Any], shape: tuple[int, ...]) -> None:
    if not isinstance(out, np.ndarray):
        raise PadTypeError(f"out must be a NumPy array, not a {type(out).__name__}")
    if out.shape != shape:
        raise PadError(f"out has shape {out.shape}, but the result has shape {shape}")
    if out.dtype != array.dtype:
        raise PadTypeError(f"out has dtype {out.dtype}, but the array has dtype {array.dtype}")
    if out.size and _overlaps_itself(out):
        raise PadError("out is a broadcast or windowed array, whose elements overlap each other")
    if not out.flags.writeable:
        raise PadError("out is read-only")
    if np.shares_memory(out, array):
        raise PadError("out overlaps the array; fill_border pads in place")


def _overlaps_itself(array: NDArray[Any]) -> bool:
    """Whether some axis steps by less than the axes inside it span, as no slice's does."""
    span = array.itemsize
    for step, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and step < span:
            return True
        span += step * (length - 1)
    return False
