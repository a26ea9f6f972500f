"""`tp.fill_border`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorpad._native import pad_into, try_fill_border
from tensorpad.backends import backend_for
from tensorpad.backends.generic_fill import fill_like
from tensorpad.backends.memo import remembered
from tensorpad.backends.namespace import is_tensor
from tensorpad.backends.numpy import kernel_fills, kernel_maps
from tensorpad.core.arguments import parse_arguments
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import check_fill_shape
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.placement import interior_slices
from tensorpad.core.spec import PadSpec
from tensorpad.ops.pad import pad
from tensorpad.ops.sizing import Mode


def fill_border(
    array: Any,
    pad_width: Any,
    mode: Mode = "constant",
    *,
    axes: int | Sequence[int] | None = None,
    fill: Any = None,
) -> Any:
    """Rewrite the border of `array` from its interior, in place, and return `array`.

    Afterwards it equals `pad(unpad(array, pad_width), pad_width, mode)`. The modes that only move
    data write nothing but the border. The arguments are those of `pad`.

    Raises:
        PadError: If `array` cannot be written in place, as those of JAX and Dask cannot, or the
            widths do not fit in it. Nothing is written then.
    """
    if type(array) is np.ndarray and try_fill_border(array, pad_width, mode, axes, fill) is array:
        return array
    _check_writable(array)
    if isinstance(pad_width, PadSpec):
        _check_spec(pad_width, array.ndim, mode, axes, fill)
        return fill_border(array, pad_width.widths, pad_width.modes, fill=pad_width.fill)
    index, spec = _border(array.ndim, tuple(array.shape), pad_width, mode, axes)
    interior = array[index]
    if spec is not None and is_tensor(array):
        import tensorpad.backends.torch.in_place as in_place

        if in_place.suits_kernel(array, fill):
            return in_place.fill_border(array, interior, spec, fill)
    if spec is None:
        array[...] = pad(_copy(interior), pad_width, mode, axes=axes, fill=fill)
    elif type(array) in (np.ndarray, np.memmap) and not array.dtype.hasobject:
        _write_by_kernel(array, interior, spec, fill)
    else:
        _write_by_assignment(array, index, spec, fill)
    return array


@remembered
def _border(
    rank: int, shape: tuple[int, ...], pad_width: Any, mode: Any, axes: Any
) -> tuple[tuple[Any, ...], PadSpec | None]:
    """Return the index of the interior, and the pad if every mode only moves data."""
    _, widths, modes, gaps = parse_arguments(
        rank, pad_width, "empty" if callable(mode) else mode, axes
    )
    slices = interior_slices(shape, widths, gaps)
    if callable(mode) or not set(modes).issubset(COPY_MODES):
        return (*slices, ...), None
    spec = PadSpec(widths, modes)
    spec.axis_maps([cut.stop - cut.start for cut in slices])  # raises before the first write
    return (*slices, ...), spec


def _write_by_kernel(array: Any, interior: Any, spec: PadSpec, fill: Any) -> None:
    fills = kernel_fills(interior, spec, fill, keep_empty=True)
    pad_into(interior, array, kernel_maps(spec, interior.shape), fills)


def _write_by_assignment(array: Any, index: tuple[Any, ...], spec: PadSpec, fill: Any) -> None:
    needed = {spec.modes[axis] for axis in spec.padded_axes}
    if "empty" not in needed and not hasattr(fill, "hardmask"):
        if fill is not None and spec.uses_fill:
            fill = _copy(fill_like(fill, array))  # it may be a view of the border
            check_fill_shape(fill.shape, array[index].shape, spec.padded_axes)
        _write_slabs(array, list(index), spec, fill)
    elif needed != {"empty"}:  # `out=` knows masked fills, and which corners empty mode leaves
        pad(_copy(array[index]), spec.widths, spec.modes, fill=fill, out=array)


def _write_slabs(array: Any, region: list[Any], spec: PadSpec, fill: Any) -> None:
    """Write each side of each axis in turn. Later axes span earlier borders, and own corners."""
    for axis in spec.padded_axes:
        source, (before, after) = array[tuple(region)], spec.widths[axis]
        size, length = source.shape[axis], array.shape[axis]
        for width, side, window in (
            (before, slice(0, before), (before, -size)),
            (after, slice(length - after, length), (-size, after)),
        ):
            if width:
                region[axis] = side
                array[tuple(region)] = pad(source, window, spec.modes[axis], axes=axis, fill=fill)
        region[axis] = slice(None)


def _copy(array: Any) -> Any:
    return pad(array, 0)


def _check_spec(spec: PadSpec, rank: int, mode: Any, axes: Any, fill: Any) -> None:
    if not isinstance(mode, str) or mode != "constant" or axes is not None or fill is not None:
        raise PadError("a PadSpec holds the whole pad; give no mode, axes or fill with it")
    if spec.rank != rank:
        raise PadError(f"the pad is for rank {spec.rank}, but the array has rank {rank}")
    if any(spec.interior):
        raise PadError("fill_border writes a border, and takes no interior padding")


def _check_writable(array: Any) -> None:
    strides: Sequence[int] = ()
    if isinstance(array, np.ndarray):
        if not array.flags.writeable:
            raise PadError("the array is read-only")
        if getattr(array, "hardmask", False):
            raise PadError("a hard mask keeps masked elements unwritten; call soften_mask() first")
        strides = array.strides
    elif is_tensor(array):
        import tensorpad.backends.torch.in_place as in_place

        in_place.check_writable(array)
        strides = array.stride()
    elif not _is_mutable(array):
        raise PadTypeError(
            f"fill_border writes in place, which this {type(array).__name__} does not allow; "
            "use tp.pad(tp.unpad(...), ...)"
        )
    if 0 in strides and 0 not in array.shape:
        for axis, stride in enumerate(strides):
            if not stride and array.shape[axis] > 1:
                raise PadError(f"the elements along axis {axis} share memory; copy the array first")


def _is_mutable(array: Any) -> bool:
    from array_api_compat import is_dask_array, is_jax_array

    if is_jax_array(array) or is_dask_array(array) or not hasattr(array, "__setitem__"):
        return False
    return backend_for(array).as_array(array) is array
