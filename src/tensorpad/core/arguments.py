"""Every spelling of widths, axes and modes, reduced to one entry per array axis."""

import operator
import reprlib
from array import array
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.modes import MODES, check_mode

T = TypeVar("T")
Widths: TypeAlias = tuple[tuple[int, int], ...]

# Arrays that do not iterate over plain rows: JAX's give tracers under `jit`, a data frame gives
# its column names, and a `numpy.matrix` more matrices.
_ODD_ITERATION = ("addressable_shards", "columns", "getA")


class Arguments(NamedTuple):
    """A call's arguments with one entry per array axis. `axes` are those that it named."""

    axes: tuple[int, ...]
    widths: Widths
    modes: tuple[str, ...]
    interior: tuple[int, ...]


def parse_arguments(
    rank: int,
    pad_width: Any,
    mode: Any = "constant",
    axes: Any = None,
    interior: Any = 0,
    known_modes: tuple[str, ...] = MODES,
) -> Arguments:
    """Check the arguments of `tp.pad` for an array of `rank` axes, and spell them out."""
    if isinstance(pad_width, Mapping):
        if axes is not None:
            raise PadError("give axes or a dict as pad_width, not both")
        named = parse_axes(tuple(pad_width), rank, "pad_width")
        pairs = [as_pairs(entry, 1, "pad_width")[0] for entry in pad_width.values()]
    else:
        named = parse_axes(axes, rank)
        pairs = as_pairs(pad_width, len(named), "pad_width")
    widths = [(as_int(before, "pad_width"), as_int(after, "pad_width")) for before, after in pairs]

    mode = as_plain(mode)
    modes = [check_mode(name, known_modes) for name in per_axis(mode, len(named), "mode")]
    other_mode = "constant" if is_sequence(mode) else check_mode(mode, known_modes)

    gaps = [as_int(gap, "interior") for gap in per_axis(interior, len(named), "interior")]
    for axis, gap, name in zip(named, gaps, modes, strict=True):
        if gap < 0:
            raise PadError(f"interior must not be negative, but is {gap} on axis {axis}")
        if gap and name != "constant":
            raise PadError(f"interior needs constant mode, but axis {axis} has mode {name!r}")

    return Arguments(
        named,
        spread(widths, named, rank, (0, 0)),
        spread(modes, named, rank, other_mode),
        spread(gaps, named, rank, 0),
    )


def parse_axes(axes: Any, rank: int, name: str = "axes") -> tuple[int, ...]:
    """Return `axes` as distinct non-negative numbers. `None` means all of them."""
    if axes is None:
        return tuple(range(rank))
    axes = as_plain(axes)
    found: list[int] = []
    for entry in axes if is_sequence(axes) else (axes,):
        axis = as_int(entry, name)
        if not -rank <= axis < rank:
            raise PadError(f"{name} names axis {axis}, but the array has rank {rank}")
        if axis % rank in found:
            raise PadError(f"{name} names axis {axis % rank} twice")
        found.append(axis % rank)
    return tuple(found)


def as_pairs(value: Any, count: int, name: str) -> list[tuple[Any, Any]]:
    """Broadcast `value` to `count` (before, after) pairs by NumPy's rules."""
    value = as_plain(value)
    if not is_sequence(value):
        return [(value, value)] * count
    if not value and not count:
        return []
    rows = [as_plain(row) for row in value]
    if not any(is_sequence(row) for row in rows):
        rows = [rows]
    if len(rows) not in (1, count) or not all(is_sequence(r) and len(r) in (1, 2) for r in rows):
        raise PadError(
            f"{name} must be one value, one (before, after) pair, or a pair for each of "
            f"{count} axes, not {reprlib.repr(value)}"
        )
    return [(row[0], row[-1]) for row in rows] * (count if len(rows) == 1 else 1)


def per_axis(value: Any, count: int, name: str) -> list[Any]:
    """Return `count` entries: those of a sequence, or one value repeated."""
    value = as_plain(value)
    if not is_sequence(value):
        return [value] * count
    if len(value) != count:
        entries, axes = "entry" if len(value) == 1 else "entries", "axis" if count == 1 else "axes"
        raise PadError(f"{name} has {len(value)} {entries} for {count} {axes}")
    return list(value)


def spread(values: Sequence[T], axes: Sequence[int], rank: int, default: T) -> tuple[T, ...]:
    """Place `values` at `axes` among `rank` entries."""
    entries = [default] * rank
    for axis, value in zip(axes, values, strict=True):
        entries[axis] = value
    return tuple(entries)


def as_int(value: Any, name: str) -> int:
    """Return `value` as an integer. Floats and booleans are mistakes, not integers."""
    if type(value) is int:
        return value
    if type(value).__name__ == "SymInt":  # PyTorch's; `index` would fix it to its current value
        return cast(int, value)
    if not isinstance(value, bool):
        try:
            return operator.index(value)
        except TypeError:
            if _is_jax_tracer(value):
                raise PadTypeError(
                    f"{name} is traced, but it sets the output's shape, which must be known when "
                    "the function is compiled; pass Python integers, or use static_argnums"
                ) from None
    raise PadTypeError(f"{name} must hold integers, not {reprlib.repr(value)}")


def as_plain(value: Any) -> Any:
    """Turn an array of any library into a list of its entries; leave the rest alone."""
    if isinstance(value, (int, float, tuple, list, str)):  # symbols among them have no attributes
        return value
    if not hasattr(value, "ndim"):
        return list(value) if isinstance(value, (deque, array)) else value
    if not _is_jax_tracer(value) and any(hasattr(value, mark) for mark in _ODD_ITERATION):
        value = value.__array__()
    return list(value) if value.ndim else value


def _is_jax_tracer(value: object) -> bool:
    return hasattr(value, "_trace")


def is_sequence(value: object) -> bool:
    return isinstance(value, (tuple, list, range))
