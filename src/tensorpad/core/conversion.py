"""The rule for converting a fill to a dtype: floats are rounded, and any other loss is an error.

Python numbers are converted in plain Python, because `torch.compile` would trace calls to NumPy
instead of running them. Libraries then receive only values that their dtype holds exactly, so a
fill has the same bits in every library, compiled or not.
"""

import math
import reprlib
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.core import foreign
from tensorpad.core.cache import cached
from tensorpad.core.dtypes import COMPLEX_PARTS, FLOATS, IN_NUMPY, INTEGERS, kind_of, rounded
from tensorpad.core.errors import PadError, PadTypeError, warn
from tensorpad.core.fills import leaves, map_leaves

_PLAIN = (int, float, bool, complex, str, bytes, np.ndarray)


def exact_fill(fill: Any, dtype: np.dtype[Any] | str) -> Any:
    """Return `fill` as values of `dtype`, or raise a `PadError`.

    If `dtype` is a NumPy dtype, the result is an array, which callers must not write to. If it is a
    name, the result is a number, nested lists of numbers, or a NumPy array.
    """
    if fill is None:
        return 0 if isinstance(dtype, str) else np.zeros((), dtype)
    if type(fill) is np.ndarray and not isinstance(dtype, str) and fill.dtype == dtype:
        return fill
    try:
        if not isinstance(dtype, str) and dtype.kind == "O":  # not cached: objects are mutable
            return np.array(fill, dtype)
        values, overflows = _converted(dtype, fill)
    except PadError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise misfit(fill, dtype, error) from None
    if overflows and foreign.active_compiler() is None:
        warn(f"overflow: the fill {reprlib.repr(fill)} is infinite in {dtype}", RuntimeWarning)
    return values


def exact_number(value: Any, dtype: str) -> Any:
    """Convert one number to a real dtype. For any other dtype, return it unchanged."""
    try:
        return _number(value, dtype) if kind_of(dtype) not in ("", "complex") else value
    except (TypeError, ValueError, OverflowError) as error:
        raise misfit(value, dtype, error) from None


def check_extremes(extremes: list[Any], dtype: str) -> None:
    """Check that an array can be converted to `dtype`, given its minimum and maximum."""
    for value in extremes:
        try:
            converted = _number(value, dtype)
        except (ValueError, OverflowError) as error:
            raise PadError(f"the value {value} does not fit {dtype}: {error}") from None
        if abs(converted) == math.inf != abs(value):
            warn(f"overflow: the value {value} is infinite in {dtype}", RuntimeWarning)


def misfit(fill: Any, dtype: object, cause: Exception | str = "it is out of range") -> PadError:
    kind = PadTypeError if isinstance(cause, TypeError) else PadError
    return kind(f"fill {reprlib.repr(fill)} does not fit {dtype}: {cause}")


@cached
def _converted(dtype: np.dtype[Any] | str, fill: Any) -> tuple[Any, bool]:
    """Return the values, and whether a finite one has become infinite."""
    fill = map_leaves(_on_host, fill)
    if not isinstance(dtype, str):
        values = _array(fill, dtype)
    elif isinstance(fill, (np.ndarray, np.generic)) and dtype in IN_NUMPY:
        values = _array(fill, IN_NUMPY[dtype])
        # A NaN stays an array, which keeps its payload bits.
        values = values if values.ndim or values != values else values.item()
    else:
        values = _numbers(fill, dtype)
    is_float = kind_of(dtype if isinstance(dtype, str) else dtype.name) in ("float", "complex")
    return values, is_float and 0 < _infinities(values) > _infinities(fill)


def _infinities(values: Any) -> int:
    count = 0
    for value in leaves(values):
        if isinstance(value, (np.ndarray, np.generic)):
            count += int(np.count_nonzero(np.abs(value) == math.inf))
        elif value == value and abs(value) == math.inf:  # a compiler may refuse to compare NaN
            count += 1
    return count


def _on_host(value: Any) -> Any:
    """Return another library's array as NumPy's, and anything else as it is."""
    if type(value) in _PLAIN or isinstance(value, np.generic):
        return value
    reader = foreign.reader_for(value)
    return reader.to_numpy(value) if reader.carries or hasattr(value, "shape") else value


def _numbers(fill: Any, dtype: str) -> Any:
    if isinstance(fill, (np.ndarray, np.generic)):
        if fill.dtype.kind in "mM":
            raise TypeError("it is not a number")
        fill = fill.tolist()
    if isinstance(fill, (tuple, list, range)):
        return [_numbers(entry, dtype) for entry in fill]
    return _number(fill, dtype)


