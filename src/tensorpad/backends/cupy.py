"""CuPy arrays, padded by the Triton kernel if PyTorch can use the GPU, or by CuPy's operators.

CuPy allocates every buffer. PyTorch only views them, through DLPack, to launch the kernel.
"""

import importlib.util
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.backends.base import Backend
from tensorpad.core.cache import cached
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import addresses, inverse, memory_order
from tensorpad.core.request import Request

_DLPACK_GPUS = (2, 10)  # CUDA and ROCm; PyTorch takes no managed memory
_NO_WAIT = -1  # DLPack's "do not synchronise": the kernel runs on CuPy's current stream


class CupyBackend(Backend):
    has_slow_calls = True

    def has_doubles(self, array: Any) -> bool:
        return True

    def to_numpy(self, value: Any) -> Any:
        return value.get()

    def at_hand(self, indices: Any) -> None:
        return None  # reading them would wait for the GPU

    def to_device(self, array: Any, like: Any) -> Any:
        return self.xp.asarray(array, device=like.device)

    def addresses(self, array: Any) -> NDArray[Any]:
        return addresses(array.data.ptr, array.shape, array.strides, array.itemsize)

    def arranged(self, result: Any, like: Any) -> Any:
        if _order(result) == _order(like):
            return result
        arranged = self._allocate(like, result.shape)  # CuPy concatenates in C order
        arranged[...] = result
        return arranged

    def _allocate(self, like: Any, shape: tuple[int, ...]) -> Any:
        order = _order(like)
        return self.xp.empty([shape[a] for a in order], dtype=like.dtype).transpose(inverse(order))

    def pad(self, array: Any, request: Request, out: Any = None) -> Any:
        with array.device:
            return super().pad(array, request, out)

    def gathers(self, items: list[Any]) -> bool:
        return super().gathers(items) and items[0].device == self.xp.cuda.Device()

    def windows(self, array: Any, *arguments: Any, **keywords: Any) -> Any:
        with array.device:
            return super().windows(array, *arguments, **keywords)

    def move(self, array: Any, geometry: Geometry, fill: Fill, out: Any = None) -> Any:
        if not _can_share(array) or not _has_kernel(array.device.id):
            return super().move(array, geometry, fill, out)

        import torch

        stream, device = self.xp.cuda.get_current_stream().ptr, array.device.id
        # Given the null stream, `ExternalStream` would make a new one.
        same = (
            torch.cuda.ExternalStream(stream, device)
            if stream
            else torch.cuda.default_stream(device)
        )
        with torch.cuda.stream(same):
            return self.move_with_kernel(array, geometry, fill, out)

    def move_with_kernel(self, array: Any, geometry: Geometry, fill: Fill, out: Any) -> Any:
        from tensorpad.backends.torch import gpu

        if not gpu.can_launch(geometry, fill, in_place=out is not None):
            return super().move(array, geometry, fill, out)
        value = fill.values[0]
        if isinstance(value, np.ndarray) and not value.ndim and value == value:
            value = value.item()  # a number is passed as a kernel argument, without a transfer
        elif value is not None:
            # The copy has no negative strides, which a tensor cannot have.
            value = _as_tensor(self.constant(value, array).copy())
        direct = out is not None and _can_share(out) and gpu.is_dense(_as_tensor(out))
        result = out if direct else self._allocate(array, geometry.output_shape(array.shape))
        gpu.launch_pad(_as_tensor(array), geometry, value, _as_tensor(result))
        if out is None or direct:
            return result
        out[...] = result
        return out


def _order(array: Any) -> tuple[int, ...]:
    return memory_order(array.shape, [abs(step) // array.itemsize for step in array.strides])


@cached
def _has_kernel(device: int) -> bool:
    if not all(importlib.util.find_spec(name) for name in ("triton", "torch")):
        return False

    import torch

    from tensorpad.backends.torch.routes import gpu_kernels

    return torch.cuda.is_available() and gpu_kernels(device) is not None


def _can_share(array: Any) -> bool:
    """Whether a tensor can view `array`. Its strides must be whole elements, and not negative."""
    if not array.size or array.dtype.kind not in "biufc":
        return False
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        return False
    return array.__dlpack_device__()[0] in _DLPACK_GPUS


def _as_tensor(array: Any) -> Any:
    import torch

    return torch.utils.dlpack.from_dlpack(array.__dlpack__(stream=_NO_WAIT))


def __getattr__(name: str) -> CupyBackend:
    """Import CuPy only for `BACKEND`, so that tests can use the class with NumPy in its place."""
    if name != "BACKEND":
        raise AttributeError(name)

    import array_api_compat.cupy as xp
    import cupy

    return CupyBackend(xp, (cupy.ndarray,))
