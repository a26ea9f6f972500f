"""Decides whether a pad can use one of our kernels, or must use PyTorch's operators."""

import importlib.util
from collections.abc import Callable
from functools import cache
from subprocess import CalledProcessError
from typing import Protocol

import torch
from torch import Tensor

from tensorpad.backends.torch import cpu, gpu_builtin
from tensorpad.backends.torch.private import has_own_memory, is_recording, is_transformed
from tensorpad.core.errors import warn
from tensorpad.core.fills import ZERO, Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense

# Kernels read only these types. A subclass may not store its elements as plain memory: it may hold
# shards, a packed encoding, or only a shape.
PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_OLDEST_NVIDIA_GPU = (8, 0)  # the lowest compute capability that Triton supports
# What Triton raises if it is too old or incomplete, or finds no driver or C compiler.
_TRITON_FAILURES = (
    AttributeError,
    ImportError,
    RuntimeError,
    OSError,
    AssertionError,
    CalledProcessError,
)


class Kernels(Protocol):
    """The interface of `cpu`, `gpu` and `gpu_builtin`. These calls bypass autograd."""

    def pad(
        self, tensor: Tensor, geometry: Geometry, fill: Fill, out: Tensor | None = None
    ) -> Tensor: ...

    def gradient(self, upstream: Tensor, geometry: Geometry, source: Dense) -> Tensor: ...


def kernels_for(tensor: Tensor, fill: Fill = ZERO, out: Tensor | None = None) -> Kernels | None:
    """Return the kernels for these arguments, or `None` if PyTorch's operators must be used."""
    if is_recording() or is_transformed() or not is_plain(tensor):
        return None
    if out is not None and (not is_plain(out) or out.is_conj() or out.is_neg()):
        return None
    if any(isinstance(value, Tensor) and not is_plain(value) for value in fill.values):
        return None
    return device_kernels(tensor)


def device_kernels(tensor: Tensor) -> Kernels | None:
    if tensor.is_cpu:
        return cpu
    if tensor.is_cuda:  # true for ROCm tensors too
        return gpu_kernels(tensor.get_device()) or gpu_builtin
    return gpu_builtin if tensor.is_mps else None


def shortcut_for(tensor: Tensor) -> Callable[..., Tensor | None] | None:
    """Return the `try_pad` of the tensor's kernels, if they have one in Python."""
    shortcut = getattr(device_kernels(tensor), "try_pad", None)
    return shortcut if shortcut is not None and has_own_memory(tensor) else None


@cache
def gpu_kernels(device: int) -> Kernels | None:
    """Return the Triton kernels, if Triton is installed and can build them for `device`."""
    if importlib.util.find_spec("triton") is None:
        return None
    if not torch.version.hip and torch.cuda.get_device_capability(device) < _OLDEST_NVIDIA_GPU:
        return None
    try:
        import triton

        from tensorpad.backends.torch import gpu

        # This call compiles Triton's launcher, so it fails early if Triton cannot run.
        triton.runtime.driver.active.get_current_target()
    except _TRITON_FAILURES as error:
        warn(f"Triton cannot run, so padding uses PyTorch's slower operators: {error}")
        return None
    return gpu


def is_plain(tensor: Tensor) -> bool:
    return type(tensor) in PLAIN_TYPES and has_own_memory(tensor)
