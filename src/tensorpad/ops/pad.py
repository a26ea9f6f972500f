"""`tp.pad`."""

from collections.abc import Sequence
from typing import Any

from numpy import ndarray

from tensorpad._native import try_pad
from tensorpad.backends import backend_for
from tensorpad.backends.deferring import Deferred, unconverted
from tensorpad.core.arguments import rank_of
from tensorpad.core.request import parse_request
from tensorpad.core.spec import PadSpec
from tensorpad.ops.signatures import Axes, Mode


@unconverted
def pad(
    array: Any,
    pad_width: Any,
    mode: Mode = "constant",
    *,
    axes: Axes = None,
    fill: Any = None,
    interior: int | Sequence[int] = 0,
    crop_first: bool = False,
    out: Any = None,
    **numpy_keywords: Any,
) -> Any:
    """Pad `array`, and return a new array of the same kind, dtype, device and memory order.

    Args:
        array: An array of any supported library, or anything that NumPy turns into one.
        pad_width: A width, a (before, after) pair, a pair per axis, an `{axis: widths}` dict or
            a `PadSpec`. Widths may exceed the axis. Negative widths crop.
        mode: One of NumPy's modes, one per axis, or a function as in `numpy.pad`.
        axes: The axes that `pad_width`, `mode` and `interior` describe, by number or, for
            xarray, by name. All by default.
        fill: The value for constant mode: a scalar, or an array that broadcasts against the
            input and has length 1 on the padded axes. Zero by default.
        interior: The number of fill elements to put between neighbouring elements. It is applied
            before the widths, and needs constant mode.
        crop_first: Apply negative widths first, and extend only the data that remains.
        out: An array of the result's shape and dtype to write into.
        **numpy_keywords: `constant_values`, `end_values`, `stat_length` or `reflect_type`.

    Raises:
        PadError: If an argument is malformed, or the pad has no result.
    """
    shortcut = try_pad if type(array) is ndarray else backend_for(array).try_pad
    result = shortcut(array, pad_width, mode, axes, fill, interior, crop_first, out, numpy_keywords)
    if result is not None:
        return result
    try:
        backend = backend_for(array)
        given, array = array, backend.as_array(array)
        dims, is_spec = backend.dims(array), isinstance(pad_width, PadSpec)
        if is_spec:
            pad_width, mode, fill, interior, crop_first = pad_width.as_arguments(
                rank_of(dims), mode, axes, fill, interior, crop_first, numpy_keywords
            )
        call = pad_width, mode, axes, fill, interior, crop_first
        if is_spec or array is not given:  # the fast path may accept the converted arguments
            result = backend.try_pad(array, *call, out, numpy_keywords)
        if result is None:
            result = backend.pad(array, parse_request(dims, *call, numpy_keywords), out)
        return result
    except Deferred as deferred:
        keywords = {"fill": fill, "interior": interior, "crop_first": crop_first, "out": out}
        return deferred.record(pad, array, pad_width, mode, axes=axes, **keywords, **numpy_keywords)
