"""Small steps that every array API library can take, and `torch.compile` can trace."""

import math
import sys
from typing import Any

import numpy as np

from tensorpad.core.errors import PadError, PadTypeError

_MOST_BYTES = 2**62


def namespace(array: Any) -> Any:
    """Return the array API namespace of `array`."""
    if isinstance(array, np.ndarray):
        return np
    if is_tensor(array):  # directly, since `torch.compile` warns about the cached look-up
        import array_api_compat.torch as torch_namespace

        return torch_namespace

    from array_api_compat import array_namespace

    return array_namespace(array)


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: object) -> bool:
    """Whether `value` is an array of a library that `namespace` knows."""
    from array_api_compat import is_array_api_obj

    return is_tensor(value) or bool(is_array_api_obj(value))


def library_name(array: Any) -> str:
    name: str = namespace(array).__name__
    return name.removeprefix("array_api_compat.").split(".")[0]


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
            remedy = "call compute_chunk_sizes()" if hasattr(array, "chunks") else "compute it"
            raise PadError(f"the length of axis {axis} is unknown; {remedy} before padding")
    return tuple(array.shape)


def check_size(shape: tuple[int, ...], itemsize: int) -> None:
    """Refuse a result whose bytes cannot be counted. Symbolic lengths are left out."""
    if math.prod(n for n in shape if isinstance(n, int) and n) * itemsize > _MOST_BYTES:
        raise PadError(
            f"the size of the result overflows: shape {shape}, {itemsize} bytes an element"
        )


def check_out(out: Any, array: Any, shape: tuple[int, ...]) -> None:
    """Raise unless `out` can take a result of `shape` that is otherwise like `array`."""
    from array_api_compat import is_dask_array, is_jax_array, is_writeable_array

    if is_jax_array(array) or is_dask_array(array):
        raise PadError("out= needs arrays that are written in place, unlike JAX's and Dask's")
    loses_mask = hasattr(array, "hardmask") and not hasattr(out, "hardmask")
    if loses_mask or not is_array(out) or namespace(out) is not namespace(array):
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


def memory_order(array: Any) -> list[int]:
    """Return the axes from the outermost in memory to the innermost, where the library tells."""
    if is_tensor(array):
        from tensorpad.backends.torch import layout

        return list(layout.memory_order(array))
    order = list(range(array.ndim))
    if hasattr(array, "strides"):
        # The stride of a single or broadcast element says nothing, so those axes keep their places.
        places = [axis for axis in order if array.shape[axis] != 1 and array.strides[axis]]
        ranked = sorted(places, key=lambda axis: -abs(array.strides[axis]))
        for place, axis in zip(places, ranked, strict=True):
            order[place] = axis
    return order
