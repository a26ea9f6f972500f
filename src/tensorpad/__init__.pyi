"""The public API for type checkers. Its overloads say that a result has the input's type."""

# The overloads for `object` overlap those for arrays on purpose: they are the fallback.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

from numpy.typing import NDArray

from tensorpad import dialects as dialects
from tensorpad import models as models
from tensorpad import nn as nn
from tensorpad.core.arguments import Widths
from tensorpad.core.errors import PadError
from tensorpad.core.modes import WindowMode
from tensorpad.core.spec import PadSpec
from tensorpad.ops.collator import Collator
from tensorpad.ops.infer_shape import infer_shape
from tensorpad.ops.settings import set_num_threads, set_pool_limit, show_config
from tensorpad.ops.signatures import Align, Array, Axes, FunctionMode, Lengths, Mode, NamedMode

__all__ = [
    "Collator",
    "PadError",
    "PadSpec",
    "fill_border",
    "infer_shape",
    "pack",
    "pad",
    "pad_batch",
    "pad_to",
    "pad_to_multiple",
    "same_padding",
    "set_num_threads",
    "set_pool_limit",
    "show_config",
    "unpad",
    "unpad_batch",
    "windows",
]

_PerAxis: TypeAlias = int | Sequence[int]
_WindowModes: TypeAlias = WindowMode | Sequence[WindowMode]
_Extra: TypeAlias = Literal["after", "before"]

class _FillBorder(TypedDict, total=False):
    axes: Axes
    fill: Any
    constant_values: Any
    end_values: Any
    stat_length: Any
    reflect_type: Literal["even", "odd"]

class _Pad(_FillBorder, total=False):
    interior: _PerAxis
    crop_first: bool
    out: Any

class _Placed(TypedDict, total=False):
    align: Align
    fill: Any

class _Cut(_Placed, total=False):
    crop: bool
    keep: Align | None
    out: Any

class _PadTo(_Cut, total=False):
    axes: Axes
    at_least: bool

class _PadToMultiple(_Placed, total=False):
    axes: Axes

class _Unpad(TypedDict, total=False):
    axes: Axes
    interior: _PerAxis
    scale: float | Sequence[float]

class _Windows(TypedDict, total=False):
    axes: Axes
    batched: bool
    fill: Any
    out: Any

class _PadBatch(_Cut, total=False):
    shape: Lengths | None
    multiple: Lengths
    mask_axes: Axes
    dtype: Any
    offsets: Any

