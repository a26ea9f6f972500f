"""How each system turns a fill into an element.

A rule takes a number and a dtype's name. All is plain Python, which `torch.compile` can follow.
No rule loses digits that the dtype could hold: that is a defect, and `emit` reports it.
"""

import math
import reprlib
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorpad.core.errors import PadError

FillRule: TypeAlias = Callable[[Any, str], Any]


class _Format(NamedTuple):
    digits: int
    least_exponent: int  # of a normal number, as `math.frexp` counts
    largest: float


FLOAT32_MAX = 3.4028234663852886e38
_FLOATS = {
    "float64": _Format(53, -1021, sys.float_info.max),
    "float32": _Format(24, -125, FLOAT32_MAX),
    "bfloat16": _Format(8, -125, 3.3895313892515355e38),
    "float16": _Format(11, -13, 65504.0),
    "float8_e4m3fn": _Format(4, -5, 448.0),
    "float8_e4m3fnuz": _Format(4, -6, 240.0),
    "float8_e5m2": _Format(3, -13, 57344.0),
    "float8_e5m2fnuz": _Format(3, -14, 57344.0),
}
_INTEGERS = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (4, 8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (4, 8, 16, 32, 64)},
}


def dtype_name(dtype: Any) -> str:
    """Return NumPy's name for a dtype of any library."""
    if isinstance(dtype, (type, str)):
        with suppress(TypeError, ValueError, SyntaxError):  # it need not know "bfloat16"
            dtype = np.dtype(dtype)
    return str(getattr(dtype, "name", dtype)).rpartition(".")[2]


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """Return NumPy's dtype for a name, or for a dtype of any library."""
    try:
        return np.dtype(dtype if isinstance(dtype, (str, np.dtype)) else dtype_name(dtype))
    except (TypeError, ValueError, SyntaxError):
        raise PadError(f"unknown dtype {dtype!r}") from None


def check_dtype(dtype: Any) -> None:
    """Refuse a misspelt name, which would pass for a dtype that holds every fill."""
    if isinstance(dtype, str) and dtype not in _FLOATS and dtype not in _INTEGERS:
        numpy_dtype(dtype)


def stored(value: Any, dtype: str) -> Any:
    """Return what `tp.pad` writes: floats round, and an integer dtype must hold the value."""
    if dtype not in _FLOATS and dtype not in _INTEGERS and dtype != "bool":
        return value
    if not isinstance(value, (int, float)):
        raise _misfit(value, dtype)
    if dtype in _FLOATS:
        return _rounded(value, _FLOATS[dtype])
    low, high = _INTEGERS.get(dtype, (0, 1))
    if not low <= value <= high or value != int(value):
        raise _misfit(value, dtype)
    return bool(value) if dtype == "bool" else int(value)


def exact(value: Any, dtype: str) -> Any:
    """Leave the fill to `tp.pad`'s rule."""
    return value


def cast(value: Any, dtype: str) -> Any:
    """A cast in C: fractions are cut off, and integers wrap around."""
    if dtype not in _INTEGERS:
        return value != 0 if dtype == "bool" else value
    low, high = _INTEGERS[dtype]
    # Processors go through 32 bits or more, and disagree about what does not fit there.
    if not min(low, -(2**31)) <= value <= max(high, 2**31 - 1):
        raise _misfit(value, dtype)
    return (int(value) - low) % (high - low + 1) + low


def wrap_integers(value: Any, dtype: str) -> Any:
    """TensorFlow's rule: an integer wraps around, and a fraction is an error."""
    return cast(value, dtype) if isinstance(value, int) and dtype in _INTEGERS else value


def cast_from_float32(value: Any, dtype: str) -> Any:
    """A cast of a float32 attribute."""
    return cast(_as_float32_for(value, dtype), dtype)


def checked_cast(value: Any, dtype: str) -> Any:
    """PyTorch's cast, which refuses a finite value outside the dtype's range."""
    if dtype in _INTEGERS and not _INTEGERS[dtype][0] <= value <= _INTEGERS[dtype][1]:
        raise _misfit(value, dtype)
    if dtype in _FLOATS and _FLOATS[dtype].largest < abs(value) < math.inf:
        raise _misfit(value, dtype)
    return cast(_as_float32_for(value, dtype) if dtype in _FLOATS else value, dtype)


def clamp(value: Any, dtype: str) -> Any:
    """MIGraphX's rule: saturate, and read float32's extremes as those of the dtype."""
    if dtype in _FLOATS:
        low, high = -_FLOATS[dtype].largest, _FLOATS[dtype].largest
    elif dtype in _INTEGERS or dtype == "bool":
        low, high = _INTEGERS.get(dtype, (False, True))
    else:
        return value
    if abs(_rounded(value, _FLOATS["float32"])) == FLOAT32_MAX or value < low or value > high:
        return high if value > 0 else low
    return cast_from_float32(value, dtype)


def saturate(value: Any, dtype: str) -> Any:
    """OpenCV's rule: round to the nearest integer, ties to even, and saturate."""
    if dtype not in _INTEGERS:
        return cast(_as_float32_for(value, dtype) if dtype in _FLOATS else value, dtype)
    if isinstance(value, float) and math.isnan(value):
        raise _misfit(value, dtype)
    low, high = _INTEGERS[dtype]
    return round(min(max(value, low), high))


def _as_float32_for(value: Any, dtype: str) -> Any:
    """Round to float32 on the way to a dtype that is no finer."""
    if dtype in _INTEGERS:
        low, high = _INTEGERS[dtype]
        finer = low <= value <= high and abs(value) > 2**24
    else:
        finer = dtype not in _FLOATS or dtype == "float64"
    return value if finer else _rounded(value, _FLOATS["float32"])


def _rounded(value: Any, form: _Format) -> float:
    if abs(value) > sys.float_info.max:
        return math.inf if value > 0 else -math.inf
    if value == 0 or math.isnan(value) or form.digits == 53:
        return float(value)
    step = math.ldexp(1, max(math.frexp(value)[1], form.least_exponent) - form.digits)
    magnitude = round(abs(value) / step) * step
    return math.copysign(magnitude if magnitude <= form.largest else math.inf, value)


def _misfit(value: Any, dtype: str) -> PadError:
    return PadError(f"fill {reprlib.repr(value)} does not fit {dtype}")
