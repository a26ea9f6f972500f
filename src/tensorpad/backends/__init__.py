"""One back end per array library, chosen by the array's type."""

import importlib
import sys
from typing import Any

import numpy as np

from tensorpad.backends.base import Backend
from tensorpad.backends.numpy import BACKEND as NUMPY
from tensorpad.backends.wrapper import Wrapper
from tensorpad.core import foreign
from tensorpad.core.errors import import_extra, warn

# (library, its class, our module). The first match wins. `_find` handles all other types.
_BACKENDS = (
    ("astropy.units", "Quantity", "astropy"),
    ("astropy.utils.masked", "Masked", "astropy_masked"),
    ("cupy", "ndarray", "cupy"),
    ("dask.array", "Array", "dask"),
    ("h5py", "Dataset", "stored"),
    ("h5py._hl.dataset", "AbstractView", "stored"),  # from `astype`, `asstr` and `fields`
    ("jax", "Array", "jax"),  # tracers too
    ("jax._src.export.shape_poly", "_DimExpr", "jax"),
    ("mlx.core", "array", "mlx"),
    ("numpy.ma", "MaskedArray", "numpy.masked"),
    ("paddle", "Tensor", "paddle"),
    ("pint.facets.plain", "PlainQuantity", "pint"),
    ("tensorflow", "Tensor", "tensorflow"),
    ("tensorflow", "TensorShape", "tensorflow"),
    ("tensorflow", "Variable", "tensorflow"),
    ("tensorpad.backends.xarray.variables", "OnDisk", "stored"),
    ("torch.distributed.tensor", "DTensor", "torch.distributed"),
    ("torch.fx", "Proxy", "torch.fx"),
    ("torch", "SymInt", "torch"),
    ("torch", "Tensor", "torch"),
    ("xarray", "DataArray", "xarray"),
    ("xarray", "Dataset", "xarray"),
    ("xarray", "Variable", "xarray"),
    ("zarr", "Array", "stored"),
)
__all__ = ["NUMPY", "active_compiler", "as_tensor", "backend_for"]

_TENSOR_CODES = "?bhilqBHILQefdFD"  # NumPy's type codes for the dtypes that PyTorch has too
_by_type: dict[type, Backend] = {}


def backend_for(value: Any) -> Backend:
    """Return the back end for an array or a symbol. Lists and other array-likes go to NumPy."""
    compiler = active_compiler()
    # torch.compile cannot trace importlib, and would recompile whenever `_by_type` grew.
    if compiler is not None:
        if isinstance(value, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ())):
            from tensorpad.backends.torch.distributed import BACKEND

            return BACKEND
        return compiler if compiler.owns(value) else NUMPY
    backend = _by_type.get(type(value))
    if backend is None:
        backend = _by_type[type(value)] = _find(value)
    return backend


def active_compiler() -> Backend | None:
    """Return PyTorch's back end while `torch.compile` is tracing this code."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.compiler.is_dynamo_compiling():
        return None

    from tensorpad.backends.torch import BACKEND

    return BACKEND


def loader_worker() -> Backend | None:
    """Return PyTorch's back end in a worker process of a `DataLoader`."""
    data = sys.modules.get("torch.utils.data")
    if data is None or data.get_worker_info() is None:
        return None

    from tensorpad.backends.torch import BACKEND

    return BACKEND


def as_tensor(array: Any) -> Any:
    """Return a new NumPy batch as a tensor if PyTorch has its dtype, and anything else as it is."""
    backend = backend_for(array)
    if isinstance(backend, Wrapper) and type(backend.unwrap(array)) is np.ndarray:
        warn(
            f"a {type(array).__name__} loses {backend.carries} as a tensor; "
            "pass tensors=False to avoid that"
        )
        array = backend.unwrap(array)
    if type(array) is not np.ndarray or array.dtype.char not in _TENSOR_CODES:
        return array
    torch = sys.modules.get("torch") or import_extra("torch", "torch")
    if isinstance(array.base, torch.Tensor):  # from `shared_array`
        return array.base
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    return torch.from_numpy(native.view(np.uint64) if native.dtype.char == "Q" else native)


def _find(value: Any) -> Backend:
    for library, class_name, module in _BACKENDS:
        # A library that was never imported cannot have made the value.
        if isinstance(value, getattr(sys.modules.get(library), class_name, ())):
            backend: Backend = importlib.import_module(f"{__name__}.{module}").BACKEND
            return backend
    if NUMPY.owns(value) or not hasattr(type(value), "__array_namespace__"):
        return NUMPY
    return Backend(value.__array_namespace__(), (type(value),))


foreign.reader_for, foreign.active_compiler = backend_for, active_compiler
foreign.loader_worker = loader_worker
