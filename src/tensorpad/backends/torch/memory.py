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
    """Return an uninitialized tensor with the dtype and device of `like`."""
    return like.new_empty_strided(dense.shape, dense.strides())


def resolved(tensor: Tensor) -> Tensor:
    """Materialize a lazy conjugate, negation or zero tensor, so that a kernel can read it."""
    if is_zero_tensor(tensor):
        return tensor.new_empty(()).zero_().expand(tensor.shape)
    return tensor.resolve_conj().resolve_neg() if tensor.is_conj() or tensor.is_neg() else tensor


def are_apart(one: Tensor, other: Tensor) -> bool:
    """Whether the storages of two tensors share no byte."""
    first, second = one.untyped_storage(), other.untyped_storage()
    return not -second.nbytes() < second.data_ptr() - first.data_ptr() < first.nbytes()


def as_words(tensor: Tensor) -> Tensor:
    """View `tensor` as raw words: integers of its element size, or complex128 for 16 bytes."""
    return tensor.detach().view(_WORDS[tensor.itemsize])


def as_array(tensor: Tensor) -> NDArray[Any]:
    """View a CPU tensor as an ndarray of raw words.

    This avoids `Tensor.numpy`, after which a tensor can never be resized again.
    """
    return tensor_as_array(as_words(tensor))


@cached
def fill_bytes(dtype: torch.dtype, fill: Any) -> NDArray[Any]:
    """Return a fill as a C-order ndarray of raw words. It must be validated, and on the CPU."""
    if isinstance(fill, Tensor):
        return np.asarray(as_array(resolved(fill)), order="C")
    return np.array(as_array(torch.tensor(fill, dtype=dtype, device="cpu")), order="C")
