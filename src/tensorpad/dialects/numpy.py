"""`numpy.pad`, exactly: its arguments, conversions, memory order and error texts."""

from typing import Any, Unpack, assert_never

import numpy as np
from numpy.typing import NDArray

from tensorpad._native import try_pad_like_numpy
from tensorpad.backends import is_numpy_like
from tensorpad.core.arguments import Widths, as_pairs, as_plain, is_sequence, parse_arguments
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import fill_key
from tensorpad.core.limits import Limits, ModeLimits
from tensorpad.core.modes import COPY_MODES, FILL_MODES
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.fills import cast, dtype_name
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, needed_rank
from tensorpad.dialects.common.runner import runner
from tensorpad.ops.computed_function import call_on_vectors
from tensorpad.ops.computed_line import STATISTICS, Weak
from tensorpad.ops.computed_numpy import write_borders
from tensorpad.ops.pad import pad as _pad

_KEYWORDS: dict[Any, set[str]] = {
    **{mode: set() for mode in ("edge", "wrap", "empty")},
    **{mode: {"reflect_type"} for mode in ("reflect", "symmetric")},
    **{mode: {"stat_length"} for mode in STATISTICS},
    "constant": {"constant_values"},
    "linear_ramp": {"end_values"},
}
_NEGATIVE = "index can't contain negative values"
# What other libraries look up in `__array_function__`, taken before anyone can replace it.
_OVERRIDDEN = np.pad

_MOVING_MODES = ("constant", "reflect", "symmetric", "edge", "wrap")
LIMITS = Limits(dict.fromkeys(_MOVING_MODES, ModeLimits()))
OPERATOR = Operator(
    "NumPy",
    "pairs from axis 0, broadcast",
    Keywords(("pad_width",), "mode", "constant_values", columns=None),
    {mode: (mode,) for mode in _MOVING_MODES},
    LIMITS,
    convert_fill=cast,
)


def pad(
    array: Any, pad_width: Any, mode: Any = "constant", *, strict: bool = True, **kwargs: Any
) -> Any:
    """Pad as `numpy.pad` does. An array of another library gives one of that library."""
    if type(array) is np.ndarray and strict:
        fill = kwargs.get("constant_values")
        if len(kwargs) == (fill is not None):
            result = try_pad_like_numpy(array, pad_width, mode, fill)
            if result is not None:
                return result
        return _pad_ndarray(array, pad_width, mode, kwargs)
    if not strict:
        _check_keywords(mode, kwargs)
        return _pad(array, pad_width, mode, **kwargs)
    if not is_numpy_like(array):
        return _pad_other_library(array, pad_width, mode, kwargs)
    override = getattr(type(array), "__array_function__", np.ndarray.__array_function__)
    if override is not np.ndarray.__array_function__:  # arrays with units, for one
        result = override(array, _OVERRIDDEN, (type(array),), (array, pad_width, mode), kwargs)
        if result is NotImplemented:
            raise PadTypeError(f"no implementation found for 'numpy.pad' on {type(array)}")
        return result
    return pad(np.asarray(array), pad_width, mode, **kwargs)


