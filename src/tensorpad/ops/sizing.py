"""Pads whose widths follow from a size, and the way back."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from tensorpad.backends import backend_for
from tensorpad.backends.deferring import deferrable
from tensorpad.core.arguments import (
    Dims,
    Widths,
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
    parse_multiple,
    parse_shape,
    round_up,
    split,
    widths_to,
)
from tensorpad.core.sizes import is_negative, larger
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
) -> Any:
    """Pad `array` to `shape`.

    Args:
        array: Anything that `pad` takes.
        shape: A length for each axis, or an `{axis: length}` dict. `None` keeps an axis.
        mode: As in `pad`.
        align: Where the data sits: "start", "center" (the odd element goes after) or "end".
            One for all axes, one per axis, or a dict.
        fill: As in `pad`.
        crop: Cut an axis that is too long, keeping the part that `align` names.
        return_widths: Return `(padded, widths)`, with a pair per array axis, for `unpad`.

    Raises:
        PadError: If an axis is longer than its target and `crop` is false.
    """
    backend = backend_for(array)
    array = backend.as_array(array)
    widths, lengths = _widths_to(backend.dims(array), backend.shape(array), shape, align, crop)
    padded = backend.with_lengths(pad(array, widths, mode, fill=fill), lengths)
    return (padded, widths) if return_widths else padded


@cached
def _widths_to(
    dims: Dims, sizes: Sequence[int], shape: Any, align: Any, crop: bool
) -> tuple[Widths, Any]:
    aligns = parse_align(align, range(len(sizes)), dims)
    lengths = tuple(parse_shape(shape, dims))
    return widths_to(sizes, lengths, aligns, crop), lengths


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
    """Pad `array` until the length of each of `axes`, by default all, is a multiple.

    `multiple`, `mode` and `align` are one value, or one for each of `axes`. The other arguments
    are those of `pad_to`.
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
) -> Any:
    """Undo `pad` with the same arguments, or the same `PadSpec`. The result is a view.

    Raises:
        PadError: If a width is negative, or no such pad can have given `array`.
    """
    backend = backend_for(array)
    array = backend.as_array(array)
    dims = backend.dims(array)
    if isinstance(pad_width, PadSpec):
        pad_width, _, _, interior, _ = pad_width.as_arguments(
            rank_of(dims), axes=axes, interior=interior
        )
    return backend.unpad(array, _data_slices(dims, backend.shape(array), pad_width, axes, interior))


@cached
def _data_slices(dims: Dims, sizes: Sequence[int], pad_width: Any, axes: Any, interior: Any) -> Any:
    _, widths, _, gaps = parse_arguments(dims, pad_width, axes=axes, interior=interior)
    return data_slices(gaps, sizes, widths)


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
    size = tuple(size) if isinstance(size, tuple) else size  # a subclass would miss the cache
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
