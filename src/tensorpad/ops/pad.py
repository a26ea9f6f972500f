"""`tp.pad`."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy import ndarray

from tensorpad._native import try_pad
from tensorpad.backends import backend_for
from tensorpad.core.arguments import Arguments, as_pairs, parse_arguments, spread
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import SideValues
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.spec import PadSpec
from tensorpad.ops.computed_plain import try_pad_computed

_MODES_OF_KEYWORD = {
    "constant_values": ("constant",),
    "end_values": ("linear_ramp",),
    "stat_length": ("maximum", "minimum", "mean", "median"),
    "reflect_type": ("reflect", "symmetric"),
}


def pad(
    array: Any,
    pad_width: Any,
    mode: str | Sequence[str] | Callable[..., object] = "constant",
    *,
    axes: int | Sequence[int] | None = None,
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
        axes: The axes that `pad_width`, `mode` and `interior` describe. All by default.
        fill: The value for constant mode: a scalar, or an array that broadcasts against the
            input and has length 1 on the padded axes. Zero by default.
        interior: The number of fill elements to put between neighbours, before the widths.
        crop_first: Apply negative widths first, and extend only what they leave.
        out: An array of the result's shape and dtype to write into.
        **numpy_keywords: `constant_values`, `end_values`, `stat_length` or `reflect_type`.

    Raises:
        PadError: If an argument is malformed, or the pad has no result.
    """
    shortcut = try_pad if type(array) is ndarray else _tensor_shortcut(array)
    if shortcut is not None:
        result = shortcut(
            array, pad_width, mode, axes, fill, interior, crop_first, out, numpy_keywords
        )
        if result is not None:
            return result
    only_widths = fill is None and out is None and type(interior) is int and not interior
    if type(array) is ndarray and only_widths:
        result = try_pad_computed(array, pad_width, mode, axes, numpy_keywords)
        if result is not None:
            return result
    backend = backend_for(array)
    array = backend.as_array(array)
    if isinstance(pad_width, PadSpec):
        plain = isinstance(mode, str) and isinstance(interior, int) and mode == "constant"
        if (
            not plain
            or interior
            or crop_first
            or numpy_keywords
            or axes is not None
            or fill is not None
        ):
            raise PadError("a PadSpec holds the whole pad; only out= can be given with it")
        spec = pad_width
        if shortcut is not None and array.ndim == len(spec.widths):
            result = shortcut(
                array, spec.widths, spec.modes, None, spec.fill, spec.interior, spec.crop_first, out
            )
            if result is not None:
                return result
        return backend.pad(array, spec, spec.fill, out)

    if callable(mode):
        from tensorpad.ops.computed import pad_with_function

        if fill is not None:
            raise PadError("fill has no meaning when mode is a function")
        parsed = _parse(array.ndim, pad_width, "empty", axes, interior)
        return pad_with_function(array, parsed, mode, crop_first, out, numpy_keywords)

    parsed = _parse(array.ndim, pad_width, mode, axes, interior)
    modes = {mode} if isinstance(mode, str) else set(parsed.modes)
    _check_keywords(numpy_keywords, modes)
    if "constant_values" in numpy_keywords:
        if fill is not None:
            raise PadError("give fill or constant_values, not both")
        fill = _fill_from_constant_values(numpy_keywords.pop("constant_values"), parsed)

    if not modes.issubset(COPY_MODES) or numpy_keywords.get("reflect_type") == "odd":
        from tensorpad.ops.computed import pad_computed

        return pad_computed(array, parsed, fill, crop_first, out, **numpy_keywords)
    spec = PadSpec(parsed.widths, parsed.modes, interior=parsed.interior, crop_first=crop_first)
    return backend.pad(array, spec, fill, out)


def _parse(rank: int, pad_width: Any, mode: Any, axes: Any, interior: Any) -> Arguments:
    parsed = parse_arguments(rank, pad_width, mode, axes, interior)
    if isinstance(pad_width, Mapping):  # NumPy's keywords and functions still go by array axis
        return Arguments(tuple(range(rank)), parsed.widths, parsed.modes, parsed.interior)
    return parsed


def _tensor_shortcut(array: object) -> Callable[..., Any] | None:
    """Return the counterpart of `try_pad` if `array` is a PyTorch tensor in eager mode."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(array, getattr(torch, "Tensor", ())):
        return None
    return None if torch.compiler.is_dynamo_compiling() else _load_tensor_shortcut()


@functools.cache
def _load_tensor_shortcut() -> Callable[..., Any]:
    from tensorpad.backends.torch import shortcut

    return shortcut.try_pad


def _check_keywords(keywords: dict[str, Any], modes: set[str]) -> None:
    for name in keywords:
        if name not in _MODES_OF_KEYWORD:
            raise PadTypeError(
                f"unknown keyword {name!r}; pad takes axes, fill, interior, crop_first, out, "
                + ", ".join(_MODES_OF_KEYWORD)
            )
        if modes.isdisjoint(_MODES_OF_KEYWORD[name]):
            raise PadError(
                f"{name} belongs to mode {' or '.join(_MODES_OF_KEYWORD[name])}, "
                f"not to {' or '.join(sorted(modes))}"
            )
    if keywords.get("reflect_type", "even") not in ("even", "odd"):
        raise PadError(f"reflect_type must be 'even' or 'odd', not {keywords['reflect_type']!r}")


def _fill_from_constant_values(values: Any, parsed: Arguments) -> Any:
    pairs = as_pairs(values, len(parsed.axes), "constant_values")
    if pairs and all(value is pairs[0][0] for pair in pairs for value in pair):
        return pairs[0][0]
    return SideValues(spread(pairs, parsed.axes, len(parsed.widths), (None, None)))
