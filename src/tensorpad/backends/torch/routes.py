"""Whether a kernel may touch a tensor's memory, or PyTorch has to see operators."""

import functools
import importlib.util
from typing import Any, Protocol

import torch
from torch import Tensor

from tensorpad.backends.torch import cpu
from tensorpad.backends.torch.layout import Layout
from tensorpad.core.fills import SideValues
from tensorpad.core.spec import PadSpec

# A subclass may hold anything behind its operators: shards, a shape alone, a packed encoding.
PLAIN_TYPES = (Tensor, torch.nn.Parameter)


class Kernels(Protocol):
    """What a device's module provides. Autograd sees none of it."""

    def pad(self, tensor: Tensor, spec: PadSpec, fill: Any) -> Tensor: ...

    def pad_into(self, out: Tensor, tensor: Tensor, spec: PadSpec, fill: Any) -> Tensor: ...

    def gradient(self, upstream: Tensor, spec: PadSpec, layout: Layout) -> Tensor: ...


def is_recording() -> bool:
    """Whether a compiler, a tracer or a dispatch mode is watching the operators."""
    return (
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
    )


def kernels_for(tensor: Tensor, fill: Any = None, out: Tensor | None = None) -> Kernels | None:
    """Return the kernels that can take these arguments as they are, if any can."""
    if is_recording() or torch._C._are_functorch_transforms_active():
        return None
    if not _is_plain(tensor) or (out is not None and not _is_plain(out)):
        return None
    if fill is not None and not all(_is_plain(value) for value in tensors_in(fill)):
        return None
    return device_kernels(tensor)


def device_kernels(tensor: Tensor) -> Kernels | None:
    if tensor.is_cpu:
        return cpu
    return gpu_kernels() if tensor.is_cuda else None  # ROCm's tensors are "cuda" too


@functools.cache
def gpu_kernels() -> Kernels | None:
    if importlib.util.find_spec("triton") is None:
        return None

    from tensorpad.backends.torch import gpu

    return gpu


def tensors_in(fill: Any) -> list[Tensor]:
    """Return the tensors that a fill consists of."""
    if isinstance(fill, SideValues):
        fill = fill.pairs
    if isinstance(fill, (tuple, list)):
        return [tensor for entry in fill for tensor in tensors_in(entry)]
    return [fill] if isinstance(fill, Tensor) else []


def _is_plain(tensor: Tensor) -> bool:
    return (
        type(tensor) in PLAIN_TYPES
        and torch._C._has_storage(tensor)  # unlike the batches of `is_grads_batched`
        and not torch._is_functional_tensor(tensor)
    )
