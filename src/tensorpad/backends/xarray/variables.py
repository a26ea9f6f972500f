"""The data of one variable or coordinate, which may still be on disk."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.core.indexing import ExplicitlyIndexed

from tensorpad.backends.wrapper import inner
from tensorpad.core.errors import PadError, warn
from tensorpad.core.fills import Fill
from tensorpad.core.modes import MIRRORS, ODD_MIRRORS
from tensorpad.core.request import Request

_REPEATING_MODES = ("edge", "wrap", *MIRRORS, *ODD_MIRRORS.values())


class OnDisk:
    """Wraps a variable that xarray has not read yet, for the back end in `stored.py`."""

    def __init__(self, variable: Any, dtype: Any) -> None:
        self.variable, self.shape, self.dtype = variable, variable.shape, dtype
        preferred = variable.encoding.get("preferred_chunks") or {}
        self.chunks = [int(np.max(preferred.get(name, 1))) for name in variable.dims]

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self.variable[index].values, self.dtype)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self[...]

    def astype(self, dtype: Any) -> "OnDisk":
        return OnDisk(self.variable, dtype)


def data_of(variable: Any) -> Any:
    """Return `variable.data`, or an `OnDisk` if that would read a file."""
    is_indexed = isinstance(variable._data, ExplicitlyIndexed) and not variable._in_memory
    is_on_disk = is_indexed and isinstance(variable.dtype, np.dtype)
    return OnDisk(variable, variable.dtype) if is_on_disk else variable.data


def warn_of_dtype(variable: Any) -> None:
    # A pandas extension dtype, which has no zero to fill with.
    if not isinstance(variable.dtype, np.dtype):
        warn(f"the dtype {variable.dtype} is lost: the result holds NumPy's values")


def pad_coordinate(name: Hashable, variable: Any, request: Request) -> Any:
    """As in `DataArray.pad`: the modes that repeat data repeat labels, and others add NaN."""
    modes = [mode if mode in _REPEATING_MODES else "constant" for mode in request.geometry.modes]
    geometry = request.geometry.with_modes(modes)

    def pad(data: Any, missing: Fill) -> Any:
        return inner(data).pad(data, Request(geometry, missing, request.settings))

    padded = on_labels(pad, name, variable, bool(geometry.constant_axes))
    if not isinstance(variable.dtype, np.dtype):
        with suppress(TypeError, ValueError):  # some dtypes have no missing value, and stay objects
            padded = pd.array(padded, variable.dtype)
    return xr.Variable(variable.dims, padded, variable.attrs)


def on_labels(job: Callable[[Any, Fill], Any], name: Hashable, variable: Any, fills: bool) -> Any:
    """Return `job(data, fill)` for a coordinate.

    If `fills` is set, the fill is the dtype's missing value, such as NaN or NaT.
    """
    data, missing = data_of(variable), None
    if not isinstance(variable.dtype, np.dtype):
        data = np.asarray(data, object)
    if fills:
        # Xarray knows each dtype's missing value, and the dtype that can hold it.
        missing = xr.Variable("x", np.empty(0, data.dtype)).pad(x=(0, 1)).data[0, ...]
        data = data.astype(missing.dtype)
    try:
        return job(data, Fill((missing,)))
    except PadError as error:
        raise type(error)(f"coordinate {name!r}: {error}; drop it first") from None
