"""PyTorch tensors, by one of three routes.

A tensor that needs no gradient goes straight to its device's kernel. Eager autograd and
`torch.func` reach the same kernels through `autograd.py`. Whatever records operators, such as
`torch.compile`, sees the standard ones of `graph.py`.
"""

from typing import Any

from torch import Tensor
from torch.autograd.graph import increment_version

from tensorpad.backends.torch import autograd, graph, quantized
from tensorpad.backends.torch.checks import check_out, check_tensor
from tensorpad.backends.torch.routes import kernels_for
from tensorpad.core.spec import PadSpec


def as_array(array: Tensor) -> Tensor:
    check_tensor(array)
    return array


def pad(array: Tensor, spec: PadSpec, fill: Any, out: Any) -> Tensor:
    if array.is_quantized:
        return quantized.pad(array, spec, fill, out)
    if out is None:
        return autograd.pad(array, spec, fill)
    check_out(out, array, spec, fill)
    kernels = kernels_for(array, fill, out)
    if kernels is None:
        return graph.pad(array, spec, fill, out)
    increment_version(out)  # so that a backward pass which saved `out` refuses to run
    return kernels.pad(array, spec, fill, out)
