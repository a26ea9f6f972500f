"""The byte mover. Whatever it is given, it raises or returns; it does not crash."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict, TypeVar

from numpy.typing import NDArray
from torch import Tensor

from tensorpad.core.runs import AxisMap

_T = TypeVar("_T")

# native/python/arrays.cpp

def try_pad(
    array: object,
    pad_width: object,
    mode: object,
    axes: object,
    fill: object,
    interior: object,
    crop_first: object,
    out: object,
    numpy_keywords: dict[str, Any] = ...,
    /,
) -> NDArray[Any] | None:
    """`tp.pad` for an exact ndarray and plain, valid arguments; otherwise `None`."""

def try_pad_like_numpy(
    array: object, pad_width: object, mode: object, constant_values: object, /
) -> NDArray[Any] | None:
    """`numpy.pad` for an exact ndarray and plain, valid arguments; otherwise `None`."""

def try_fill_border(
    array: object, pad_width: object, mode: object, axes: object, fill: object, /
) -> NDArray[Any] | None:
    """`tp.fill_border` for an exact ndarray and plain, valid arguments; otherwise `None`."""

def pad_into(
    array: NDArray[Any],
    out: NDArray[Any],
    maps: Sequence[AxisMap],
    fills: tuple[NDArray[Any] | None, ...],
    max_threads: int = 0,
    /,
) -> NDArray[Any]:
    """Apply `maps`, and return `out`.

    `fills` holds two per axis, before and after: C-contiguous arrays of one shape, or `None` to
    leave that border as it is. If `array` is the interior of `out`, only the border is written.
    """

def empty_like(array: NDArray[Any], shape: Sequence[int], /) -> NDArray[Any]:
    """An uninitialised array in the memory order of `array`, from the pool if it is large."""

# native/python/windows.cpp

def try_windows(
    array: object,
    starts: object,
    shape: object,
    mode: object,
    axes: object,
    batched: object,
    fill: object,
    /,
) -> NDArray[Any] | None:
    """`tp.windows` for exact ndarrays and plain, valid arguments; otherwise `None`."""

def starts_fit(starts: object, /) -> bool:
    """Whether `starts` is a C-contiguous int64 array that has axes, and values within 2**61."""

def windows_into(
    array: NDArray[Any],
    out: NDArray[Any],
    starts: NDArray[Any],
    axes: tuple[int, ...],
    modes: tuple[str, ...],
    batch_rank: int,
    fill: NDArray[Any],
    max_threads: int,
    /,
) -> NDArray[Any]:
    """Write the windows to `out`, whose shape gives their lengths. `fill` is C-contiguous."""

def add_windows(
    sums: NDArray[Any],
    terms: NDArray[Any],
    starts: NDArray[Any],
    axes: tuple[int, ...],
    modes: tuple[str, ...],
    batch_rank: int,
    max_threads: int,
    /,
) -> NDArray[Any]:
    """The transpose, for float32 and float64: add each window of `terms` where it was cut."""

# native/python/fingerprint.cpp

def fingerprint(array: object, /, *arguments: object) -> bytes | None:
    """A key for a numeric ndarray's dtype and shape, and plain arguments; otherwise `None`."""

def fingerprint_of_any_shape(array: object, /, *arguments: object) -> bytes | None:
    """The same with the array's rank in place of its shape."""

def recall(memo: dict[Any, tuple[tuple[int, ...], _T]], key: object, array: object, /) -> _T | None:
    """The value in `memo[key] = (least shape, value)`, unless an axis of `array` is shorter."""

# native/python/settings.cpp

class Settings(TypedDict):
    isa: str
    supported_isas: list[str]
    threads: int
    pool_limit: int
    pool_bytes: int

def settings() -> Settings: ...
def select_isa(name: str, /) -> bool: ...
def set_threads(threads: int, default_cap: int = 0, /) -> None: ...
def set_pool_bytes(limit: int, /) -> None: ...

# native/python/tensors.cpp. These see memory: neither autograd, nor conjugate or negated views.

def try_pad_tensor(
    tensor: object,
    pad_width: object,
    mode: object,
    axes: object,
    fill: object,
    interior: object,
    crop_first: object,
    out: object,
    max_threads: int,
    /,
) -> Tensor | None:
    """`tp.pad` for a CPU tensor and plain, valid arguments; otherwise `None`."""

def sum_gradient(
    upstream: Tensor,
    shape: Sequence[int],
    order: Sequence[int],
    widths: Sequence[tuple[int, int]],
    modes: Sequence[str],
    interior: Sequence[int],
    crop_first: bool,
    max_threads: int,
    /,
) -> Tensor:
    """The gradient of a pad's input, which has `shape` and its axes in memory in `order`."""

def empty_tensor(like: Tensor, shape: Sequence[int], order: Sequence[int] | None, /) -> Tensor:
    """An uninitialised tensor of the dtype of `like`, on huge pages if it is large."""

def tensor_as_array(tensor: Tensor, /) -> NDArray[Any]:
    """The tensor's memory, until it is resized. Dtypes that NumPy lacks become unsigned."""

# native/python/batch.cpp

def try_pad_arrays(
    items: Sequence[object],
    offsets: NDArray[Any] | None,
    plan: tuple[Any, ...],
    fill: NDArray[Any] | None,
    allocate: Callable[[tuple[int, ...], bool], Any] | None,
    max_threads: int,
    /,
) -> tuple[Any, Any, Any] | None:
    """Return a batch, its mask and its widths, or `None` unless the batch is plain and valid.

    The items are exact ndarrays of one dtype; with `offsets`, the parts of the only one. `plan` is
    a `BatchPlan`. `fill` is C-contiguous, and is read as bytes. `allocate(shape, is_mask)` returns
    the array to write to, or `None` for a new one.
    """

def try_pad_lists(*arguments: Any) -> tuple[Any, Any, Any] | None:
    """The same for flat lists of numbers, with a dtype and whether it is more than a guess."""

def try_pad_tensors(*arguments: Any) -> tuple[Any, Any, Any] | None:
    """The same for CPU tensors, with a boolean tensor that a mask is made like."""

def try_pack(batch: object, mask: NDArray[Any], max_threads: int, /) -> tuple[Any, Any] | None:
    """`tp.pack` of an ndarray or a CPU tensor by booleans in C order. The offsets are NumPy's."""

def item_views(batch: NDArray[Any], widths: NDArray[Any], /) -> list[Any]:
    """`tp.unpad_batch` for int64 widths in C order, none of which is negative."""
