"""The arguments of `tp.pad`, parsed into what a back end carries out."""

import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorpad.core.arguments import (
    Dims,
    Widths,
    as_int,
    as_pairs,
    as_plain,
    is_sequence,
    parse_arguments,
    spread,
)
from tensorpad.core.cache import by_content, cached
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import ZERO, Fill, map_leaves
from tensorpad.core.geometry import Geometry
from tensorpad.core.modes import COPY_MODES, MIRRORS, ODD_MIRRORS, STATISTICS

MODES_OF_KEYWORD = {
    "constant_values": ("constant",),
    "end_values": ("linear_ramp",),
    "stat_length": STATISTICS,
    "reflect_type": MIRRORS,
}
_KEYWORDS_ELSEWHERE = {
    **dict.fromkeys(("value", "constant_value", "fill_value", "padding_value", "cval"), "fill"),
    **dict.fromkeys(("axis", "dim", "dims"), "axes"),
}

# For each axis, a (before, after) pair: `End`s in linear_ramp mode, and `stat_length`s in the
# statistic modes.
Settings: TypeAlias = tuple[tuple[Any, Any], ...]


class End(NamedTuple):
    """The value at which a ramp ends.

    `is_weak` marks what NumPy calls a weak scalar: the ramp is then computed in the precision of
    the array's own float dtype, and not in double precision.
    """

    value: Any
    is_weak: bool
    steps: int = 0  # the full width of the ramp if only its outer part is computed, or else 0


class VectorFunction(NamedTuple):
    """A function as the mode, which rewrites each vector along `axes` as in `numpy.pad`."""

    function: Callable[..., object]
    axes: tuple[int, ...]
    keywords: dict[str, Any]


class Request(NamedTuple):
    """One parsed call of `tp.pad`, without the array. It is valid for any array of that rank."""

    geometry: Geometry
    fill: Fill = ZERO
    settings: Settings | None = None  # `None` unless some mode computes its values
    function: VectorFunction | None = None

    def with_widths(self, widths: Widths) -> "Request":
        return Request(self.geometry.with_widths(widths), self.fill, self.settings, self.function)

    def map_values(self, convert: Callable[[Any], Any]) -> "Request":
        """Return the request with `convert` applied to its fills and the ends of its ramps."""

        def converted(side: Any) -> Any:
            return End(convert(side.value), side.is_weak) if isinstance(side, End) else side

        settings = self.settings and tuple([(converted(a), converted(b)) for a, b in self.settings])
        return Request(self.geometry, self.fill.map(convert), settings, self.function)

    def select(self, axes: Sequence[int]) -> "Request":
        """Return the request for an array that has only `axes`, in that order."""
        geometry, fill, settings, function = self
        if not fill.is_uniform:
            fill = Fill(tuple(value for axis in axes for value in fill.sides(axis)))
        if function is not None:
            named = tuple(place for place, axis in enumerate(axes) if axis in function.axes)
            function = function._replace(axes=named)
        settings = settings and tuple(settings[axis] for axis in axes)
        return Request(geometry.select(axes), fill, settings, function)


def parse_request(
    dims: Dims,
    pad_width: Any,
    mode: Any,
    axes: Any,
    fill: Any,
    interior: Any,
    crop_first: Any,
    keywords: dict[str, Any],
) -> Request:
    """Check the arguments of `tp.pad` for an array with `dims`."""
    if callable(mode):
        if fill is not None:
            raise PadError("fill has no meaning when mode is a function")
        plain, named = parse_without_fill(dims, pad_width, "empty", axes, interior, crop_first)
        return Request(
            plain.geometry, function=VectorFunction(mode, tuple(sorted(named)), keywords)
        )

    # The fill is kept out of the cache key, because it may be large or change with each call.
    items = keywords and [(n, None if n == "constant_values" else keywords[n]) for n in keywords]
    pad_width = by_content(pad_width)
    request, named = parse_without_fill(dims, pad_width, mode, axes, interior, crop_first, *items)
    if "constant_values" in keywords:
        if fill is not None:
            raise PadError("give fill or constant_values, not both")
        sides = _side_values((named, len(request.geometry.widths)), keywords["constant_values"])
        return Request(request.geometry, sides, request.settings)
    return request if fill is None else Request(request.geometry, Fill((fill,)), request.settings)


