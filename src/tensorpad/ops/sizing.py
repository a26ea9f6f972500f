"""Pads whose widths follow from a size, and the way back."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from tensorpad.backends import backend_for
from tensorpad.backends.memo import remembered
from tensorpad.backends.namespace import known_shape
from tensorpad.core.arguments import (
    Widths,
    as_int,
    as_plain,
    is_sequence,
    parse_arguments,
    parse_axes,
    per_axis,
    spread,
)
from tensorpad.core.errors import PadError
from tensorpad.core.placement import (
    interior_slices,
    parse_align,
    parse_multiple,
    parse_shape,
    round_up,
    split,
    widths_to,
)
from tensorpad.core.spec import PadSpec
from tensorpad.ops.pad import pad

Lengths: TypeAlias = int | Sequence[int | None] | Mapping[int, int | None]
Mode: TypeAlias = str | Sequence[str] | Callable[..., object]
Align: TypeAlias = str | Sequence[str] | Mapping[int, str]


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
    array = backend_for(array).as_array(array)
    widths = _widths_to(array.ndim, known_shape(array), shape, align, crop)
    padded = pad(array, widths, mode, fill=fill)
    return (padded, widths) if return_widths else padded


@remembered
def _widths_to(rank: int, sizes: Sequence[int], shape: Any, align: Any, crop: bool) -> Widths:
    return widths_to(sizes, parse_shape(shape, rank), parse_align(align, range(rank), rank), crop)


def pad_to_multiple(
    array: Any,
    multiple: Lengths,
    mode: Mode = "constant",
    *,
    axes: int | Sequence[int] | None = None,
    align: Align = "start",
    fill: Any = None,
    return_widths: bool = False,
) -> Any:
    """Pad `array` until the length of each of `axes`, by default all, is a multiple.

    `multiple`, `mode` and `align` are one value, or one for each of `axes`. The other arguments
    are those of `pad_to`.
    """
    array = backend_for(array).as_array(array)
    named, pairs = _pairs_to_multiple(array.ndim, known_shape(array), multiple, axes, align)
    padded = pad(array, pairs, mode, axes=named, fill=fill)
    return (padded, spread(pairs, named, array.ndim, (0, 0))) if return_widths else padded


@remembered
def _pairs_to_multiple(
    rank: int, sizes: Sequence[int], multiple: Any, axes: Any, align: Any
) -> tuple[tuple[int, ...], Widths]:
    if isinstance(multiple, Mapping):
        if axes is not None:
            raise PadError("give axes or a dict as multiple, not both")
        named = parse_axes(tuple(multiple), rank, "multiple")
    else:
        named = parse_axes(axes, rank)
    multiples, aligns = parse_multiple(multiple, named, rank), parse_align(align, named, rank)
    pairs = [split(-sizes[a] % multiples[a], aligns[a]) for a in named]
    return named, tuple(pairs)


def unpad(
    array: Any,
    pad_width: Any,
    *,
    axes: int | Sequence[int] | None = None,
    interior: int | Sequence[int] = 0,
) -> Any:
    """Undo `pad` with the same arguments, or the same `PadSpec`. The result is a view.

    Raises:
        PadError: If a width is negative, or no such pad can have given `array`.
    """
    array = backend_for(array).as_array(array)
    if isinstance(pad_width, PadSpec):
        if axes is not None or not isinstance(interior, int) or interior:
            raise PadError("a PadSpec holds the whole pad; give no axes or interior with it")
        if pad_width.rank != array.ndim:
            raise PadError(
                f"the pad is for rank {pad_width.rank}, but the array has rank {array.ndim}"
            )
        pad_width, interior = pad_width.widths, pad_width.interior
    return array[_data_index(array.ndim, known_shape(array), pad_width, axes, interior)]


@remembered
def _data_index(rank: int, sizes: Sequence[int], pad_width: Any, axes: Any, interior: Any) -> Any:
    _, widths, _, gaps = parse_arguments(rank, pad_width, axes=axes, interior=interior)
    return (*interior_slices(sizes, widths, gaps), ...)


def same_padding(
    size: int | Sequence[int],
    kernel: int | Sequence[int],
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    *,
    extra: str = "after",
) -> Any:
    """Return the widths after which a convolution or pool has `ceil(size / stride)` outputs.

    The result is `(before, after)`, or a pair per axis if any argument is a sequence. `extra`
    places the odd element: "after" is TensorFlow's SAME and ONNX's SAME_UPPER, and "before" is
    SAME_LOWER.
    """
    if extra not in ("after", "before"):
        raise PadError(f"extra must be 'after' (upper) or 'before' (lower), not {extra!r}")
    size = tuple(size) if isinstance(size, tuple) else size  # a `torch.Size` is not plain
    return _same_padding(extra, size, kernel, stride, dilation)


@remembered
def _same_padding(extra: str, size: Any, kernel: Any, stride: Any, dilation: Any) -> Any:
    given = {"size": size, "kernel": kernel, "stride": stride, "dilation": dilation}
    counts = [len(entries) for entries in map(as_plain, given.values()) if is_sequence(entries)]
    count = counts[0] if counts else 1
    columns = [_window_numbers(value, count, name) for name, value in given.items()]
    pairs = []
    for length, taps, step, spacing in zip(*columns, strict=True):
        reach = round_up(length, step) - step + (taps - 1) * spacing + 1
        before, after = split(max(reach - length, 0), "center")
        pairs.append((before, after) if extra == "after" else (after, before))
    return tuple(pairs) if counts else pairs[0]


def _window_numbers(value: Any, count: int, name: str) -> list[int]:
    least = 0 if name == "size" else 1
    numbers = [as_int(entry, name) for entry in per_axis(value, count, name)]
    for axis, number in enumerate(numbers):
        if number < least:
            raise PadError(f"{name} must be {least} or more, but is {number} on axis {axis}")
    return numbers
