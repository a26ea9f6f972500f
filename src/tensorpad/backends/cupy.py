"""CuPy arrays: on the Triton kernel where PyTorch can reach the GPU, else by the generic path.

CuPy owns every buffer. PyTorch only lends views of them, through DLPack, to launch the kernel.
"""

import functools
import importlib.util
from typing import Any

import numpy as np

from tensorpad.backends import generic
from tensorpad.backends.generic import as_array
from tensorpad.backends.generic_fill import fill_like
from tensorpad.backends.namespace import check_out, memory_order, namespace
from tensorpad.core.spec import PadSpec

__all__ = ["as_array", "pad"]

_DLPACK_GPUS = (2, 10)  # CUDA and ROCm; PyTorch takes no managed memory
_NO_WAIT = -1  # as DLPack's stream: the kernel runs on the stream that CuPy is using


def pad(array: Any, spec: PadSpec, fill: Any, out: Any) -> Any:
    with array.device:
        if not _can_share(array) or not _has_kernel(array.device.id):
            return _pad_with_operators(array, spec, fill, out)

        import cupy
        import torch

        stream, device = cupy.cuda.get_current_stream().ptr, array.device.id
        # Given the null stream, `ExternalStream` would make a new one.
        same = (
            torch.cuda.ExternalStream(stream, device)
            if stream
            else torch.cuda.default_stream(device)
        )
        with torch.cuda.stream(same):
            return pad_with_kernel(array, spec, fill, out)


def pad_with_kernel(array: Any, spec: PadSpec, fill: Any, out: Any) -> Any:
    from tensorpad.backends.torch import gpu

    if not gpu.can_launch(spec, fill, keep_empty=out is not None):
        return _pad_with_operators(array, spec, fill, out)
    shape = spec.output_shape(array.shape)
    if out is not None:
        check_out(out, array, shape)
    if fill is not None and spec.uses_fill and not np.isscalar(fill):
        fill = _as_tensor(fill_like(fill, array).copy())  # a copy has no negative strides
    direct = (
        out is not None
        and _can_share(out)
        and gpu.is_dense(_as_tensor(out))
        and not namespace(array).may_share_memory(out, array)
    )
    result = out if direct else _allocate(array, shape)
    gpu.launch_pad(_as_tensor(array), spec, fill, _as_tensor(result))
    if out is None or direct:
        return result
    out[...] = result
    return out


def _pad_with_operators(array: Any, spec: PadSpec, fill: Any, out: Any) -> Any:
    result = generic.pad(array, spec, fill, out)
    if out is not None or memory_order(result) == memory_order(array):
        return result
    arranged = _allocate(array, result.shape)  # CuPy concatenates in C order
    arranged[...] = result
    return arranged


@functools.cache
def _has_kernel(device: int) -> bool:
    if not all(importlib.util.find_spec(name) for name in ("triton", "torch")):
        return False

    import torch

    from tensorpad.backends.torch.routes import gpu_kernels

    return torch.cuda.is_available() and gpu_kernels(device) is not None


def _can_share(array: Any) -> bool:
    """Whether a tensor can view `array`. It has no negative strides, and counts in elements."""
    if not array.size or array.dtype.kind not in "biufc":
        return False
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        return False
    return array.__dlpack_device__()[0] in _DLPACK_GPUS


def _as_tensor(array: Any) -> Any:
    import torch

    return torch.utils.dlpack.from_dlpack(array.__dlpack__(stream=_NO_WAIT))


def _allocate(array: Any, shape: tuple[int, ...]) -> Any:
    order = memory_order(array)
    stored = namespace(array).empty([shape[axis] for axis in order], dtype=array.dtype)
    return stored.transpose([order.index(axis) for axis in range(len(order))])