@cached
def parse_without_fill(
    dims: Dims, pad_width: Any, mode: Any, axes: Any, interior: Any, crop_first: Any, *items: Any
) -> tuple[Request, tuple[int, ...]]:
    """Return the request without its fill, and the axes that NumPy's keywords describe."""
    named, widths, modes, gaps = parse_arguments(dims, pad_width, mode, axes, interior)
    # NumPy's keywords and a function as mode still apply to all axes.
    if isinstance(pad_width, Mapping):
        named = tuple(range(len(widths)))
    keywords = dict(items)
    check_keywords(keywords, [mode] if isinstance(mode, str) else modes)
    if keywords.get("reflect_type") == "odd":
        modes = tuple([ODD_MIRRORS.get(name, name) for name in modes])
    settings = None
    if not all(name in COPY_MODES for name in modes):
        ends, lengths = keywords.get("end_values", 0), keywords.get("stat_length")
        settings = _settings(modes, named, ends, lengths)
    return Request(Geometry(widths, modes, gaps, bool(crop_first)), ZERO, settings), named


def check_keywords(keywords: Mapping[str, Any], modes: Collection[str]) -> None:
    """Raise unless each keyword is one of NumPy's, and belongs to one of `modes`."""
    for name in keywords:
        if name in _KEYWORDS_ELSEWHERE:
            ours = _KEYWORDS_ELSEWHERE[name]
            raise PadTypeError(f"unknown keyword {name!r}; did you mean {ours!r}?")
        if name not in MODES_OF_KEYWORD:
            raise PadTypeError(
                f"unknown keyword {name!r}; pad takes axes, fill, interior, crop_first, out, "
                + ", ".join(MODES_OF_KEYWORD)
            )
        if not any(mode in modes for mode in MODES_OF_KEYWORD[name]):
            raise PadError(
                f"{name} belongs to mode {' or '.join(MODES_OF_KEYWORD[name])}, "
                f"not to {' or '.join(sorted(set(modes)))}"
            )
    if keywords.get("reflect_type", "even") not in ("even", "odd"):
        raise PadError(f"reflect_type must be 'even' or 'odd', not {keywords['reflect_type']!r}")


@cached
def _side_values(axes: tuple[tuple[int, ...], int], values: Any) -> Fill:
    """Return `constant_values` as a `Fill`. `axes` is (the axes that it describes, the rank)."""
    named, rank = axes
    pairs = as_pairs(map_leaves(_copied, values), len(named), "constant_values")
    if not pairs:
        return ZERO
    first = pairs[0][0]
    if all(before is first and after is first for before, after in pairs):
        return Fill((first,))
    return Fill(tuple([side for pair in spread(pairs, named, rank, (None, None)) for side in pair]))


def _copied(value: Any) -> Any:
    return value.copy() if type(value) is np.ndarray else value


def _settings(modes: Sequence[str], named: Sequence[int], ends: Any, lengths: Any) -> Settings:
    ends = _ends(ends, len(named)) if "linear_ramp" in modes else []
    lengths = as_pairs(lengths, len(named), "stat_length")
    settings = []
    for index, axis in enumerate(named):
        mode = modes[axis]
        if mode in STATISTICS:
            front, back = lengths[index]
            settings.append((_stat_length(front, mode, axis), _stat_length(back, mode, axis)))
        else:
            settings.append(ends[index] if mode == "linear_ramp" else (None, None))
    return spread(settings, named, len(modes), (None, None))


def _ends(end_values: Any, count: int) -> list[tuple[End, End]]:
    """Return `end_values` as a pair of `End`s for each axis.

    `numpy.pad` keeps a single value or a single pair in an array. It turns a pair per axis into
    Python numbers, which are weak in type promotion. That changes the rounding, so we do the same.
    """
    pairs, rows = as_pairs(end_values, count, "end_values"), as_plain(end_values)
    is_weak = is_sequence(rows) and len(rows) > 1 and is_sequence(as_plain(rows[0]))
    return [(_end(front, is_weak), _end(back, is_weak)) for front, back in pairs]


def _end(value: Any, is_weak: bool) -> End:
    if value is None or isinstance(value, (str, bytes)) or is_sequence(as_plain(value)):
        raise PadTypeError(f"end_values must hold numbers, not {reprlib.repr(value)}")
    value = value[()] if type(value) is np.ndarray else value  # a copy: the result is cached
    return End(value.item() if is_weak and isinstance(value, np.generic) else value, is_weak)


def _stat_length(value: Any, mode: str, axis: int) -> int | None:
    if value is None:
        return None
    if isinstance(value, np.ndarray):
        value = value[()]
    if isinstance(value, (float, np.floating)) and np.isfinite(value):
        value = round(value)  # as NumPy does
    length = as_int(value, "stat_length")
    if length < (1 if mode in ("maximum", "minimum") else 0):
        raise PadError(f"stat_length of {length} on axis {axis} yields no {mode} for padding")
    return length
