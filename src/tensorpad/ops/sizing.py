"""Pads whose widths are computed from a target size, and `unpad`."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from numbers import Real
from typing import Any, Literal

from tensorpad.backends import backend_for
from tensorpad.backends.deferring import deferrable
from tensorpad.core.arguments import (
    Dims,
    Widths,
    as_flag,
    as_int,
    as_plain,
    as_size,
    is_sequence,
    parse_arguments,
    parse_axes,
    per_axis,
    rank_of,
    spread,
)
from tensorpad.core.cache import cached
from tensorpad.core.errors import PadError
from tensorpad.core.placement import (
    data_slices,
    parse_align,
    parse_keep,
    parse_multiple,
    parse_shape,
    round_up,
    split,
    widths_to,
)
from tensorpad.core.sizes import is_fixed, is_negative, larger, require_nonnegative
from tensorpad.core.spec import PadSpec
from tensorpad.ops.pad import pad
from tensorpad.ops.signatures import Align, Axes, Lengths, Mode


@deferrable
def pad_to(
    array: Any,
    shape: Lengths,
    mode: Mode = "constant",
    *,
    align: Align = "start",
    fill: Any = None,
    crop: bool = False,
    return_widths: bool = False,
    axes: Axes = None,
    at_least: bool = False,
    keep: Align | None = None,
    out: Any = None,
) -> Any:
    """Pad `array` to `shape`.

    Args:
        array: Anything that `pad` takes.
        shape: A length for each axis, or an `{axis: length}` dict. `None` leaves an axis
            unchanged.
        mode: As in `pad`.
        align: Where the data sits: "start", "center" (the odd element goes after) or "end".
            One for all axes, one per axis, or a dict.
        fill: As in `pad`.
        crop: Cut an axis that is too long.
        return_widths: Return `(padded, widths)`, with a pair per array axis, for `unpad`.
        axes: The axes that `shape`, `mode`, `align` and `keep` describe. All by default.
        at_least: Leave an axis that is too long as it is.
        keep: The part that survives a cut: "start", "center" or "end". It defaults to `align`.
        out: As in `pad`.

    Raises:
        PadError: If an axis is longer than its target and neither `crop` nor `at_least` is set.
    """
    backend = backend_for(array)
    array = backend.as_array(array)
    sizes = backend.shape(array)
    named, pairs, lengths = _pairs_to(
        backend.dims(array), sizes, shape, axes, align, keep, crop, at_least
    )
    padded = pad(array, pairs, mode, axes=named, fill=fill, out=out)
    padded = backend.with_lengths(padded, lengths)
    return (padded, spread(pairs, named, len(sizes), (0, 0))) if return_widths else padded


@cached
def _pairs_to(
    dims: Dims,
    sizes: Sequence[int],
    shape: Any,
    axes: Any,
    align: Any,
    keep: Any,
    crop: Any,
    at_least: Any,
) -> tuple[tuple[int, ...], Widths, Any]:
    crop, at_least = as_flag(crop, "crop"), as_flag(at_least, "at_least")
    if crop and at_least:
        raise PadError("give crop or at_least, not both")
    if axes is not None and isinstance(shape, Mapping):
        raise PadError("give axes or a dict as shape, not both")
    named = parse_axes(axes, dims)
    lengths = parse_shape(shape, dims, None if axes is None else named)
    if at_least:
        lengths = [
            n if n is None else larger(n, size) for n, size in zip(lengths, sizes, strict=True)
        ]
    aligns = parse_align(align, named, dims)
    widths = widths_to(
        sizes, lengths, aligns, crop or at_least, parse_keep(keep, aligns, named, dims)
    )
    return named, tuple([widths[axis] for axis in named]), tuple(lengths)


@deferrable
def pad_to_multiple(
    array: Any,
    multiple: Lengths,
    mode: Mode = "constant",
    *,
    axes: Axes = None,
    align: Align = "start",
    fill: Any = None,
    return_widths: bool = False,
) -> Any:
    """Pad `array` until the length of each of `axes` is a multiple of `multiple`.

    Without `axes` it rounds every axis, also the batch and the channels. `multiple`, `mode` and
    `align` are one value, or one for each of `axes`. The other arguments are those of `pad_to`.

    Example:
        >>> import numpy as np
        >>> pad_to_multiple(np.ones((1, 3, 50, 70)), 32, axes=(-2, -1)).shape
        (1, 3, 64, 96)
    """
    backend = backend_for(array)
    array = backend.as_array(array)
    sizes = backend.shape(array)
    named, pairs = _pairs_to_multiple(backend.dims(array), sizes, multiple, axes, align)
    padded = pad(array, pairs, mode, axes=named, fill=fill)
    return (padded, spread(pairs, named, len(sizes), (0, 0))) if return_widths else padded


@cached
def _pairs_to_multiple(
    dims: Dims, sizes: Sequence[int], multiple: Any, axes: Any, align: Any
) -> tuple[tuple[int, ...], Widths]:
    if isinstance(multiple, Mapping):
        if axes is not None:
            raise PadError("give axes or a dict as multiple, not both")
        named = parse_axes(tuple(multiple), dims, "multiple")
    else:
        named = parse_axes(axes, dims)
    multiples, aligns = parse_multiple(multiple, named, dims), parse_align(align, named, dims)
    pairs = [split(-sizes[a] % multiples[a], aligns[a]) for a in named]
    return named, tuple(pairs)


@deferrable
def unpad(
    array: Any,
    pad_width: Any,
    *,
    axes: Axes = None,
    interior: int | Sequence[int] = 0,
    scale: float | Sequence[float] = 1,
) -> Any:
    """Undo `pad` with the same arguments, or the same `PadSpec`. The result is a view.

    Args:
        axes: As in `pad`. `pad_width` may also have a pair for every axis, as from `return_widths`;
            then only the pairs of `axes` are used. If the array has lost an axis since the pad,
            count from the end, as in `axes=(-2, -1)`, or name every axis that is left.
        scale: How much the array has been enlarged since the pad: one number, or one for each of
            `axes`. The scaled widths must be whole numbers.

    Raises:
        PadError: If a width is negative, or `array` cannot be the result of such a pad.
    """
    backend = backend_for(array)
    array = backend.as_array(array)
    dims = backend.dims(array)
    if isinstance(pad_width, PadSpec):
        pad_width, _, _, interior, _ = pad_width.as_arguments(
            rank_of(dims), axes=axes, interior=interior
        )
    slices = _data_slices(dims, backend.shape(array), pad_width, axes, interior, scale)
    return backend.unpad(array, slices)


@cached
def _data_slices(
    dims: Dims, sizes: Sequence[int], pad_width: Any, axes: Any, interior: Any, scale: Any
) -> Any:
    if axes is not None and not isinstance(pad_width, Mapping):
        pad_width, axes = _picked(dims, as_plain(pad_width), as_plain(axes))
    named, widths, _, gaps = parse_arguments(dims, pad_width, axes=axes, interior=interior)
    scales = spread(per_axis(scale, len(named), "scale"), named, len(sizes), 1)
    if any(gap and factor != 1 for gap, factor in zip(gaps, scales, strict=True)):
        raise PadError("scale cannot undo interior padding")
    pairs = [(_scaled(a, by), _scaled(b, by)) for (a, b), by in zip(widths, scales, strict=True)]
    return data_slices(gaps, sizes, tuple(pairs))


def _picked(dims: Dims, pairs: Any, axes: Any) -> tuple[Any, Any]:
    """Select the pairs of `axes` from a `pad_width` that has a pair for every axis.

    Also return the axes that those pairs apply to in the array, whose rank may have changed.
    """
    axes, rank = axes if is_sequence(axes) else [axes], rank_of(dims)
    count = len(pairs) if is_sequence(pairs) and all(map(is_sequence, map(as_plain, pairs))) else 0
    if count <= max(len(axes), 1):
        return pairs, axes
    picked = parse_axes(axes, dims if count == rank else count)
    from_end = [axis - count for axis in picked]
    if count == rank:
        now: Any = picked
    elif all(as_int(axis, "axes") < 0 for axis in axes) or min(from_end, default=0) == -len(axes):
        now = from_end
    elif len(picked) == rank:
        picked, now = tuple(sorted(picked)), None
    else:
        raise PadError(
            f"pad_width is for {count} axes and the array has {rank}, so axes={tuple(axes)} is "
            "ambiguous; count from the end, as in axes=(-2, -1)"
        )
    return [pairs[axis] for axis in picked], now


def _scaled(width: Any, scale: Any) -> Any:
    if isinstance(scale, bool) or not isinstance(scale, Real):
        scale = as_size(scale, "scale")
        if not is_fixed(scale):
            return width * require_nonnegative(scale, "scale must be positive")
    if not 0 < scale < math.inf:
        raise PadError(f"scale must be positive, not {scale}")
    if scale == int(scale):
        return width if scale == 1 else width * int(scale)
    ratio = Fraction(float(scale)).limit_denominator(10**6)  # the float 1 / 3 is inexact
    length, step = width * ratio.numerator, ratio.denominator
    rule = f"scale {scale} must leave whole widths" + (
        f", but one width is {width}" if is_fixed(width) else ""
    )
    return (length + require_nonnegative(-(length % step), rule)) // step


@deferrable
def same_padding(
    size: int | Sequence[int],
    kernel: int | Sequence[int],
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    *,
    extra: Literal["after", "before"] = "after",
) -> Any:
    """Return the widths after which a convolution or pool has `ceil(size / stride)` outputs.

    The result is `(before, after)`, or a pair per axis if any argument is a sequence. `extra`
    places the odd element: "after" is TensorFlow's SAME and ONNX's SAME_UPPER, and "before" is
    SAME_LOWER.
    """
    if extra not in ("after", "before"):
        raise PadError(f"extra must be 'after' (upper) or 'before' (lower), not {extra!r}")
    # A subclass of tuple, such as `torch.Size`, would miss the cache.
    size = tuple(size) if isinstance(size, tuple) else size
    return _same_padding(extra, size, kernel, stride, dilation)


@cached
def _same_padding(extra: str, size: Any, kernel: Any, stride: Any, dilation: Any) -> Any:
    given = {"size": size, "kernel": kernel, "stride": stride, "dilation": dilation}
    counts = [len(entries) for entries in map(as_plain, given.values()) if is_sequence(entries)]
    count = counts[0] if counts else 1
    columns = [_window_numbers(value, count, name) for name, value in given.items()]
    pairs = []
    for length, taps, step, spacing in zip(*columns, strict=True):
        reach = round_up(length, step) - step + (taps - 1) * spacing + 1
        before, after = split(larger(reach - length, 0), "center")
        pairs.append((before, after) if extra == "after" else (after, before))
    return tuple(pairs) if counts else pairs[0]


def _window_numbers(value: Any, count: int, name: str) -> list[int]:
    least = 0 if name == "size" else 1
    numbers = [as_size(entry, name) for entry in per_axis(value, count, name)]
    for axis, number in enumerate(numbers):
        if is_negative(number - least):
            raise PadError(f"{name} must be {least} or more, but is {number} on axis {axis}")
    return numbers
