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
    if dtype.kind in "mM":
        return _times(fill, dtype)
    if dtype.names:
        return _record(fill, dtype)
    if dtype.kind == "V" and isinstance(fill, bytes) and len(fill) > dtype.itemsize:
        raise ValueError("it is too long")
    return np.array(fill, dtype)


def _record(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    names = dtype.names or ()
    if isinstance(fill, (np.generic, np.ndarray)) and not fill.ndim:
        scalar = np.asarray(fill)[()]
        fill = tuple(scalar) if fill.dtype.names else scalar
    if isinstance(fill, (int, float, np.number)):
        fill = (fill,) * len(names)
    if not isinstance(fill, tuple) or len(fill) != len(names):
        return np.array(fill, dtype)
    record = np.zeros((), dtype)
    for name, value in zip(names, fill, strict=True):
        record[name] = _convert(value, dtype[name].base)
    return record


def _times(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    converted = np.array(fill, dtype)
    if np.asarray(fill).dtype.kind in "biu":  # a count of the dtype's own units
        return converted
    if isinstance(fill, str) and (dtype.kind == "m" or np.isnat(converted)):  # a count, or "NaT"
        return converted
    given = np.array(fill, dtype.char)  # in the unit that it came with
    if not np.array_equal(converted.astype(given.dtype), given, equal_nan=True):
        raise ValueError("it is out of range, or finer than the unit")
    return converted


def _integers(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    if type(fill) is np.ndarray and fill.dtype.kind in "biu" and dtype.kind in "biu":
        converted = fill.astype(dtype)  # a whole plane would be slow as objects
        if (converted != fill).any():
            raise ValueError("it is out of range")
        return converted
    # As objects, so that a list of large integers and floats does not meet in float64.
    values = np.array(fill, object)
    whole = [int(getattr(value, "real", value)) for value in values.flat]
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
    converted = values.astype(dtype)
    # Most 8-bit floats have no infinity, and give NaN for what is too large.
    if dtype.itemsize == 1 and (np.isnan(converted) & (values == values)).any():
        raise ValueError("it is out of range")
    return converted
