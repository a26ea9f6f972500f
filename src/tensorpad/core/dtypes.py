"""The range and precision of each numeric dtype, by its name in NumPy or ml_dtypes."""

import math
import sys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tensorpad.core.errors import PadError


class FloatFormat(NamedTuple):
    digits: int
    least_exponent: int  # of a normal number, as `math.frexp` counts
    largest: float
    has_infinity: bool = True
    has_nan: bool = True
    is_signed: bool = True  # an unsigned format cannot represent zero either


FLOATS = {
    "float64": FloatFormat(53, -1021, sys.float_info.max),
    "float32": FloatFormat(24, -125, 3.4028234663852886e38),
    "bfloat16": FloatFormat(8, -125, 3.3895313892515355e38),
    "float16": FloatFormat(11, -13, 65504.0),
    "float8_e3m4": FloatFormat(5, -1, 15.5),
    "float8_e4m3": FloatFormat(4, -5, 240.0),
    "float8_e5m2": FloatFormat(3, -13, 57344.0),
    "float8_e4m3fn": FloatFormat(4, -5, 448.0, has_infinity=False),
    "float8_e4m3fnuz": FloatFormat(4, -6, 240.0, has_infinity=False),
    "float8_e4m3b11fnuz": FloatFormat(4, -9, 30.0, has_infinity=False),
    "float8_e5m2fnuz": FloatFormat(3, -14, 57344.0, has_infinity=False),
    "float8_e8m0fnu": FloatFormat(1, -126, 2.0**127, has_infinity=False, is_signed=False),
    "float6_e2m3fn": FloatFormat(4, 1, 7.5, has_infinity=False, has_nan=False),
    "float6_e3m2fn": FloatFormat(3, -1, 28.0, has_infinity=False, has_nan=False),
    "float4_e2m1fn": FloatFormat(2, 1, 6.0, has_infinity=False, has_nan=False),
}
COMPLEX_PARTS = {"complex128": "float64", "complex64": "float32", "complex32": "float16"}
_BITS = (1, 2, 4, 8, 16, 32, 64)
INTEGERS: dict[str, tuple[int, int]] = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in _BITS},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in _BITS},
}
IN_NUMPY = {np.dtype(code).name: np.dtype(np.dtype(code).name) for code in "?bhiqBHIQefdFD"}
_NAMES = {np.dtype(code).num: np.dtype(code).name for code in "?bhilqBHILQefdFD"}


def dtype_name(dtype: Any) -> str:
    """Return NumPy's name for a dtype of any library."""
    if isinstance(dtype, str) and kind_of(dtype):
        return dtype
    if isinstance(dtype, np.dtype) and dtype.num in _NAMES:  # `dtype.name` is slow
        return _NAMES[dtype.num]
    if isinstance(dtype, (type, str)):
        with suppress(TypeError, ValueError, SyntaxError):
            dtype = np.dtype(dtype)
    return str(getattr(dtype, "name", dtype)).rpartition(".")[2]


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """Return NumPy's dtype for a name, or for a dtype of any library."""
    try:
        return np.dtype(dtype if isinstance(dtype, (str, np.dtype)) else dtype_name(dtype))
    except (TypeError, ValueError, SyntaxError):
        raise PadError(f"unknown dtype {dtype!r}") from None


def number_dtype(dtype: Any) -> str:
    """Return NumPy's name for a user's `dtype=` argument, or raise if it is not numeric."""
    if not kind_of(name := dtype_name(dtype)):
        raise PadError(f"dtype must be a dtype of numbers, such as 'float32', not {dtype!r}")
    return name


def check_dtype(dtype: Any) -> None:
    """Refuse a misspelt dtype name. It would otherwise count as a dtype that holds any fill."""
    if isinstance(dtype, str) and not kind_of(dtype):
        numpy_dtype(dtype)


def kind_of(name: str) -> str:
    """Return "bool", "integer", "float" or "complex", or "" for any other dtype."""
    if name in FLOATS:
        return "float"
    if name in INTEGERS:
        return "integer"
    return "complex" if name in COMPLEX_PARTS else "bool" if name == "bool" else ""


def always_fits(source: str, target: str) -> bool:
    """Whether every value of the dtype `source` is a valid fill for `target`."""
    if source == "bool" or target in COMPLEX_PARTS:
        return True
    if target in FLOATS:
        return source not in COMPLEX_PARTS and FLOATS[target].has_infinity
    if source not in INTEGERS or target not in INTEGERS:
        return False
    (low, high), (lowest, highest) = INTEGERS[source], INTEGERS[target]
    return lowest <= low and high <= highest


def has_range_of(source: str, target: str) -> bool:
    """Whether every value of `source` converts to `target` without overflow. Rounding is fine."""
    if not always_fits(source, target):
        return False
    source, target = COMPLEX_PARTS.get(source, source), COMPLEX_PARTS.get(target, target)
    if source == "bool" or target not in FLOATS:
        return True
    largest = FLOATS[source].largest if source in FLOATS else INTEGERS.get(source, (0, math.inf))[1]
    # bfloat16 counts as having the range of float32: their largest values differ only by rounding.
    return largest <= FLOATS["float32" if target == "bfloat16" else target].largest


def rounded(value: float, dtype: str) -> float:
    """Return the nearest value of a float dtype, ties to even, or infinity beyond its range."""
    digits, least_exponent, largest = FLOATS[dtype][:3]
    if value != value or value == 0:
        return float(value)
    if abs(value) > sys.float_info.max:
        return math.inf if value > 0 else -math.inf
    if isinstance(value, int) and abs(value) > 2**53:  # going through a double would round twice
        unit = 1 << (abs(value).bit_length() - digits)
        steps, rest = divmod(abs(value), unit)
        magnitude: float = (steps + (2 * rest + steps % 2 > unit)) * unit
    else:
        step = math.ldexp(1, max(math.frexp(value)[1], least_exponent) - digits)
        magnitude = round(abs(value) / step) * step
    return math.copysign(magnitude if magnitude <= largest else math.inf, value)
