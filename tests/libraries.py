"""Every array library that tensorpad serves, behind one small interface."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest


class Library(NamedTuple):
    name: str
    from_numpy: Callable
    to_numpy: Callable = np.asarray
    call: Callable = lambda function, array: function(array)
    has_64_bits: bool = True
    is_writable: bool = True
    examples: int = 100

    def run(self, function, array):
        """Return `function(array)` as computed in this library, checking that it stayed there."""
        native = self.from_numpy(array)
        result = self.call(function, native)
        assert type(result) is type(native)
        assert result.dtype == native.dtype
        assert getattr(result, "device", None) == getattr(native, "device", None)
        values = self.to_numpy(result)
        assert values.shape == tuple(result.shape)
        assert self.to_numpy(native).tobytes() == array.tobytes()
        return values


def _masked(name):
    return Library(name, lambda array: np.ma.array(array, mask=False, copy=True))


def _torch(name):
    torch = pytest.importorskip("torch")
    device = "cuda" if name == "torch-cuda" else "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return Library(name, lambda a: torch.tensor(a.copy(), device=device), lambda t: t.cpu().numpy())


def _jax(name):
    jax = pytest.importorskip("jax")
    library = Library(name, jax.numpy.asarray, has_64_bits=False, is_writable=False, examples=15)
    if name == "jax":
        return library
    return library._replace(call=lambda function, array: jax.jit(function)(array))


def _strict(name):
    xp = pytest.importorskip("array_api_strict")
    other, host = xp.Device("device1"), xp.Device("CPU_DEVICE")  # the two refuse to mix
    return Library(
        name,
        lambda array: xp.asarray(array.copy(), device=other),
        lambda array: np.from_dlpack(array.to_device(host)),
    )


def _dask(name):
    da = pytest.importorskip("dask.array")
    return Library(
        name,
        lambda array: da.from_array(array, chunks=[max(3, size // 4) for size in array.shape]),
        lambda array: np.asarray(array.compute(scheduler="synchronous")),
        is_writable=False,
        examples=30,
    )


def _cupy(name):
    cupy = pytest.importorskip("cupy")
    if not cupy.is_available():
        pytest.skip("no GPU")
    return Library(name, cupy.asarray, cupy.asnumpy)


LOADERS = {
    "numpy": lambda name: Library(name, np.array),
    "masked": _masked,
    "torch": _torch,
    "torch-cuda": _torch,
    "jax": _jax,
    "jax-jit": _jax,
    "array-api-strict": _strict,
    "dask": _dask,
    "cupy": _cupy,
}
