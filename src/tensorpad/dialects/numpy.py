"""`numpy.pad`, exactly: its arguments, conversions, memory order and error texts."""

from types import MappingProxyType
from typing import Any, Unpack, assert_never

import numpy as np
from numpy.typing import NDArray

from tensorpad._native import try_pad_like_numpy
from tensorpad.backends import NUMPY, backend_for
from tensorpad.backends.deferring import Deferred, unconverted
from tensorpad.core.arguments import as_pairs, as_plain, is_sequence, parse_arguments
from tensorpad.core.cache import by_content, cached
from tensorpad.core.dtypes import dtype_name
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import Fill, fill_key, map_leaves
from tensorpad.core.geometry import Geometry
from tensorpad.core.limits import Limits, ModeLimits
from tensorpad.core.modes import COPY_MODES, FILL_MODES, ODD_MIRRORS, STATISTICS
from tensorpad.core.request import End, Request, VectorFunction
from tensorpad.core.sizes import require_nonnegative
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.casts import cast
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, needed_rank
from tensorpad.ops.pad import pad as _pad

_KEYWORDS: dict[Any, set[str]] = {
    **{mode: set() for mode in ("edge", "wrap", "empty")},
    **{mode: {"reflect_type"} for mode in ("reflect", "symmetric")},
    **{mode: {"stat_length"} for mode in STATISTICS},
    "constant": {"constant_values"},
    "linear_ramp": {"end_values"},
}
_BORDER_COMPUTING_MODES = frozenset({*STATISTICS, "linear_ramp"})
_NEGATIVE = "index can't contain negative values"
# Other libraries' `__array_function__` recognises the original `np.pad`. Keep a reference to it, in
# case the user later replaces `np.pad` with this function.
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


@unconverted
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
    # Like `numpy.pad`, convert masked and on-disk arrays to plain ndarrays, and let quantities
    # handle the call through `__array_function__`. Other libraries' arrays keep their type.
    backend = backend_for(array)
    if not isinstance(backend, type(NUMPY)) and backend.carries != "a unit":
        try:
            return _pad_other_library(array, pad_width, mode, kwargs)
        except Deferred as deferred:
            return deferred.record(pad, array, pad_width, mode, **kwargs)
    override = getattr(type(array), "__array_function__", np.ndarray.__array_function__)
    if override is not np.ndarray.__array_function__:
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
    if callable(mode):
        pairs, every_axis = _width_pairs(pad_width, array.ndim), tuple(range(array.ndim))
        padded = _pad_ndarray(
            array, pad_width, "constant", {"constant_values": np.array(0, object)}
        )
        return NUMPY.call_on_vectors(padded, VectorFunction(mode, every_axis, keywords), pairs)

    # `constant_values` is left out of the cache key, since it is often not hashable.
    items = [(name, None if name == "constant_values" else keywords[name]) for name in keywords]
    empty_axes = () if array.size else tuple(a for a, n in enumerate(array.shape) if not n)
    request = _request((array.ndim, empty_axes), by_content(pad_width), mode, *items)
    fill = request.fill
    if mode == "constant":
        convert = _fill if array.dtype.kind == "O" else _cached_fill  # objects may be mutable
        fill = convert(array.dtype, array.ndim, keywords.get("constant_values", 0))
    elif (
        mode in _BORDER_COMPUTING_MODES
        and array.size
        and not any(map(any, request.geometry.widths))
    ):
        _try_on_a_corner(array, mode, keywords)
    # Like NumPy, return Fortran order if the input is Fortran- but not C-contiguous, and otherwise
    # C order. Empty mode also passes `out`, so that the border's memory is never touched.
    out = None
    if not array.flags.c_contiguous or 1 in array.shape or empty_axes or mode == "empty":
        shape = NUMPY.output_shape(array, request.geometry)
        out = np.empty(shape, array.dtype, "F" if array.flags.fnc else "C")
    return NUMPY.apply(array, request, fill, out)


def _try_on_a_corner(array: NDArray[Any], mode: str, keywords: dict[str, Any]) -> None:
    """NumPy computes even a border of width 0, so it refuses the mean of strings there too."""
    try:
        for axis in range(array.ndim):
            _pad_ndarray(array[(slice(2),) * array.ndim], {axis: 1}, mode, keywords)
    except PadTypeError as error:
        raise error.__cause__ or error from None  # NumPy's own error


