"""Quantized tensors, padded as the integers that they hold."""

from typing import Any

import torch
from torch import Tensor

from tensorpad.backends.torch import autograd
from tensorpad.backends.torch.operators import OPERATORS
from tensorpad.backends.torch.private import quantized_from
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.modes import FILL_MODES
from tensorpad.core.request import Request

_WHOLE_BYTE_TYPES = (torch.quint8, torch.qint8, torch.qint32)


def pad(tensor: Tensor, request: Request, out: Any) -> Tensor:
    if request.settings is not None or request.function is not None:
        raise PadTypeError(
            "this mode computes new values, so it takes no quantized tensor; "
            "call dequantize() first"
        )
    modes = ["constant" if mode in FILL_MODES else mode for mode in request.geometry.modes]
    geometry = request.geometry.with_modes(modes)
    fill = integer_fill(tensor, geometry, request.fill, out)
    return quantized_from(autograd.pad(tensor.int_repr(), geometry, fill), tensor)


def integer_fill(tensor: Tensor, geometry: Geometry, fill: Fill, out: Any) -> Fill:
    """Check the call, and return the fill quantized with the tensor's scale and zero point.

    As in `F.pad`, the caller gives the fill as a real value and not as a stored integer.
    """
    if tensor.qscheme() != torch.per_tensor_affine or tensor.dtype not in _WHOLE_BYTE_TYPES:
        raise PadTypeError(
            f"a {tensor.dtype} tensor quantized as {tensor.qscheme()} cannot be padded; "
            "call dequantize() first"
        )
    if out is not None:
        raise PadError("out= is not supported for quantized tensors")
    real = torch.empty((), device=tensor.device, dtype=torch.float32).expand(tensor.shape)
    scale, zero_point = tensor.q_scale(), tensor.q_zero_point()
    values = [
        torch.quantize_per_tensor(OPERATORS.constant(value, real), scale, zero_point, tensor.dtype)
        for value in OPERATORS.checked_fill(fill, real, geometry).values
    ]
    return Fill(tuple(value.int_repr() for value in values))
