"""Parsing of widths, axes and modes: each accepted form becomes one entry per array axis."""

import reprlib
from array import array
from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from math import isnan
from numbers import Real
from typing import Any, NamedTuple, TypeAlias, TypeVar

from tensorpad.core import foreign
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.modes import MODES, check_mode
from tensorpad.core.sizes import is_fixed, is_negative

T = TypeVar("T")
Widths: TypeAlias = tuple[tuple[int, int], ...]
# An array's rank, or the names of its axes if it has them.
Dims: TypeAlias = int | tuple[Hashable, ...]


class Arguments(NamedTuple):
    """A call's arguments with one entry per array axis. `axes` lists the axes that it named."""

    axes: tuple[int, ...]
    widths: Widths
    modes: tuple[Any, ...]
    interior: tuple[int, ...]


def parse_arguments(
    dims: Dims,
    pad_width: Any,
    mode: Any = "constant",
    axes: Any = None,
    interior: Any = 0,
    known_modes: tuple[str, ...] = MODES,
) -> Arguments:
    """Check the arguments of `tp.pad`, and expand them to one entry per axis in `dims`."""
    rank = rank_of(dims)
    if isinstance(pad_width, Mapping):
        if axes is not None:
            raise PadError("give axes or a dict as pad_width, not both")
        named = parse_axes(tuple(pad_width), dims, "pad_width")
        pairs = [as_pairs(entry, 1, "pad_width")[0] for entry in pad_width.values()]
    else:
        named = parse_axes(axes, dims)
        pairs = as_pairs(pad_width, len(named), "pad_width")
    widths = [(as_size(front, "pad_width"), as_size(back, "pad_width")) for front, back in pairs]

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


def rank_of(dims: Dims) -> int:
    return dims if isinstance(dims, int) else len(dims)


def parse_axes(axes: Any, dims: Dims, name: str = "axes") -> tuple[int, ...]:
    """Return `axes` as distinct non-negative numbers. `None` means all of them."""
    rank = rank_of(dims)
    if axes is None:
        return tuple(range(rank))
    axes = as_plain(axes)
    found: list[int] = []
    for entry in axes if is_sequence(axes) else (axes,):
        axis = as_int(entry, name) if isinstance(dims, int) else _named_axis(entry, dims, name)
        if not -rank <= axis < rank:
            raise PadError(f"{name} names axis {axis}, but the array has rank {rank}")
        if axis % rank in found:
            raise PadError(f"{name} names axis {axis % rank} twice")
        found.append(axis % rank)
    return tuple(found)


def _named_axis(entry: Any, names: tuple[Hashable, ...], name: str) -> int:
    if hasattr(entry, "__index__") or not isinstance(entry, Hashable):
        return as_int(entry, name)
    if entry not in names:
        raise PadError(f"{name} names the dimension {entry!r}, but the array has {names}")
    return names.index(entry)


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
    """Return `rank` entries: `values` at the positions `axes`, and `default` elsewhere."""
    entries = [default] * rank
    for axis, value in zip(axes, values, strict=True):
        entries[axis] = value
    return tuple(entries)


def as_size(value: Any, name: str) -> Any:
    """Return `value` as an integer or a tracer's symbol. Floats and booleans are refused."""
    if type(value) is int:
        return value
    if not isinstance(value, bool):
        try:
            return foreign.reader_for(value).as_size(value, name)
        except PadError:
            raise
        except TypeError:
            pass
    raise PadTypeError(f"{name} must hold integers, not {reprlib.repr(value)}")


def as_int(value: Any, name: str) -> int:
    """Return `value` as a Python integer. A symbol is fixed at its current value, or refused."""
    size = as_size(value, name)
    number: int = size if type(size) is int else foreign.reader_for(size).fix(size, name)
    return number


def as_flag(value: Any, name: str) -> bool:
    """Return `value` as a bool. Strings are refused, since "false" would count as true."""
    if isinstance(value, (str, bytes, tuple, list, Mapping)):
        raise PadTypeError(f"{name} must be True or False, not {reprlib.repr(value)}")
    return bool(value)


def as_plain(value: Any) -> Any:
    """Turn an array of any library into a list of its entries; leave the rest alone."""
    if value is None or isinstance(value, (int, float, tuple, list, str)):
        return value
    if isinstance(value, (deque, array)):
        return list(value)
    return foreign.reader_for(value).entries(value)


def is_sequence(value: object) -> bool:
    return isinstance(value, (tuple, list, range))


def parse_lengths(shape: Any) -> list[Any] | None:
    """Return the lengths in a user's `shape`: integers, names, symbols, and `None` if unknown."""
    if shape is None:
        return None
    if isinstance(shape, (str, bytes, Mapping, Set)) or not isinstance(shape, Iterable):
        raise PadTypeError(f"shape must be a sequence of lengths, not {reprlib.repr(shape)}")
    lengths = foreign.reader_for(shape).lengths(shape)
    return None if lengths is None else [_length(size, axis) for axis, size in enumerate(lengths)]


def known_lengths(shape: Any) -> list[int | None] | None:
    """Like `parse_lengths`, but with `None` in place of every name and symbol."""
    lengths = parse_lengths(shape)
    return lengths and [n if type(n) is int and is_fixed(n) else None for n in lengths]


def _length(size: Any, axis: int) -> Any:
    # Dask writes an unknown length as NaN.
    if size is None or (isinstance(size, float) and isnan(size)):
        return None
    if isinstance(size, Real) or hasattr(size, "ndim"):
        size = as_size(size, "shape")
        if is_negative(size):
            raise PadError(f"axis {axis} has length {size}; write None for an unknown length")
    elif not (size.strip() if isinstance(size, str) else _does_arithmetic(size)):
        raise PadTypeError(
            f"axis {axis} has the length {reprlib.repr(size)}; give an integer, a name or None"
        )
    return size


def _does_arithmetic(value: object) -> bool:
    return all(hasattr(value, name) for name in ("__add__", "__sub__", "__mul__"))
