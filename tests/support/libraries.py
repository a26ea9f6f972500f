"""Every array library that tensorpad serves, behind one small interface."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

WIDE_DTYPES = ("int64", "uint64", "float64")


class Library(NamedTuple):
    name: str
    from_numpy: Callable
    to_numpy: Callable = np.asarray
    call: Callable = lambda function, array: function(array)
    lacks: tuple = ()  # the dtypes that it does not have
    is_writable: bool = True
    promotes: bool = True  # whether integers and floats have a common dtype
    # Returns the properties of an input that its result must share.
    details: Callable = lambda array: getattr(array, "device", None)
    examples: int = 100

    def run(self, function, array):
        """Return `function(array)` as computed in this library, and check the result's type."""
        native = self.from_numpy(array)
        result = self.call(function, native)
        assert result.dtype == native.dtype
        assert self.to_numpy(native).tobytes() == array.tobytes()
        return self.values(result, native)

    def values(self, result, like):
        """Return `result` in NumPy, checking that it is the same kind of array as `like`."""
        assert type(result) is type(like)
        assert self.details(result) == self.details(like)
        values = self.to_numpy(result)
        assert values.shape == tuple(result.shape)
        return values


def _masked(name):
    return Library(name, lambda array: np.ma.array(array, mask=False, copy=True))


def _torch(name):
    device = "cuda" if name == "torch-cuda" else "cpu"
    torch = pytest.importorskip("torch", reason="needs a GPU" if device == "cuda" else None)
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return Library(
        name, lambda a: torch.tensor(a.copy(), device=device), lambda t: t.detach().cpu().numpy()
    )


def _jax(name):
    jax = pytest.importorskip("jax")
    library = Library(name, jax.numpy.asarray, lacks=WIDE_DTYPES, is_writable=False, examples=15)
    if name == "jax":
        return library
    return library._replace(call=lambda function, array: jax.jit(function)(array))


def _strict(name):
    xp = pytest.importorskip("array_api_strict")
    other, host = xp.Device("device1"), xp.Device("CPU_DEVICE")  # mixing devices raises
    return Library(
        name,
        lambda array: xp.asarray(array.copy(), device=other),
        lambda array: np.from_dlpack(array.to_device(host)),
        lacks=("float16",),
        promotes=False,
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
    cupy = pytest.importorskip("cupy", reason="needs a GPU")
    if not cupy.is_available():
        pytest.skip("needs a GPU")
    return Library(name, cupy.asarray, cupy.asnumpy)


def _mlx(name):
    mx = pytest.importorskip("mlx.core")
    return Library(
        name, lambda a: mx.array(a, getattr(mx, a.dtype.name.replace("bool", "bool_"))), np.array
    )


def _tensorflow(name):
    tf = pytest.importorskip("tensorflow")
    library = Library(name, tf.constant, is_writable=False, details=lambda tensor: None)
    if name == "tensorflow":
        return library

    def with_unknown_lengths(function, tensor):
        return tf.function(
            function, input_signature=[tf.TensorSpec([None] * tensor.ndim, tensor.dtype)]
        )(tensor)

    call = with_unknown_lengths if name == "tf-dynamic" else lambda f, x: tf.function(f)(x)
    return library._replace(call=call, examples=40)


def _paddle(name):
    paddle = pytest.importorskip("paddle")
    return Library(
        name,
        paddle.to_tensor,
        lambda t: t.numpy(),
        lacks=("uint16", "uint32", "uint64"),
        details=lambda t: str(t.place),
    )


def _astropy(name):
    units = pytest.importorskip("astropy.units")
    return Library(
        name,
        lambda array: units.Quantity(array, units.m, dtype=array.dtype),
        lambda quantity: quantity.view(np.ndarray),
        details=lambda quantity: quantity.unit,
    )


def _astropy_masked(name):
    masked = pytest.importorskip("astropy.utils.masked")
    return Library(name, lambda a: masked.Masked(a.copy()), lambda a: np.asarray(a.unmasked))


def _pint(name):
    units = pytest.importorskip("pint").get_application_registry()
    return Library(
        name,
        lambda array: units.Quantity(array.copy(), "m"),
        lambda quantity: np.asarray(quantity.magnitude),
        details=lambda quantity: quantity.units,
    )


def _xarray(name):
    xr = pytest.importorskip("xarray")

    def labelled(array):
        coords = {
            f"from end {array.ndim - a}": np.arange(float(n)) for a, n in enumerate(array.shape)
        }
        return xr.DataArray(array.copy(), coords, list(coords), "rain", {"units": "mm"})

    return Library(name, labelled, details=lambda array: (array.name, array.attrs), examples=30)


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
    "mlx": _mlx,
    "tensorflow": _tensorflow,
    "tf-function": _tensorflow,
    "tf-dynamic": _tensorflow,
    "paddle": _paddle,
    "astropy": _astropy,
    "astropy-masked": _astropy_masked,
    "pint": _pint,
    "xarray": _xarray,
}


def load(name):
    """The test is skipped if the library is not installed."""
    return LOADERS[name](name)
