"""Fills converted to an array of any library, by the rule of `numpy_fill`."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorpad.backends.namespace import device_of, is_array, namespace
from tensorpad.backends.numpy_fill import exact_fill
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import SideValues, check_fill_shape
from tensorpad.core.spec import PadSpec


def side_fills(array: Any, spec: PadSpec, fill: Any) -> list[tuple[Any, Any]]:
    """Return each axis's fills before and after the data: checked arrays, or `None` for zero."""
    sides: list[tuple[Any, Any]] = [(None, None)] * spec.rank
    axes = [axis for axis in spec.extended_axes if spec.modes[axis] == "constant"]
    if isinstance(fill, SideValues):
        for axis in axes:
            before, after = (_checked(value, array, spec.padded_axes) for value in fill.pairs[axis])
            sides[axis] = (before, after)
    elif axes:
        value = _checked(fill, array, spec.padded_axes)
        for axis in axes:
            sides[axis] = (value, value)
    return sides


def fill_like(fill: Any, array: Any) -> Any:
    """Return `fill` with the library, dtype and device of `array`, without silent loss."""
    xp, dtype, device = namespace(array), array.dtype, device_of(array)
    if fill is None:
        return xp.zeros((), dtype=dtype, device=device)
    if xp is np:
        return exact_fill(fill, dtype)
    if _belongs_to(xp, fill):
        return _cast(xp, fill, dtype, device)
    if isinstance(fill, (tuple, list)) and _holds_array_of(xp, fill):
        return xp.stack([fill_like(entry, array) for entry in fill])
    if isinstance(dtype, np.dtype):
        return xp.asarray(exact_fill(fill, dtype), device=device)
    return _from_numbers(xp, fill, dtype, device)


def _checked(fill: Any, array: Any, padded_axes: Sequence[int]) -> Any:
    if fill is None:
        return None
    value = fill_like(fill, array)
    check_fill_shape(value.shape, array.shape, padded_axes)
    return value


def _belongs_to(xp: Any, value: Any) -> bool:
    if isinstance(value, (int, float, complex, tuple, list, np.ndarray, np.generic)):
        return False
    return is_array(value) and namespace(value) is xp


def _holds_array_of(xp: Any, fill: Any) -> bool:
    if isinstance(fill, (tuple, list)):
        return any(_holds_array_of(xp, entry) for entry in fill)
    return _belongs_to(xp, fill)


def _cast(xp: Any, fill: Any, dtype: Any, device: Any) -> Any:
    """Convert an array of the same library. It is read only if its dtype leaves a doubt."""
    if fill.dtype != dtype and not _always_fits(xp, fill.dtype, dtype):
        try:
            numbers = _to_numbers(xp, fill)
        except (TypeError, RuntimeError) as error:
            raise PadTypeError(
                f"a {fill.dtype} fill may not fit {dtype}, and its values are not known yet; "
                f"cast it to {dtype} first"
            ) from error
        return _from_numbers(xp, numbers, dtype, device)
    if fill.dtype != dtype:
        fill = xp.astype(fill, dtype)
    if device is None or device_of(fill) == device:
        return fill

    from array_api_compat import to_device

    return to_device(fill, device)


def _always_fits(xp: Any, source: Any, target: Any) -> bool:
    if xp.isdtype(source, "bool") or xp.isdtype(target, "complex floating"):
        return True
    if xp.isdtype(target, "real floating"):
        return not xp.isdtype(source, "complex floating")
    if not (xp.isdtype(source, "integral") and xp.isdtype(target, "integral")):
        return False
    narrow, wide = xp.iinfo(source), xp.iinfo(target)
    return bool(wide.min <= narrow.min and narrow.max <= wide.max)


def _to_numbers(xp: Any, fill: Any) -> Any:
    if hasattr(fill, "compute"):
        raise TypeError("reading it would start a computation")
    if hasattr(fill, "tolist"):
        return fill.tolist()
    if fill.ndim:
        return [_to_numbers(xp, fill[index, ...]) for index in range(fill.shape[0])]
    if xp.isdtype(fill.dtype, "integral"):
        return int(fill)
    return complex(fill) if xp.isdtype(fill.dtype, "complex floating") else float(fill)


def _from_numbers(xp: Any, fill: Any, dtype: Any, device: Any) -> Any:
    """Convert in plain Python, since a trace would record NumPy calls instead of running them."""
    try:
        exact = _exact_numbers(xp, fill, dtype)
        if isinstance(exact, list) or not _is_in_range(xp, exact, dtype):
            return xp.asarray(exact, dtype=dtype, device=device)
    except (TypeError, ValueError, OverflowError) as error:
        kind = PadTypeError if isinstance(error, TypeError) else PadError
        raise kind(f"fill {reprlib.repr(fill)} does not fit {dtype}: {error}") from None
    return xp.full((), exact, dtype=dtype, device=device)  # needs no transfer from the host


def _is_in_range(xp: Any, number: Any, dtype: Any) -> bool:
    """Whether `full` takes `number`. PyTorch's refuses to round to infinity."""
    if isinstance(number, int):
        return number < 2**63
    return bool(abs(number) <= xp.finfo(dtype).max)


def _exact_numbers(xp: Any, fill: Any, dtype: Any) -> Any:
    if not isinstance(fill, (int, float, complex)) and hasattr(fill, "tolist"):
        fill = fill.tolist()
    if isinstance(fill, (tuple, list, range)):
        return [_exact_numbers(xp, entry, dtype) for entry in fill]
    if fill is None or isinstance(fill, (str, bytes)):
        raise TypeError("it is not a number")
    if xp.isdtype(dtype, "complex floating"):
        return complex(fill)
    if isinstance(fill, complex):
        if fill.imag:
            raise ValueError("it has an imaginary part")
        fill = fill.real
    if xp.isdtype(dtype, "real floating"):
        return float(fill)
    whole = int(fill)
    if whole != fill:
        raise ValueError("it is not a whole number")
    is_bool = xp.isdtype(dtype, "bool")
    if not (whole in (0, 1) if is_bool else xp.iinfo(dtype).min <= whole <= xp.iinfo(dtype).max):
        raise ValueError("it is out of range")
    return bool(whole) if is_bool else whole
