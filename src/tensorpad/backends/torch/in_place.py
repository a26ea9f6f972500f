"""Tensors whose border is written in place."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from tensorpad.backends.torch import cpu
from tensorpad.backends.torch.autograd import is_differentiated
from tensorpad.backends.torch.checks import check_tensor
from tensorpad.backends.torch.fills import tensors_in
from tensorpad.backends.torch.routes import kernels_for
from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec


def check_writable(tensor: Tensor) -> None:
    """Raise where PyTorch would, but before the first write."""
    check_tensor(tensor)
    if torch.compiler.is_compiling():
        return
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        raise PadError("the tensor was made in inference mode, and is read-only outside it")
    if tensor.requires_grad and torch.is_grad_enabled():
        base = tensor if tensor._base is None else tensor._base
        if base.is_leaf:
            raise PadError(
                "a leaf that requires a gradient cannot be written in place; "
                "clone it, or use torch.no_grad()"
            )


def suits_kernel(tensor: Tensor, fill: Any) -> bool:
    """Whether the CPU kernel may write to the tensor's memory, unseen by autograd."""
    if kernels_for(tensor, fill, tensor) is not cpu or tensor.is_quantized:
        return False
    return not any(map(is_differentiated, (tensor, *tensors_in(fill))))


def fill_border(tensor: Tensor, interior: Tensor, spec: PadSpec, fill: Any) -> Tensor:
    increment_version(tensor)  # so that a backward pass which saved it refuses to run
    return cpu.pad(interior, spec, fill, tensor)
