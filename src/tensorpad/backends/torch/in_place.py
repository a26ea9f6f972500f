"""Tensors whose border is written in place."""

import torch
from torch import Tensor

from tensorpad.core.errors import PadError


def check_writable(tensor: Tensor) -> None:
    """Raise where PyTorch would, but before the first write."""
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
