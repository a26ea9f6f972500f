"""Widths that follow from a target length and from where the data sits in it."""

from collections.abc import Mapping, Sequence
from typing import Any

from tensorpad.core.arguments import (
    Widths,
    as_int,
    as_plain,
    is_sequence,
    parse_axes,
    per_axis,
    spread,
)
from tensorpad.core.errors import PadError

# The position of each name is the number of halves of the padding that go before the data.
ALIGNMENTS = ("start", "center", "end")


def parse_shape(shape: Any, rank: int) -> list[int | None]:
    """Return a target length, or `None`, for each axis."""
    if not isinstance(shape, Mapping) and not is_sequence(as_plain(shape)):
        shape = [None] * rank if shape is None else [shape]
    entries = _each_axis(shape, tuple(range(rank)), rank, "shape", None)
    lengths = [None if entry is None else as_int(entry, "shape") for entry in entries]
    for axis, length in enumerate(lengths):
        if length is not None and length < 0:
            raise PadError(f"shape is {length} on axis {axis}; give a length, or None")
    return lengths


def parse_multiple(multiple: Any, axes: Sequence[int], rank: int) -> list[int]:
    """Return the multiple for each axis: 1 where `axes` leaves it out."""
    entries = _each_axis(multiple, axes, rank, "multiple", 1)
    multiples = [1 if entry is None else as_int(entry, "multiple") for entry in entries]
    for axis, entry in enumerate(multiples):
        if entry < 1:
            raise PadError(f"multiple must be 1 or more, but is {entry} on axis {axis}")
    return multiples


def parse_align(align: Any, axes: Sequence[int], rank: int) -> list[str]:
    """Return one of `ALIGNMENTS` for each axis."""
    names = _each_axis(align, axes, rank, "align", "start")
    for name in names:
        if not isinstance(name, str) or name not in ALIGNMENTS:
            raise PadError(
                f"align says where the data sits: 'start', 'center' or 'end', not {name!r}"
            )
    return list(names)


def round_up(size: int, multiple: int) -> int:
    return (size + multiple - 1) // multiple * multiple


def split(extra: int, align: str) -> tuple[int, int]:
    """Share out `extra` elements, or a cut if negative. In the center the odd one goes after."""
    if align == "center":
        halves = extra // 2, (extra + 1) // 2  # in a form whose signs `torch.export` can prove
        return halves if extra >= 0 else halves[::-1]
    return (0, extra) if align == "start" else (extra, 0)


def widths_to(
    sizes: Sequence[int], target: Sequence[int | None], aligns: Sequence[str], crop: bool
) -> Widths:
    """Return the widths that bring `sizes` to `target`."""
    widths = []
    for axis, (size, length, align) in enumerate(zip(sizes, target, aligns, strict=True)):
        if length is not None and not crop and size > length:
            raise PadError(
                f"axis {axis} has length {size}, more than the target's {length}; "
                "ask for crop to cut it"
            )
        widths.append((0, 0) if length is None else split(length - size, align))
    return tuple(widths)


def interior_slices(sizes: Sequence[int], widths: Widths, gaps: Sequence[int]) -> list[slice]:
    """Return where the data lies in a padded array of `sizes`."""
    slices = []
    for axis, (size, (before, after), gap) in enumerate(zip(sizes, widths, gaps, strict=True)):
        if before < 0 or after < 0:
            raise PadError(f"pad_width {(before, after)} on axis {axis} must not be negative here")
        span = size - before - after
        if span < 0:
            raise PadError(
                f"pad_width {(before, after)} is more than the length {size} of axis {axis}"
            )
        if gap and span and (span - 1) % (gap + 1):
            raise PadError(f"interior {gap} cannot have given {span} elements on axis {axis}")
        slices.append(slice(before, size - after, gap + 1 if gap and span > 1 else None))
    return slices


def _each_axis(value: Any, axes: Sequence[int], rank: int, name: str, default: Any) -> Any:
    """Spell out one value, a value for each of `axes`, or an `{axis: value}` dict."""
    if isinstance(value, Mapping):
        axes, value = parse_axes(tuple(value), rank, name), list(value.values())
    return spread(per_axis(value, len(axes), name), axes, rank, default)
