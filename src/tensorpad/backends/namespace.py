"""Small steps that every array API library can take, and `torch.compile` can trace."""

from typing import Any

import numpy as np

from tensorpad.core.errors import PadError, PadTypeError


def namespace(array: Any) -> Any:
    """Return the array API namespace of `array`."""
    if isinstance(array, np.ndarray):
        return np

    from array_api_compat import array_namespace

    return array_namespace(array)


def device_of(array: Any) -> Any:
    """Return where to put values that will meet `array`, or `None` if its library decides."""
    # A JAX array's device may be a sharding, which fits no other shape.
    return None if hasattr(array, "sharding") else getattr(array, "device", None)


def along(axis: int, start: int | None, stop: int | None) -> tuple[Any, ...]:
    """Return the index of `start:stop` on `axis`."""
    return (*(slice(None),) * axis, slice(start, stop), ...)


def resized(shape: tuple[int, ...], axis: int, *lengths: int) -> tuple[int, ...]:
    """Return `shape` with `lengths` in place of `axis`."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def known_shape(array: Any) -> tuple[int, ...]:
    """Return the shape of `array`, which a lazy library may not know yet."""
    for axis, size in enumerate(array.shape):
        if size is None or isinstance(size, float):
            raise PadError(f"the length of axis {axis} is unknown; compute it before padding")
    return tuple(array.shape)


def check_out(out: Any, array: Any, shape: tuple[int, ...]) -> None:
    """Raise unless `out` can take a result of `shape` that is otherwise like `array`."""
    from array_api_compat import is_array_api_obj, is_dask_array, is_jax_array, is_writeable_array

    if is_jax_array(array) or is_dask_array(array):
        raise PadError("out= needs arrays that are written in place, unlike JAX's and Dask's")
    if not is_array_api_obj(out) or namespace(out) is not namespace(array):
        raise PadTypeError(f"out must be a {type(array).__name__}, not a {type(out).__name__}")
    if tuple(out.shape) != shape:
        raise PadError(f"out has shape {tuple(out.shape)}, but the result has shape {shape}")
    if out.dtype != array.dtype:
        raise PadTypeError(f"out has dtype {out.dtype}, but the array has dtype {array.dtype}")
    if device_of(out) != device_of(array):
        raise PadError(f"out is on {device_of(out)}, but the array is on {device_of(array)}")
    if not is_writeable_array(out):
        raise PadError("out is read-only")
    if out is array or (isinstance(out, np.ndarray) and np.shares_memory(out, array)):
        raise PadError("out overlaps the array")
