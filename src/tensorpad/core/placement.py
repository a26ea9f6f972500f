"""Computing widths from a target length and an alignment."""

from collections.abc import Mapping, Sequence
from typing import Any

from tensorpad.core.arguments import (
    Dims,
    Widths,
    as_plain,
    as_size,
    is_sequence,
    parse_axes,
    per_axis,
    rank_of,
    spread,
)
from tensorpad.core.cache import cached
from tensorpad.core.errors import PadError
from tensorpad.core.sizes import is_fixed, is_negative, is_zero, larger, require_nonnegative

# The order matters: the width before the data is `index / 2` of the total padding.
ALIGNMENTS = ("start", "center", "end")


def parse_shape(shape: Any, dims: Dims, axes: Sequence[int] | None = None) -> list[int | None]:
    """Return a target length, or `None`, for each axis. A single length applies to all `axes`."""
    if axes is None:
        axes = range(rank_of(dims))
        if (
            shape is not None
            and not isinstance(shape, Mapping)
            and not is_sequence(as_plain(shape))
        ):
            shape = [shape]
    entries = _each_axis(shape, axes, dims, "shape", None)
    lengths = [None if entry is None else as_size(entry, "shape") for entry in entries]
    for axis, length in enumerate(lengths):
        if length is not None and is_negative(length):
            raise PadError(f"shape is {length} on axis {axis}; give a length, or None")
    return lengths


def parse_multiple(multiple: Any, axes: Sequence[int], dims: Dims) -> list[int]:
    """Return the multiple for each axis: 1 where `axes` leaves it out."""
    entries = _each_axis(multiple, axes, dims, "multiple", 1)
    multiples = [1 if entry is None else as_size(entry, "multiple") for entry in entries]
    for axis, entry in enumerate(multiples):
        if is_negative(entry - 1):
            raise PadError(f"multiple must be 1 or more, but is {entry} on axis {axis}")
    return multiples


def parse_align(align: Any, axes: Sequence[int], dims: Dims) -> list[str]:
    """Return one of `ALIGNMENTS` for each axis."""
    names = _each_axis(align, axes, dims, "align", "start")
    for name in names:
        if not isinstance(name, str) or name not in ALIGNMENTS:
            raise PadError(
                f"align says where the data sits: 'start', 'center' or 'end', not {name!r}"
            )
    return list(names)


def parse_keep(keep: Any, aligns: Sequence[str], axes: Sequence[int], dims: Dims) -> list[str]:
    """Return one of `ALIGNMENTS` for each axis: from `keep` if given, or else from `aligns`."""
    names = _each_axis(keep, axes, dims, "keep", None)
    for name in names:
        if name is not None and (not isinstance(name, str) or name not in ALIGNMENTS):
            raise PadError(
                f"keep says which part survives a cut: 'start', 'center' or 'end', not {name!r}"
            )
    return [name or align for name, align in zip(names, aligns, strict=True)]


def round_up(size: int, multiple: int) -> int:
    return (size + multiple - 1) // multiple * multiple


def split(extra: int, align: str) -> tuple[int, int]:
    """Split `extra >= 0` into (before, after). With "center", an odd element goes after."""
    if align == "center":
        return extra // 2, (extra + 1) // 2  # written so that a tracer can prove both >= 0
    return (0, extra) if align == "start" else (extra, 0)


def widths_to(
    sizes: Sequence[int],
    target: Sequence[int | None],
    aligns: Sequence[str],
    crop: bool,
    keeps: Sequence[str] | None = None,
) -> Widths:
    """Return the widths that bring `sizes` to `target`. `keeps` defaults to `aligns`."""
    widths = []
    for axis, (size, length, align) in enumerate(zip(sizes, target, aligns, strict=True)):
        extra = 0 if length is None else length - size
        if not crop and is_negative(extra):
            raise PadError(
                f"axis {axis} has length {size}, more than the target's {length}; "
                "pass crop=True, or --crop, to cut it"
            )
        if not crop:
            extra = require_nonnegative(extra, f"axis {axis} must not be longer than its target")
        keep = align if keeps is None else keeps[axis]
        if align == "center" or keep != align:
            # Tracers disagree on how to round a negative quotient. So the added part and the cut
            # part are split separately, both as non-negative numbers.
            before = split(larger(extra, 0), align)[0] - split(larger(-extra, 0), keep)[0]
            widths.append((before, extra - before))
        else:
            widths.append(split(extra, align))
    return tuple(widths)


@cached
def data_slices(gaps: tuple[int, ...], sizes: Sequence[int], widths: Widths) -> tuple[slice, ...]:
    """Return the slices that select the original data from a padded array of shape `sizes`."""
    slices = []
    for axis, (size, (before, after), gap) in enumerate(zip(sizes, widths, gaps, strict=True)):
        if is_negative(before) or is_negative(after):
            raise PadError(f"pad_width {(before, after)} on axis {axis} must not be negative here")
        span = size - before - after
        if is_negative(span):
            raise PadError(
                f"pad_width {(before, after)} is more than the length {size} of axis {axis}"
            )
        if gap and is_fixed(span) and span and (span - 1) % (gap + 1):
            raise PadError(
                f"no pad with interior={gap} gives {span} elements between the borders of axis "
                f"{axis}; check interior and pad_width"
            )
        if gap or not (is_zero(before) and is_zero(after)):
            rule = f"pad_width must lie within axis {axis}, and not be negative"
            before, after = require_nonnegative(before, rule), require_nonnegative(after, rule)
            span = require_nonnegative(size - before - after, rule)
            if gap and not is_fixed(span):
                rule = f"interior {gap} must fit the length of axis {axis}"
                span = span + require_nonnegative(-(larger(span - 1, 0) % (gap + 1)), rule)
            step = gap + 1 if gap and not is_negative(span - 2) else None
            slices.append(slice(before, before + span, step))
        else:
            slices.append(slice(None))
    return tuple(slices)


def _each_axis(value: Any, axes: Sequence[int], dims: Dims, name: str, default: Any) -> Any:
    """Expand one value, a value for each of `axes`, or an `{axis: value}` dict to all axes."""
    if isinstance(value, Mapping):
        axes, value = parse_axes(tuple(value), dims, name), list(value.values())
    return spread(per_axis(value, len(axes), name), axes, rank_of(dims), default)
