"""How each system casts a fill to the data's dtype. The result then goes to `tp.pad`.

A rule takes a number and a dtype's name. The rules are plain Python, so that `torch.compile` can
trace them. Some systems lose digits that the dtype could hold. The rules do not imitate that
defect, and `emit` reports it.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from tensorpad.core.conversion import misfit
from tensorpad.core.dtypes import FLOATS, INTEGERS, rounded

FillRule: TypeAlias = Callable[[Any, str], Any]


def exact(value: Any, dtype: str) -> Any:
    """Return the fill unchanged, so that only `tp.pad`'s conversion applies."""
    return value


def cast(value: Any, dtype: str) -> Any:
    """A cast in C: fractions are cut off, and integers wrap around."""
    if dtype not in INTEGERS:
        return value != 0 if dtype == "bool" else value
    low, high = INTEGERS[dtype]
    # CPUs convert through an integer of at least 32 bits. If the value does not fit even that, the
    # result depends on the CPU, so we refuse it.
    if not min(low, -(2**31)) <= value <= max(high, 2**31 - 1):
        raise misfit(value, dtype)
    return (int(value) - low) % (high - low + 1) + low


def cast_halves_via_float32(value: Any, dtype: str) -> Any:
    """Like `cast`, but for a 16-bit float dtype the value is first rounded to float32."""
    return cast(_as_float32_for(value, dtype) if dtype in FLOATS else value, dtype)


def wrap_integers(value: Any, dtype: str) -> Any:
    """TensorFlow's rule: an integer wraps around, and a fraction is an error."""
    return cast(value, dtype) if isinstance(value, int) and dtype in INTEGERS else value


def cast_from_float32(value: Any, dtype: str) -> Any:
    """Like `cast`, for systems that store the fill in a float32 attribute."""
    return cast(_as_float32_for(value, dtype), dtype)


def checked_cast(value: Any, dtype: str) -> Any:
    """PyTorch's cast, which refuses a finite value outside the dtype's range."""
    if dtype in INTEGERS and not INTEGERS[dtype][0] <= value <= INTEGERS[dtype][1]:
        raise misfit(value, dtype)
    if dtype in FLOATS and value == value and FLOATS[dtype].largest < abs(value) < math.inf:
        raise misfit(value, dtype)
    return cast_halves_via_float32(value, dtype)


def clamp(value: Any, dtype: str) -> Any:
    """MIGraphX's rule: saturate and truncate. The largest float32 means the dtype's largest."""
    if dtype == "bool":
        return clamp(value, "int8") != 0
    if dtype in FLOATS:
        low, high = -FLOATS[dtype].largest, FLOATS[dtype].largest
    elif dtype in INTEGERS:
        low, high = INTEGERS[dtype]
    else:
        return value
    is_extreme = abs(rounded(value, "float32")) == FLOATS["float32"].largest
    if is_extreme or value < low or value > high:
        return high if value > 0 else low
    value = cast_from_float32(value, dtype)
    return _toward_zero(value, dtype) if dtype in ("float16", "bfloat16") else value


def saturate(value: Any, dtype: str) -> Any:
    """OpenCV's rule: round to the nearest integer, ties to even, and saturate."""
    if dtype not in INTEGERS:
        return cast_halves_via_float32(value, dtype)
    if isinstance(value, float) and math.isnan(value):
        raise misfit(value, dtype)
    low, high = INTEGERS[dtype]
    return round(min(max(value, low), high))


def _toward_zero(value: float, dtype: str) -> float:
    """Round toward zero to the precision of a float dtype."""
    if value != value:
        return value
    digits, least_exponent = FLOATS[dtype][:2]
    step = math.ldexp(1, max(math.frexp(value)[1], least_exponent) - digits)
    return math.copysign(abs(value) // step * step, value)


def _as_float32_for(value: Any, dtype: str) -> Any:
    """Round to float32, unless that would lose digits which `dtype` can hold."""
    if dtype in INTEGERS:
        low, high = INTEGERS[dtype]
        finer = low <= value <= high and abs(value) > 2**24
    else:
        finer = dtype not in FLOATS or dtype == "float64"
    return value if finer else rounded(value, "float32")
