"""Whether a kernel may touch a tensor's memory, or PyTorch has to see operators."""

import functools
import importlib.util
import warnings
from subprocess import CalledProcessError
from typing import Any, Protocol

import torch
from torch import Tensor
from torch._C import _is_torch_function_mode_enabled, _is_tracing, _len_torch_dispatch_stack
from torch.compiler import is_dynamo_compiling

from tensorpad.backends.torch import cpu
from tensorpad.backends.torch.fills import tensors_in
from tensorpad.backends.torch.layout import Layout
from tensorpad.core.spec import PadSpec

# A subclass may hold anything behind its operators: shards, a shape alone, a packed encoding.
PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_OLDEST_NVIDIA_GPU = (8, 0)  # that Triton supports
# What Triton raises without its own parts, a driver or a C compiler.
_TRITON_FAILURES = (ImportError, RuntimeError, OSError, AssertionError, CalledProcessError)

is_transformed = torch._C._are_functorch_transforms_active


class Kernels(Protocol):
    """What a device's module provides. Autograd sees none of it."""

    def pad(
        self, tensor: Tensor, spec: PadSpec, fill: Any, out: Tensor | None = None
    ) -> Tensor: ...

    def gradient(self, upstream: Tensor, spec: PadSpec, layout: Layout) -> Tensor: ...


def is_recording() -> bool:
    """Whether a compiler, a tracer or a dispatch mode is watching the operators."""
    return (
        is_dynamo_compiling()
        or _len_torch_dispatch_stack() > 0
        or _is_tracing()
        # `torch.export` records ahead of the dispatcher, with modes of another stack.
        or (
            _is_torch_function_mode_enabled()
            and torch._ops._len_torch_dispatch_stack_pre_dispatch() > 0
        )
    )


def kernels_for(tensor: Tensor, fill: Any = None, out: Tensor | None = None) -> Kernels | None:
    """Return the kernels that can take these arguments as they are, if any can."""
    if is_recording() or is_transformed():
        return None
    if not _is_plain(tensor):
        return None
    if out is not None and (not _is_plain(out) or out.is_conj() or out.is_neg()):
        return None
    if fill is not None and not all(_is_plain(value) for value in tensors_in(fill)):
        return None
    return device_kernels(tensor)


def device_kernels(tensor: Tensor) -> Kernels | None:
    if tensor.is_cpu:
        return cpu
    return gpu_kernels(tensor.get_device()) if tensor.is_cuda else None  # ROCm's are "cuda" too


@functools.cache
def gpu_kernels(device: int) -> Kernels | None:
    """Return the Triton kernels, if Triton is installed and can build them for `device`."""
    if importlib.util.find_spec("triton") is None:
        return None
    if not torch.version.hip and torch.cuda.get_device_capability(device) < _OLDEST_NVIDIA_GPU:
        return None
    try:
        import triton

        from tensorpad.backends.torch import gpu

        triton.runtime.driver.active.get_current_target()  # which compiles Triton's own launcher
    except _TRITON_FAILURES as error:
        warnings.warn(f"Triton cannot run, so pads take slower operators: {error}", stacklevel=2)
        return None
    return gpu


def _is_plain(tensor: Tensor) -> bool:
    return (
        type(tensor) in PLAIN_TYPES
        and torch._C._has_storage(tensor)  # unlike the batches of `is_grads_batched`
        and not torch._is_functional_tensor(tensor)
    )
