"""`tp.fill_border`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorpad.backends import backend_for
from tensorpad.backends.generic_fill import fill_like
from tensorpad.core.arguments import Widths, parse_arguments
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import check_fill_shape
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.placement import interior_slices
from tensorpad.core.spec import PadSpec
from tensorpad.ops.pad import pad


def fill_border(
    array: Any,
    pad_width: Any,
    mode: str | Sequence[str] = "constant",
    *,
    axes: int | Sequence[int] | None = None,
    fill: Any = None,
) -> Any:
    """Rewrite the border of `array` from its interior, in place, and return `array`.

    Afterwards it equals `pad(unpad(array, pad_width), pad_width, mode)`. The modes that only move
    data touch nothing but the border. The arguments are those of `pad`.

    Raises:
        PadError: If `array` cannot be written in place, as those of JAX and Dask cannot, or the
            widths do not fit in it. Nothing is written then.
    """
    _check_writable(array)
    if isinstance(pad_width, PadSpec):
        widths, modes = _from_spec(pad_width, array.ndim, mode, axes, fill)
        fill = pad_width.fill
    else:
        _, widths, modes, _ = parse_arguments(array.ndim, pad_width, mode, axes)
    inner = interior_slices(array.shape, widths, [0] * array.ndim)
    interior = array[(*inner, ...)]
    padded_axes = [axis for axis, pair in enumerate(widths) if pair != (0, 0)]
    needed = {modes[axis] for axis in padded_axes}
    if "empty" in needed:
        return pad(_copy(interior), widths, modes, fill=fill, out=array)
    if not needed.issubset(COPY_MODES):
        array[...] = pad(_copy(interior), widths, modes, fill=fill)
        return array

    spec = PadSpec(widths, [name if name in COPY_MODES else "constant" for name in modes])
    spec.axis_maps(interior.shape)
    if fill is not None and spec.uses_fill:
        fill = _copy(fill_like(fill, array))  # it may be a view of the border
        check_fill_shape(fill.shape, interior.shape, padded_axes)
    _write_slabs(array, inner, spec, fill)
    return array


def _from_spec(
    spec: PadSpec, rank: int, mode: Any, axes: Any, fill: Any
) -> tuple[Widths, tuple[str, ...]]:
    if not isinstance(mode, str) or mode != "constant" or axes is not None or fill is not None:
        raise PadError("a PadSpec holds the whole pad; give no mode, axes or fill with it")
    if spec.rank != rank:
        raise PadError(f"the pad is for rank {spec.rank}, but the array has rank {rank}")
    if any(spec.interior):
        raise PadError("fill_border writes a border, and takes no interior padding")
    return spec.widths, spec.modes


def _check_writable(array: Any) -> None:
    from array_api_compat import is_dask_array, is_jax_array, is_torch_array

    if isinstance(array, np.ndarray):
        if not array.flags.writeable:
            raise PadError("the array is read-only")
        strides = array.strides
    elif is_torch_array(array):
        from tensorpad.backends.torch.in_place import check_writable

        check_writable(backend_for(array).as_array(array))
        strides = array.stride()
    elif is_jax_array(array) or is_dask_array(array) or not _is_assignable(array):
        raise PadTypeError(
            f"fill_border writes in place, which a {type(array).__name__} does not allow; "
            "use tp.pad(tp.unpad(...), ...)"
        )
    else:
        return
    if 0 not in array.shape and any(
        size > 1 and not stride for size, stride in zip(array.shape, strides, strict=True)
    ):
        raise PadError("the array is broadcast, so its elements share memory; copy it first")


def _is_assignable(array: Any) -> bool:
    return hasattr(array, "__setitem__") and backend_for(array).as_array(array) is array


def _copy(array: Any) -> Any:
    return pad(array, 0)


def _write_slabs(array: Any, inner: list[slice], spec: PadSpec, fill: Any) -> None:
    """Write each side of each axis in turn. Later axes span earlier borders, and own corners."""
    region = list(inner)
    for axis in spec.padded_axes:
        source, (before, after) = array[(*region, ...)], spec.widths[axis]
        size, length = source.shape[axis], array.shape[axis]
        for side, window in (
            (slice(0, before), (before, -size)),
            (slice(length - after, length), (-size, after)),
        ):
            if side.start < side.stop:
                region[axis] = side
                array[(*region, ...)] = pad(source, window, spec.modes[axis], axes=axis, fill=fill)
        region[axis] = slice(None)