def parse(
    pad_width: Any, mode: str = "constant", constant_values: Any = None, **context: Unpack[Context]
) -> PadSpec:
    """Return the pad that `pad` applies, if it only moves data. It needs `rank` or `shape`."""
    rank = needed_rank(context)
    widths = parse_arguments(rank, pad_width, mode, known_modes=COPY_MODES).widths
    if constant_values is not None:
        _check_keywords(mode, {"constant_values": constant_values})
        values = [v for pair in as_pairs(constant_values, rank, "constant_values") for v in pair]
        if len({fill_key(value) for value in values}) > 1:
            raise PadError("a PadSpec has one fill, so constant_values must not differ by side")
        constant_values = values[0] if values else None
    if mode == "constant" and constant_values in (None, 0) and _is_text(context.get("dtype")):
        constant_values = "0"
    return OPERATOR.spec(widths, "constant" if mode == "empty" else mode, constant_values, context)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad`, or raise if NumPy cannot express it."""
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    if fill is None and mode == "constant" and _is_text(dtype):
        fill = ""  # NumPy's default would write "0"
    widths = spec.widths or 0
    keywords = {"mode": mode} | ({} if fill is None else {"constant_values": fill})
    return Call(
        pad, {"pad_width": widths, **keywords}, code_of("np.pad", X, widths, **keywords), notes
    )


def _is_text(dtype: Any) -> bool:
    return dtype_name(dtype).startswith(("str", "bytes"))


def _pad_ndarray(array: NDArray[Any], pad_width: Any, mode: Any, keywords: dict[str, Any]) -> Any:
    pairs = _width_pairs(pad_width, array.ndim)
    widths = tuple((int(before), int(after)) for before, after in pairs)
    if callable(mode):
        padded = _in_numpy_order(array, widths, "constant", fill=_element(0, array.dtype))
        return call_on_vectors(padded, mode, pairs, range(array.ndim), keywords)

    _check_keywords(mode, keywords)
    if mode == "constant":
        values = _pairs(keywords.get("constant_values", 0), array.ndim)
        elements = {id(v): _element(v, array.dtype) for pair in values for v in pair}
        sides = [(elements[id(before)], elements[id(after)]) for before, after in values]
        return _in_numpy_order(array, widths, mode, constant_values=sides)
    if mode not in FILL_MODES and not array.size:
        for axis, size in enumerate(array.shape):
            if not size and any(widths[axis]):
                raise PadError(
                    f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
                )
        mode = "empty"
    if mode in COPY_MODES and keywords.get("reflect_type") != "odd":
        return _in_numpy_order(array, widths, mode)

    settings = _settings(mode, keywords, array.ndim)
    padded = _in_numpy_order(array, widths, "empty")
    write_borders(padded, array, widths, [mode] * array.ndim, settings)
    return padded


def _in_numpy_order(array: NDArray[Any], widths: Widths, mode: str, **keywords: Any) -> Any:
    """Pad into Fortran order if the input has only that, and into C order otherwise."""
    if not keywords:
        result = try_pad_like_numpy(array, widths, mode, None)
        if result is not None:
            return result
    if array.flags.c_contiguous and 1 not in array.shape and array.size:
        return _pad(array, widths, mode, **keywords)  # and take the memory from the pool
    shape = [size + sum(pair) for size, pair in zip(array.shape, widths, strict=True)]
    out = np.empty(shape, array.dtype, "F" if array.flags.fnc else "C")
    return _pad(array, widths, mode, out=out, **keywords)


def _check_keywords(mode: Any, keywords: dict[str, Any]) -> None:
    if callable(mode):
        return
    if mode not in _KEYWORDS:
        raise PadError(f"mode '{mode}' is not supported")
    if unsupported := set(keywords) - _KEYWORDS[mode]:
        raise PadError(f"unsupported keyword arguments for mode '{mode}': {unsupported}")


def _width_pairs(pad_width: Any, rank: int) -> Any:
    if isinstance(pad_width, dict):
        table = [(0, 0)] * rank
        for axis, entry in pad_width.items():
            pair: Any = (entry, entry) if isinstance(entry, int) else entry
            if not (isinstance(pair, tuple) and [isinstance(n, int) for n in pair] == [True] * 2):
                assert_never(entry)
            table[axis] = pair
        pad_width = table
    widths = np.asarray(pad_width)
    if widths.dtype.kind != "i":
        raise PadTypeError("`pad_width` must be of integral type.")
    return _index_pairs(widths.astype(np.intp, copy=False), rank)


def _index_pairs(indices: NDArray[np.intp], rank: int) -> Any:
    if indices.min() < 0:
        raise PadError(_NEGATIVE)
    return _pairs(indices, rank)


def _pairs(value: Any, rank: int) -> Any:
    """Broadcast to a pair per axis. Whether they hold NumPy's scalars decides later casts."""
    values = np.asarray(value)
    if values.ndim < 3 and values.size in (1, 2) and values.shape != (2, 1):
        first = values.flat[0]
        return ((first, values.flat[1] if values.size == 2 else first),) * rank
    return (values if values.shape == (rank, 2) else np.broadcast_to(values, (rank, 2))).tolist()


def _settings(mode: str, keywords: dict[str, Any], rank: int) -> Any:
    if mode == "linear_ramp":
        return [(Weak(a), Weak(b)) for a, b in _pairs(keywords.get("end_values", 0), rank)]
    if keywords.get("stat_length") is None:
        return [(None, None)] * rank
    lengths = _index_pairs(np.round(keywords["stat_length"]).astype(np.intp), rank)
    if mode in ("maximum", "minimum") and not all(map(all, lengths)):
        raise PadError("stat_length of 0 yields no value for padding")
    return lengths


def _element(value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Convert as assignment to a slice does: 300 wraps around in uint8, and 0 becomes '0'."""
    cell = np.empty(1, dtype)
    cell[:] = value
    return cell.reshape(())


def _pad_other_library(array: Any, pad_width: Any, mode: Any, keywords: dict[str, Any]) -> Any:
    """The same rules in plain Python, which a trace can follow."""
    fill = keywords.get("constant_values")
    if mode in _MOVING_MODES and not keywords:
        return _run(array, True, pad_width, mode, None)
    if mode == "constant" and len(keywords) == 1 and type(fill) in (int, float):
        return _run(array, True, pad_width, mode, fill)
    _check_keywords(mode, keywords)
    widths = _plain_widths(pad_width, array.ndim)
    if mode == "constant":
        keywords = {"constant_values": _converted(keywords.get("constant_values", 0), array.dtype)}
    elif not callable(mode) and keywords.get("reflect_type") != "odd":
        keywords.pop("reflect_type", None)
    return _pad(array, widths, mode, **keywords)


def _plain_widths(pad_width: Any, rank: int) -> Widths:
    widths = parse_arguments(rank, pad_width).widths
    if any(before < 0 or after < 0 for before, after in widths):
        raise PadError(_NEGATIVE)
    return widths


def _parse_with_one_fill(
    pad_width: Any, mode: str, fill: Any, shape: Sizes, dtype: Any, strict: bool
) -> PadSpec:
    fill = _converted(0 if fill is None else fill, dtype) if mode == "constant" else None
    return PadSpec(_plain_widths(pad_width, len(shape)), mode, fill=fill)


_run = runner(_parse_with_one_fill)


def _converted(values: Any, dtype: Any) -> Any:
    values = as_plain(values)
    if is_sequence(values):
        return [_converted(value, dtype) for value in values]
    if not is_numpy_like(values):
        return values  # it may be traced or lazy, or need a gradient
    if isinstance(dtype, np.dtype):
        return _element(np.asarray(values)[()], dtype)
    return cast(values.item() if hasattr(values, "item") else values, dtype_name(dtype))
