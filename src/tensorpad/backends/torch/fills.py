"""Fills in the form that the kernels copy them from."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tensorpad.backends.generic_fill import fill_like
from tensorpad.backends.numpy_fill import exact_fill
from tensorpad.backends.torch.layout import resolved
from tensorpad.core.fills import SideValues

_WORDS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}
_NUMPY_TWINS = {
    getattr(torch, name): np.dtype(name)
    for name in (np.dtype(code).name for code in "?bhiqBHIQefdFD")
}


def as_words(tensor: Tensor) -> Tensor:
    """View `tensor` in the one dtype that stands for its element size."""
    return tensor.detach().view(_WORDS[tensor.itemsize])


def stored_fill(fill: Any, like: Tensor) -> Tensor:
    """Return `fill` in the dtype of `like`: on its device if it holds tensors, else on the CPU."""
    if tensors_in(fill):
        return resolved(fill_like(fill, like))
    if like.dtype in _NUMPY_TWINS:  # PyTorch would round twice on the way to float16
        return torch.from_numpy(np.array(exact_fill(fill, _NUMPY_TWINS[like.dtype]), order="C"))
    value: Tensor = fill_like(fill, torch.empty((), dtype=like.dtype, device="cpu"))
    return value


def tensors_in(fill: Any) -> list[Tensor]:
    """Return the tensors that a fill consists of."""
    if isinstance(fill, SideValues):
        fill = fill.pairs
    if isinstance(fill, (tuple, list)):
        return [tensor for entry in fill for tensor in tensors_in(entry)]
    return [fill] if isinstance(fill, Tensor) else []