def _number(value: Any, dtype: str) -> Any:
    if not isinstance(value, (int, float, complex, Number)):
        raise TypeError("it is not a number")
    if not kind_of(dtype):  # a dtype that we have no limits for, such as longdouble
        return value.real if isinstance(value, complex) and not value.imag else value
    if dtype in COMPLEX_PARTS:
        real, imaginary = (value.real, value.imag) if isinstance(value, complex) else (value, 0)
        return complex(_float(real, COMPLEX_PARTS[dtype]), _float(imaginary, COMPLEX_PARTS[dtype]))
    if isinstance(value, complex):
        if value.imag:
            raise ValueError("it has an imaginary part")
        value = value.real
    if dtype in FLOATS:
        return _float(value, dtype)
    whole = int(value)
    if whole != value:
        raise ValueError("it is not a whole number")
    low, high = INTEGERS.get(dtype, (0, 1))
    if not low <= whole <= high:
        raise ValueError("it is out of range")
    return bool(whole) if dtype == "bool" else whole


def _float(value: Any, dtype: str) -> float:
    form = FLOATS[dtype]
    number = rounded(value if isinstance(value, int) else float(value), dtype)
    if number != number:
        fits = form.has_nan
    else:
        fits = (form.has_infinity or abs(number) < math.inf) and (form.is_signed or number > 0)
    if not fits:
        raise ValueError("it is out of range")
    return number


def _array(fill: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(fill, (np.ndarray, np.generic)) and fill.dtype == dtype:
        return np.array(fill, dtype)
    if dtype.kind in "fc" or kind_of(dtype.name):
        return _array_of_numbers(fill, dtype)
    if dtype.kind in "SU":
        text = np.array(fill, dtype.kind)
        if (text.astype(dtype) != text).any():
            raise ValueError("it is too long")
        return text.astype(dtype)
    if dtype.kind in "mM":
        return _times(fill, dtype)
    if dtype.names:
        return _records(fill, dtype)
    if dtype.kind == "V" and isinstance(fill, bytes) and len(fill) > dtype.itemsize:
        raise ValueError("it is too long")
    return np.array(fill, dtype)


def _array_of_numbers(fill: Any, dtype: np.dtype[Any]) -> Any:
    """Convert a numeric fill. Arrays use NumPy's cast, which rounds the same and is far faster."""
    if isinstance(fill, list) and all(type(value) is float for value in leaves(fill)):
        fill = np.array(fill)
    is_real = isinstance(fill, np.ndarray) and fill.dtype.kind in "biuf"
    if is_real and not fill.size:  # `tolist` would lose the axes of an empty array
        return fill.astype(dtype)
    if not (is_real and dtype.name in IN_NUMPY):
        return np.array(_numbers(fill, dtype.name), dtype)
    if dtype.kind in "fc":
        with np.errstate(over="ignore"):
            return fill.astype(dtype)
    _numbers([fill.min(), fill.max()], dtype.name)
    converted = fill.astype(dtype)
    if (converted != fill).any():
        raise ValueError("it is not a whole number")
    return converted


def _records(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Convert a fill to a structured dtype.

    A tuple is matched to the fields by position, and a record by name. A single value fills all
    fields.
    """
    names = dtype.names or ()
    if isinstance(fill, list):
        return np.array([_records(entry, dtype) for entry in fill], dtype)
    shape: tuple[int, ...] = ()
    if isinstance(fill, (np.ndarray, np.generic)) and fill.dtype.names:
        if sorted(fill.dtype.names) != sorted(names):
            raise ValueError(f"it has the fields {fill.dtype.names}, not {names}")
        given: Any = np.asarray(fill)
        shape, fill = fill.shape, tuple(given[name] for name in names)
    elif isinstance(fill, np.ndarray) and fill.ndim:
        return _records(fill.tolist(), dtype)
    elif not isinstance(fill, tuple):
        fill = (fill,) * len(names)
    if len(fill) != len(names):
        raise ValueError(f"it has {len(fill)} values for {len(names)} fields")
    records = np.zeros(shape, dtype)
    for name, value in zip(names, fill, strict=True):
        records[name] = _array(value, dtype[name].base)
    return records


def _times(fill: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    converted = np.array(fill, dtype)
    if np.asarray(fill).dtype.kind in "biu":  # a count of the dtype's own units
        return converted
    if isinstance(fill, str) and (dtype.kind == "m" or np.isnat(converted)):  # a count, or "NaT"
        return converted
    given = np.array(fill, dtype.char)  # in the unit that it came with
    if not np.array_equal(converted.astype(given.dtype), given, equal_nan=True):
        raise ValueError("it is out of range, or finer than the dtype's unit of time")
    return converted
