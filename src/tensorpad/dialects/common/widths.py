"""The orders in which systems list widths, to and from one (before, after) pair per axis."""

import reprlib
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from tensorpad.core.arguments import as_plain, as_size, is_sequence
from tensorpad.core.errors import PadError, PadTypeError

Pairs: TypeAlias = list[tuple[int, int]]


def has_entries(value: Any) -> bool:
    """Whether `value` is a sequence or an array, rather than one number."""
    return is_sequence(as_plain(value))


def listed(value: Any, name: str) -> list[Any]:
    """Return the entries of a sequence, or of an array of any library."""
    entries = as_plain(value)
    if isinstance(entries, Sequence) and not isinstance(entries, (str, bytes)):
        return list(entries)  # also a protobuf's repeated field
    raise PadTypeError(f"{name} must be a list of integers, not {reprlib.repr(value)}")


def integers(value: Any, name: str, count: int | None = None) -> list[int]:
    """Return a flat list of integers, which must have `count` entries if that is given."""
    numbers = [as_size(entry, name) for entry in listed(value, name)]
    if count is not None and len(numbers) != count:
        raise PadError(f"{name} needs {count} numbers, but has {len(numbers)}")
    return numbers


def flattened(value: Any, name: str) -> list[int]:
    """Return the integers of an array of any shape, in C order."""
    numbers: list[int] = []
    for entry in listed(value, name):
        numbers += flattened(entry, name) if has_entries(entry) else [as_size(entry, name)]
    return numbers


def table(value: Any, name: str, rank: int | None = None, columns: int = 2) -> list[Any]:
    """Return the rows of a `[rank, columns]` table as tuples."""
    rows = listed(value, name)
    lengths = [len(listed(r, name)) if has_entries(r) else 0 for r in rows]
    if any(length != columns for length in lengths) or (rank is not None and len(rows) != rank):
        shape = f"[{'rank' if rank is None else rank}, {columns}]"
        raise PadError(f"{name} must have the shape {shape}, but is {reprlib.repr(rows)}")
    return [tuple(integers(row, name)) for row in rows]


def in_pairs(numbers: Sequence[int], name: str) -> Pairs:
    """Read before, after, before, after, ..."""
    _check_even(numbers, name)
    return [(numbers[at], numbers[at + 1]) for at in range(0, len(numbers), 2)]


def in_halves(numbers: Sequence[int], name: str) -> Pairs:
    """Read all befores, then all afters."""
    _check_even(numbers, name)
    half = len(numbers) // 2
    return [(numbers[at], numbers[half + at]) for at in range(half)]


def from_last_axis(numbers: Sequence[int], name: str, rank: int) -> Pairs:
    """Read pairs from the last axis backwards. Any remaining axes are not padded."""
    pairs = in_pairs(numbers, name)
    if len(pairs) > rank:
        raise PadError(f"{name} has pairs for {len(pairs)} axes, but the array has rank {rank}")
    return [(0, 0)] * (rank - len(pairs)) + pairs[::-1]


def _check_even(numbers: Sequence[int], name: str) -> None:
    if len(numbers) % 2:
        raise PadError(f"{name} needs two numbers for each axis, but has {len(numbers)} in all")


def as_flat(pairs: Iterable[tuple[int, int]]) -> list[int]:
    return [width for pair in pairs for width in pair]


def as_halves(pairs: Sequence[tuple[int, int]]) -> list[int]:
    return [before for before, _ in pairs] + [after for _, after in pairs]


def as_table(pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    return [list(pair) for pair in pairs]
