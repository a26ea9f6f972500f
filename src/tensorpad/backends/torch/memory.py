"""Tensors as the kernels see them: plain memory."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tensorpad._native import tensor_as_array
from tensorpad.backends.torch.private import is_zero_tensor
from tensorpad.core.cache import cached
from tensorpad.core.memory import Dense, dense_like

_WORDS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}


def dense_of(tensor: Tensor) -> Dense:
    return dense_like(tensor.shape, tensor.stride())


def allocate(like: Tensor, dense: Dense) -> Tensor:
    """Return an unwritten tensor with the dtype and device of `like`."""
    return like.new_empty_strided(dense.shape, dense.strides())


def resolved(tensor: Tensor) -> Tensor:
    """Return a tensor whose memory holds its values, which that of a lazy view does not."""
    if is_zero_tensor(tensor):
        return tensor.new_empty(()).zero_().expand(tensor.shape)
    return tensor.resolve_conj().resolve_neg() if tensor.is_conj() or tensor.is_neg() else tensor


def are_apart(one: Tensor, other: Tensor) -> bool:
    """Whether the storages of two tensors share no byte."""
    first, second = one.untyped_storage(), other.untyped_storage()
    return not -second.nbytes() < second.data_ptr() - first.data_ptr() < first.nbytes()


def as_words(tensor: Tensor) -> Tensor:
    """View `tensor` in the one dtype that stands for its element size."""
    return tensor.detach().view(_WORDS[tensor.itemsize])


def as_array(tensor: Tensor) -> NDArray[Any]:
    """View a CPU tensor's words. `Tensor.numpy` would leave the tensor unresizable for good."""
    return tensor_as_array(as_words(tensor))


@cached
def fill_bytes(dtype: torch.dtype, fill: Any) -> NDArray[Any]:
    """Return a checked fill that is on the CPU as words in C order."""
    if isinstance(fill, Tensor):
        return np.asarray(as_array(resolved(fill)), order="C")
    return np.array(as_array(torch.tensor(fill, dtype=dtype, device="cpu")), order="C")
