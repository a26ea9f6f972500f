"""Paddle's tensors, on its own operators, so that gradients flow."""

from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray

from tensorpad.backends.base import Backend
from tensorpad.backends.operators import Namespace
from tensorpad.core.dtypes import IN_NUMPY
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import addresses
from tensorpad.core.request import Request

_HIGHEST_RANK, _LONGEST = 6, 2**31 - 1


def _reduction(function: Any) -> Any:
    return lambda tensor, axis=None, keepdims=False: function(tensor, axis=axis, keepdim=keepdims)


def _asarray(value: Any, dtype: Any = None, device: Any = None) -> Any:
    if dtype is None:
        return paddle.to_tensor(value, place=device)
    # Convert through NumPy, since Paddle would read Python floats in 32 bits.
    return paddle.to_tensor(np.asarray(value), place=device).astype(dtype)


def _flip(tensor: Any, axis: int) -> Any:
    return tensor[(*[slice(None)] * axis, slice(None, None, -1))].contiguous()


def _where(condition: Any, one: Any, other: Any) -> Any:
    return paddle.where(condition, _widened(one), _widened(other)).astype(one.dtype)


def _widened(tensor: Any) -> Any:
    """Widen numbers of under 32 bits, which most of Paddle's CPU operators do not take."""
    if tensor.element_size() >= 4 or tensor.dtype == paddle.bool:
        return tensor
    return tensor.astype("float32" if "float" in _name(tensor.dtype) else "int32")


def _name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


def _result_type(one: Any, other: Any) -> Any:
    return getattr(paddle, np.result_type(_name(one), _name(other)).name)


_XP = Namespace(
    paddle,
    all=_reduction(paddle.all),
    any=_reduction(paddle.any),
    arange=lambda length, device: paddle.arange(length).to(device),
    asarray=_asarray,
    astype=lambda tensor, dtype, copy=False: (tensor.clone() if copy else tensor).astype(dtype),
    expand_dims=paddle.unsqueeze,
    flip=_flip,
    max=_reduction(paddle.amax),
    mean=_reduction(paddle.mean),
    min=_reduction(paddle.amin),
    permute_dims=paddle.transpose,
    result_type=_result_type,
    sum=_reduction(paddle.sum),
    take=lambda tensor, indices, axis: (
        _widened(tensor).index_select(indices, axis).astype(tensor.dtype)
    ),
    where=_where,
    zeros=lambda shape, dtype, device: _asarray(0, dtype, device),
)


class PaddleBackend(Backend):
    dtype_errors = (*Backend.dtype_errors, RuntimeError)
    mixes_with_numpy = True

    def as_array(self, array: Any) -> Any:
        if array.is_sparse():
            raise PadTypeError("the tensor is sparse; call to_dense() first")
        if array.ndim > _HIGHEST_RANK:
            raise PadError(
                f"Paddle's operators take at most {_HIGHEST_RANK} axes, not {array.ndim}"
            )
        return array

    def pad(self, array: Any, request: Request, out: Any = None) -> Any:
        shape = self.output_shape(array, request.geometry)
        if max(shape, default=0) > _LONGEST:
            raise PadError(f"the result has shape {shape}, but Paddle's lengths must fit 32 bits")
        return super().pad(array, request, out)

    def dtype(self, array: Any) -> str:
        return _name(array.dtype)

    def device(self, array: Any) -> Any:
        return array.place

    def has_doubles(self, array: Any) -> bool:
        return True

    def to_numpy(self, value: Any) -> Any:
        if not value.stop_gradient:
            raise TypeError("it has a gradient, which would be lost")
        return self._values(value)

    def to_list(self, array: Any) -> Any:
        return self._values(array).tolist()

    def _values(self, tensor: Any) -> Any:
        # For a dtype that NumPy lacks, `numpy()` would return the raw bits as integers.
        return (tensor if self.dtype(tensor) in IN_NUMPY else _widened(tensor)).numpy()

    def to_device(self, array: Any, like: Any) -> Any:
        return array if array.place == like.place else array.to(like.place)

    def for_arithmetic(self, array: Any) -> Any:
        return _widened(array)

    def move(self, array: Any, geometry: Geometry, fill: Fill, out: Any = None) -> Any:
        dtype, tensors = self.dtype(array), [array, *filter(self.owns, fill.values)]
        is_followed = not all(tensor.stop_gradient for tensor in tensors)
        if dtype in IN_NUMPY or (dtype == "bfloat16" and not is_followed):
            return super().move(array, geometry, fill, out)
        # In these dtypes some of the operators, or their gradients, are missing.
        wide = fill.map(lambda value: _widened(self.constant(value, array)))
        result = super().move(_widened(array), geometry, wide).astype(array.dtype)
        return result if out is None else self.write(out, result, geometry, array.shape)

    def addresses(self, array: Any) -> NDArray[Any] | None:
        if 0 in array.shape:
            return None
        itemsize = array.element_size()
        strides = [stride * itemsize for stride in array.strides]
        return addresses(array.data_ptr(), array.shape, strides, itemsize)

    def check_writable(self, array: Any, name: str) -> None:
        if array.is_leaf and not array.stop_gradient and paddle.is_grad_enabled():
            raise PadError(f"{name} is a leaf that has a gradient, and cannot be written in place")
        super().check_writable(array, name)


BACKEND = PaddleBackend(_XP, (paddle.Tensor,))
