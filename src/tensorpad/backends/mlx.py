"""MLX arrays. MLX follows the array API, but lacks its `device` and `copy` arguments."""

from typing import Any

import mlx.core as mx
import numpy as np

from tensorpad.backends.base import Backend
from tensorpad.backends.operators import Namespace


def _asarray(value: Any, dtype: Any = None, device: None = None) -> Any:
    # Convert through NumPy, since MLX would read Python numbers in 32 bits.
    if dtype is None:
        return mx.array(value)
    with mx.stream(mx.cpu):
        return mx.array(np.asarray(value), dtype)


_XP = Namespace(
    mx,
    bool=mx.bool_,
    complex128=mx.complex64,
    asarray=_asarray,
    zeros=lambda shape, dtype, device: mx.zeros(shape, dtype),
    arange=lambda length, device: mx.arange(length),
    astype=lambda array, dtype, copy=False: mx.array(array.astype(dtype)),
)


class MlxBackend(Backend):
    dtype_errors = (*Backend.dtype_errors, ValueError)

    def has_doubles(self, array: Any) -> bool:
        return bool(mx.default_device() == mx.cpu)

    def for_arithmetic(self, array: Any) -> Any:
        is_half = array.dtype in (mx.float16, mx.bfloat16)  # a sum would overflow
        return array.astype(mx.float32) if is_half else array

    def to_numpy(self, value: Any) -> Any:
        return np.asarray(value.astype(mx.float32) if value.dtype == mx.bfloat16 else value)


BACKEND = MlxBackend(_XP, (mx.array,))