@overload
def pad(array: Array, pad_width: Any, mode: NamedMode = ..., **options: Unpack[_Pad]) -> Array: ...
@overload
def pad(array: Array, pad_width: Any, mode: FunctionMode, **options: Any) -> Array: ...
@overload
def pad(
    array: object, pad_width: Any, mode: NamedMode = ..., **options: Unpack[_Pad]
) -> NDArray[Any]: ...
@overload
def pad(array: object, pad_width: Any, mode: FunctionMode, **options: Any) -> NDArray[Any]: ...
@overload
def fill_border(
    array: Array, pad_width: Any, mode: NamedMode = ..., **options: Unpack[_FillBorder]
) -> Array: ...
@overload
def fill_border(array: Array, pad_width: Any, mode: FunctionMode, **options: Any) -> Array: ...
@overload
def pad_to(
    array: Array,
    shape: Lengths,
    mode: Mode = ...,
    *,
    return_widths: Literal[False] = ...,
    **options: Unpack[_PadTo],
) -> Array: ...
@overload
def pad_to(
    array: Array,
    shape: Lengths,
    mode: Mode = ...,
    *,
    return_widths: Literal[True],
    **options: Unpack[_PadTo],
) -> tuple[Array, Widths]: ...
@overload
def pad_to(
    array: object,
    shape: Lengths,
    mode: Mode = ...,
    *,
    return_widths: Literal[False] = ...,
    **options: Unpack[_PadTo],
) -> NDArray[Any]: ...
@overload
def pad_to(
    array: object,
    shape: Lengths,
    mode: Mode = ...,
    *,
    return_widths: Literal[True],
    **options: Unpack[_PadTo],
) -> tuple[NDArray[Any], Widths]: ...
@overload
def pad_to(
    array: object,
    shape: Lengths,
    mode: Mode = ...,
    *,
    return_widths: bool,
    **options: Unpack[_PadTo],
) -> Any: ...
@overload
def pad_to_multiple(
    array: Array,
    multiple: Lengths,
    mode: Mode = ...,
    *,
    return_widths: Literal[False] = ...,
    **options: Unpack[_PadToMultiple],
) -> Array: ...
@overload
def pad_to_multiple(
    array: Array,
    multiple: Lengths,
    mode: Mode = ...,
    *,
    return_widths: Literal[True],
    **options: Unpack[_PadToMultiple],
) -> tuple[Array, Widths]: ...
@overload
def pad_to_multiple(
    array: object,
    multiple: Lengths,
    mode: Mode = ...,
    *,
    return_widths: Literal[False] = ...,
    **options: Unpack[_PadToMultiple],
) -> NDArray[Any]: ...
@overload
def pad_to_multiple(
    array: object,
    multiple: Lengths,
    mode: Mode = ...,
    *,
    return_widths: Literal[True],
    **options: Unpack[_PadToMultiple],
) -> tuple[NDArray[Any], Widths]: ...
@overload
def pad_to_multiple(
    array: object,
    multiple: Lengths,
    mode: Mode = ...,
    *,
    return_widths: bool,
    **options: Unpack[_PadToMultiple],
) -> Any: ...
@overload
def unpad(array: Array, pad_width: Any, **options: Unpack[_Unpad]) -> Array: ...
@overload
def unpad(array: object, pad_width: Any, **options: Unpack[_Unpad]) -> NDArray[Any]: ...
@overload
def pad_batch(
    arrays: Iterable[Array],
    mode: Mode = ...,
    *,
    return_mask: Literal[False] = ...,
    return_lengths: Literal[False] = ...,
    return_widths: Literal[False] = ...,
    **options: Unpack[_PadBatch],
) -> Array: ...
@overload
def pad_batch(
    arrays: Iterable[Array],
    mode: Mode = ...,
    *,
    return_mask: Literal[True],
    **options: Unpack[_PadBatch],
) -> tuple[Array, Any]: ...
@overload
def pad_batch(
    arrays: Iterable[object],
    mode: Mode = ...,
    *,
    return_mask: Literal[False] = ...,
    **options: Unpack[_PadBatch],
) -> NDArray[Any]: ...
@overload
def pad_batch(
    arrays: Iterable[object],
    mode: Mode = ...,
    *,
    return_mask: Literal[True],
    **options: Unpack[_PadBatch],
) -> tuple[NDArray[Any], Any]: ...
@overload
def pad_batch(
    arrays: Iterable[object],
    mode: Mode = ...,
    *,
    return_mask: bool = ...,
    return_lengths: bool = ...,
    return_widths: bool = ...,
    **options: Unpack[_PadBatch],
) -> Any: ...
@overload
def unpad_batch(batch: Array, widths: Any) -> list[Array]: ...
@overload
def unpad_batch(batch: object, widths: Any) -> list[NDArray[Any]]: ...
@overload
def pack(batch: Array, mask: Any) -> tuple[Array, Any]: ...
@overload
def pack(batch: object, mask: Any) -> tuple[NDArray[Any], Any]: ...
@overload
def same_padding(
    size: int, kernel: int, stride: int = ..., dilation: int = ..., *, extra: _Extra = ...
) -> tuple[int, int]: ...
@overload
def same_padding(
    size: Any,
    kernel: _PerAxis,
    stride: _PerAxis = ...,
    dilation: _PerAxis = ...,
    *,
    extra: _Extra = ...,
) -> Any: ...
@overload
def windows(
    array: Array,
    starts: Any,
    shape: _PerAxis,
    mode: _WindowModes = ...,
    **options: Unpack[_Windows],
) -> Array: ...
@overload
def windows(
    array: object,
    starts: Any,
    shape: _PerAxis,
    mode: _WindowModes = ...,
    **options: Unpack[_Windows],
) -> NDArray[Any]: ...