@cached
def _request(array: tuple[int, tuple[int, ...]], pad_width: Any, mode: Any, *items: Any) -> Request:
    """Parse a call. `array` is a tuple of the input's rank and its empty axes."""
    (rank, empty_axes), keywords = array, dict(items)
    widths = tuple((int(before), int(after)) for before, after in _width_pairs(pad_width, rank))
    _check_keywords(mode, keywords)
    for axis in empty_axes if mode not in FILL_MODES else ():
        if any(widths[axis]):
            raise PadError(
                f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            )
        mode = "empty"
    mode = (
        ODD_MIRRORS[mode] if mode in ODD_MIRRORS and keywords.get("reflect_type") == "odd" else mode
    )
    settings = None if mode in COPY_MODES else tuple(_settings(mode, keywords, rank))
    return Request(Geometry(widths, (str(mode),) * rank), settings=settings)


def _fill(dtype: np.dtype[Any], rank: int, constant_values: Any) -> Fill:
    values = [value for pair in _pairs(constant_values, rank) for value in pair]
    elements = {id(value): _element(value, dtype) for value in values}
    if len(elements) <= 1:
        return Fill((*elements.values(), None)[:1])
    return Fill(tuple(elements[id(value)] for value in values))


_cached_fill = cached(_fill)


def _check_keywords(mode: Any, keywords: dict[str, Any]) -> None:
    if callable(mode):
        return
    if mode not in _KEYWORDS:
        raise PadError(f"mode '{mode}' is not supported")
    if unsupported := set(keywords) - _KEYWORDS[mode]:
        raise PadError(f"unsupported keyword arguments for mode '{mode}': {unsupported}")


def _width_pairs(pad_width: Any, rank: int) -> Any:
    if isinstance(pad_width, (dict, MappingProxyType)):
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
    """Broadcast to a pair per axis.

    As in NumPy, one or two values stay NumPy scalars, and more become Python numbers. The two kinds
    are cast differently later, so the distinction must be kept.
    """
    values = np.asarray(value)
    if values.ndim < 3 and values.size in (1, 2) and values.shape != (2, 1):
        first = values.flat[0]
        return ((first, values.flat[1] if values.size == 2 else first),) * rank
    return (values if values.shape == (rank, 2) else np.broadcast_to(values, (rank, 2))).tolist()


def _settings(mode: str, keywords: dict[str, Any], rank: int) -> Any:
    if mode == "linear_ramp":
        return [
            (End(a, True), End(b, True)) for a, b in _pairs(keywords.get("end_values", 0), rank)
        ]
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
    """Pad another library's array by NumPy's rules, in plain Python that a tracer can follow."""
    backend = backend_for(array)
    array = backend.as_array(array)
    _check_keywords(mode, keywords)
    widths = _plain_widths(backend.dims(array), pad_width)
    if mode == "constant":
        values = keywords.get("constant_values", 0)
        values = backend.plain_argument(values, array) if isinstance(values, float) else values
        values = _converted(backend.dtype(array), values)
        if not is_sequence(values):
            return _pad(array, widths, fill=values)
        keywords = {"constant_values": values}
    elif not callable(mode) and keywords.get("reflect_type") != "odd":
        keywords.pop("reflect_type", None)
    return _pad(array, widths, mode, **keywords)


@cached
def _plain_widths(dims: Any, pad_width: Any) -> Any:
    widths = parse_arguments(dims, pad_width).widths
    return map_leaves(lambda width: require_nonnegative(width, _NEGATIVE), widths)


@cached
def _converted(dtype: Any, values: Any) -> Any:
    values = as_plain(values)
    if is_sequence(values):
        return [_converted(dtype, value) for value in values]
    if backend_for(values) is not NUMPY or dtype is None:
        return values  # it may be traced or lazy, or need a gradient
    if type(values) is int and not values and not _is_text(dtype):
        return None  # the default, which is the quickest
    if isinstance(dtype, np.dtype):
        return _element(np.asarray(values)[()], dtype)
    return cast(
        values.item() if isinstance(values, (np.generic, np.ndarray)) else values, dtype_name(dtype)
    )
