"""`tp.fill_border`."""

from typing import Any

from numpy import ndarray

from tensorpad._native import try_fill_border
from tensorpad.backends import backend_for
from tensorpad.backends.deferring import Deferred, unconverted
from tensorpad.core.arguments import rank_of
from tensorpad.core.errors import PadError
from tensorpad.core.request import parse_request
from tensorpad.core.spec import PadSpec
from tensorpad.ops.signatures import Axes, Mode


@unconverted
def fill_border(
    array: Any,
    pad_width: Any,
    mode: Mode = "constant",
    *,
    axes: Axes = None,
    fill: Any = None,
    **numpy_keywords: Any,
) -> Any:
    """Rewrite the border of `array` from its interior, in place, and return `array`.

    Afterwards it equals `pad(unpad(array, pad_width), pad_width, mode)`. The modes that copy, such
    as "wrap", write only the border. The arguments are those of `pad`.

    Raises:
        PadError: If `array` cannot be written in place, or the widths do not fit in it. Nothing
            is written then.
    """
    is_plain = type(array) is ndarray and not numpy_keywords
    if is_plain and try_fill_border(array, pad_width, mode, axes, fill) is array:
        return array
    try:
        backend = backend_for(array)
        backend.check_mutable(array)
        dims = backend.dims(array)
        if isinstance(pad_width, PadSpec):
            if any(pad_width.interior):
                raise PadError("fill_border writes a border, and takes no interior padding")
            widths, modes, value, _, _ = pad_width.as_arguments(
                rank_of(dims), mode, axes, fill, keywords=numpy_keywords
            )
            return fill_border(array, widths, modes, fill=value)
        request = parse_request(dims, pad_width, mode, axes, fill, 0, False, numpy_keywords)
        backend.fill_border(array, request)
    except Deferred as deferred:
        keywords = {"axes": axes, "fill": fill, **numpy_keywords}
        array = deferred.record(fill_border, array, pad_width, mode, **keywords)
    return array
