"""Quantized tensors, padded as the integers that they hold."""

from typing import Any

import torch
from torch import Tensor

from tensorpad.backends.generic_fill import fill_like
from tensorpad.backends.torch import autograd
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import SideValues
from tensorpad.core.spec import PadSpec


def pad(tensor: Tensor, spec: PadSpec, fill: Any, out: Any) -> Tensor:
    """`fill` is a real value, as in `F.pad`, and is quantized like the data."""
    if tensor.qscheme() != torch.per_tensor_affine or tensor.dtype not in _WHOLE_BYTE_TYPES:
        raise PadTypeError(
            f"a {tensor.dtype} tensor quantized as {tensor.qscheme()} cannot be padded; "
            "call dequantize() first"
        )
    if out is not None:
        raise PadError("out= is not supported for quantized tensors")
    if isinstance(fill, SideValues):
        fill = SideValues(tuple((_stored(a, tensor), _stored(b, tensor)) for a, b in fill.pairs))
    else:
        fill = _stored(fill, tensor)
    modes = ["constant" if mode == "empty" else mode for mode in spec.modes]
    padded = autograd.pad(tensor.int_repr(), spec.replace(mode=modes), fill)
    return torch._make_per_tensor_quantized_tensor(padded, tensor.q_scale(), tensor.q_zero_point())


_WHOLE_BYTE_TYPES = (torch.quint8, torch.qint8, torch.qint32)


def _stored(fill: Any, tensor: Tensor) -> Tensor:
    real = fill_like(fill, torch.empty((), dtype=torch.float32, device=tensor.device))
    scale, zero_point = tensor.q_scale(), tensor.q_zero_point()
    return torch.quantize_per_tensor(real, scale, zero_point, tensor.dtype).int_repr()
