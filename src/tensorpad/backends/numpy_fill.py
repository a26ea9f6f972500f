"""Fills converted to a NumPy dtype, without silent loss."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import PadError, PadTypeError


def exact_fill(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return `fill` as an array of `dtype`. Floats round; what would be cut or wrap is an error."""
    if fill is None:
        return np.zeros((), dtype)
    if hasattr(fill, "hardmask") and fill.mask.any():
        raise PadError("a masked fill needs a masked array")
    if getattr(fill, "dtype", None) is not None and fill.dtype == dtype:
        return np.asarray(fill)
    try:
        return _convert(fill, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        kind = PadTypeError if isinstance(error, TypeError) else PadError
        raise kind(f"fill {reprlib.repr(fill)} does not fit {dtype}: {error}") from None


def _convert(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "biu" or dtype.name.startswith(("int", "uint")):  # ml_dtypes' int4 too
        return _integers(fill, dtype)
    if dtype.kind in "SU":
        text = np.array(fill, dtype.kind)
        if (text.astype(dtype) != text).any():
            raise ValueError("it is too long")
        return text.astype(dtype)
    if dtype.kind in "fc" or "float" in dtype.name:
        return _floats(fill, dtype)
    if dtype.names and isinstance(fill, tuple) and len(fill) == len(dtype.names):
        fields = dict(zip(dtype.names, fill, strict=True))
    elif dtype.names and isinstance(fill, (int, float)):
        fields = dict.fromkeys(dtype.names, fill)
    else:
        return np.array(fill, dtype)
    record = np.zeros((), dtype)
    for name, value in fields.items():
        record[name] = _convert(value, dtype[name].base)
    return record


def _integers(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    # As objects, so that a list of large integers and floats does not meet in float64.
    values = np.array(fill, object)
    whole = [int(value.real if isinstance(value, complex) else value) for value in values.flat]
    if whole != list(values.flat):
        raise ValueError("it is not a whole number")
    converted = np.array(whole, dtype)
    if converted.tolist() != whole:
        raise ValueError("it is out of range")
    return converted.reshape(values.shape)


def _floats(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    values = np.asarray(fill)
    if values.dtype.kind in "SUTmM":
        raise TypeError("it is not a number")
    if values.dtype.kind == "O" and any(value is None for value in values.flat):
        raise TypeError("it holds None")
    if values.dtype.kind == "c" and dtype.kind != "c":
        if values.imag.any():
            raise ValueError("it has an imaginary part")
        values = values.real
    return values.astype(dtype)
