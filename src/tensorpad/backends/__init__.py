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
)
_by_type: dict[type, Backend] = {}


def backend_for(array: object) -> Backend:
    """Return the back end for `array`. Lists and other array-likes go to NumPy."""
    kind = type(array)
    if kind not in _by_type:
        module = importlib.import_module(f"{__name__}.{_backend_name(array)}")
        _by_type[kind] = cast(Backend, module)
    return _by_type[kind]


def _backend_name(array: object) -> str:
    for library, class_name, backend in _BACKENDS:
        # A library that was never imported cannot have made the array.
        if library in sys.modules and isinstance(array, getattr(sys.modules[library], class_name)):
            return backend
    return "numpy"
