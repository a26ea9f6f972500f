"""The tensors that cannot be padded, and those that cannot take a result."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tensorpad.backends.torch.autograd import is_differentiated
from tensorpad.backends.torch.fills import tensors_in
from tensorpad.backends.torch.routes import kernels_for
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.spec import PadSpec


def check_tensor(tensor: Tensor, name: str = "the tensor") -> None:
    if tensor.is_nested:
        raise PadTypeError(f"{name} is nested; tp.pad_batch(tensor.unbind()) pads ragged items")
    if tensor.layout != torch.strided:
        raise PadTypeError(f"{name} has layout {tensor.layout}; call to_dense() first")


def check_out(out: Any, tensor: Tensor, spec: PadSpec, fill: Any) -> None:
    """Raise unless the pad of `tensor` can be written to `out`."""
    if not isinstance(out, Tensor):
        raise PadTypeError(f"out must be a Tensor, not {type(out).__name__}")
    check_tensor(out, "out")
    shape = spec.output_shape(tensor.shape)
    if tuple(out.shape) != shape:
        raise PadError(f"out has shape {tuple(out.shape)}, but the result has shape {shape}")
    if out.dtype != tensor.dtype:
        raise PadTypeError(f"out has dtype {out.dtype}, but the array has dtype {tensor.dtype}")
    if out.device != tensor.device:
        raise PadError(f"out is on {out.device}, but the array is on {tensor.device}")
    if any(is_differentiated(value) for value in (tensor, out, *tensors_in(fill))):
        raise PadError("out= records no gradient, but an argument requires one; drop out=")
    if out is tensor:
        raise PadError("out overlaps the array")
    if kernels_for(tensor, out=out) is None or not out.numel():
        return  # `copy_` makes the other checks
    if out.is_inference() and not torch.is_inference_mode_enabled():
        raise PadError("out was made in inference mode, and is read-only outside it")
    if any(size > 1 and not step for size, step in zip(shape, out.stride(), strict=True)):
        raise PadError("out is expanded, so its elements share memory; clone it first")
    if _share_memory(out, tensor):
        raise PadError("out overlaps the array")


def _share_memory(first: Tensor, second: Tensor) -> bool:
    one, other = first.untyped_storage(), second.untyped_storage()
    distance = other.data_ptr() - one.data_ptr()
    if not second.numel() or not -other.nbytes() < distance < one.nbytes():
        return False
    return bool(np.shares_memory(_addresses(first), _addresses(second)))


def _addresses(tensor: Tensor) -> NDArray[Any]:
    """Return an array that is never read, so that NumPy can reason about any device's memory."""
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), True),
        "typestr": f"|V{tensor.itemsize}",
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * tensor.itemsize for stride in tensor.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
