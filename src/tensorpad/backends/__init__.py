"""One module per array library, chosen by the array's type."""

import importlib
import sys
from typing import Any, Protocol, cast

from tensorpad.core.spec import PadSpec


class Backend(Protocol):
    """What an array library's module provides."""

    def as_array(self, array: Any) -> Any:
        """Return `array` as this library's array, without a copy if it is one."""

    def pad(self, array: Any, spec: PadSpec, fill: Any, out: Any) -> Any:
        """Apply `spec`. `fill` replaces `spec.fill`: None, a scalar, an array or `SideValues`."""


# (library, its array class, our module). The first match wins.
_BACKENDS = (
    ("numpy.ma", "MaskedArray", "masked"),
    ("numpy", "ndarray", "numpy"),
    ("numpy", "generic", "numpy"),
    ("cupy", "ndarray", "cupy"),
    ("jax", "Array", "jax"),  # tracers too
    ("dask.array", "Array", "dask"),
)
_NUMPY_BACKENDS = ("numpy", "masked")
_by_type: dict[type, Backend] = {}


def backend_for(array: object) -> Backend:
    """Return the back end for `array`. Lists and other array-likes go to NumPy."""
    if _is_instance(array, "torch", "Tensor"):
        # Apart from the table: `torch.compile` follows an import statement but not importlib,
        # and would compile again whenever the cache grew.
        import tensorpad.backends.torch as tensors

        return tensors
    kind = type(array)
    if kind not in _by_type:
        module = importlib.import_module(f"{__name__}.{_backend_name(array)}")
        _by_type[kind] = cast(Backend, module)
    return _by_type[kind]


def is_numpy_like(value: object) -> bool:
    """Whether `value` is NumPy's, or something that only NumPy can make an array of."""
    if isinstance(value, (int, float, complex)):
        return True
    return not _is_instance(value, "torch", "Tensor") and _backend_name(value) in _NUMPY_BACKENDS


def _backend_name(array: object) -> str:
    for library, class_name, backend in _BACKENDS:
        if _is_instance(array, library, class_name):
            return backend
    return "generic" if hasattr(array, "__array_namespace__") else "numpy"


def _is_instance(array: object, library: str, class_name: str) -> bool:
    # A library that was never imported cannot have made the array.
    return isinstance(array, getattr(sys.modules.get(library), class_name, ()))
