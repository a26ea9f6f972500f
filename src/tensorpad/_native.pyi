"""The C++ extension. Bad arguments raise an exception or return `None`, and never crash.

The `try_` functions are fast paths. They return `None` for a call that they do not handle, and
Python then does the work or raises the error. "Exact" means not a subclass, and "plain" means
common types such as ints, strings and tuples.
"""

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
    """Pad `array` into `out` with one index map per axis, and return `out`.

    `fills` has two entries per axis, for the borders before and after the data. They are
    C-contiguous arrays of one shape, or `None` to leave that border as it is. If `array` is a view
    of the interior of `out`, only the border is written.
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
    """Whether `starts` is a C-contiguous int64 array of rank 1 or more, within 2**61 of zero."""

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
    """The gradient of `windows_into`, for float32 and float64.

    Each window in `terms` is added to the elements of `sums` that it was cut from.
    """

# native/python/fingerprint.cpp

def fingerprint(array: object, /, *arguments: object) -> bytes | None:
    """A cache key for a numeric ndarray's dtype and shape, and for `arguments`.

    It is `None` for any other array, and for arguments that are not plain.
    """

def fingerprint_of_any_shape(array: object, /, *arguments: object) -> bytes | None:
    """Like `fingerprint`, but the key has the array's rank in place of its shape."""

def recall(memo: dict[Any, tuple[tuple[int, ...], _T]], key: object, array: object, /) -> _T | None:
    """Look up `memo[key]`, which is `(minimum shape, value)`, and return the value.

    Return `None` if the key is missing, or an axis of `array` is shorter than that minimum.
    """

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

# native/python/tensors.cpp. These functions see only a tensor's memory. They ignore autograd, and
# the flags of conjugated and negated views.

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
    """The gradient of a pad's input. That input has `shape` and the memory order `order`."""

def empty_tensor(like: Tensor, shape: Sequence[int], order: Sequence[int] | None, /) -> Tensor:
    """An uninitialised tensor of the dtype of `like`, on huge pages if it is large."""

def tensor_as_array(tensor: Tensor, /) -> NDArray[Any]:
    """A NumPy view of the tensor, which is valid until the tensor is resized.

    Dtypes that NumPy lacks are viewed as unsigned integers.
    """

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
    """Return `(batch, mask, widths)`, or `None` unless the batch is plain and valid.

    The items are exact ndarrays of one dtype. With `offsets`, `items` has one array, which the
    offsets cut into the items. `plan` is a `BatchPlan`. `fill` is C-contiguous, and is read as
    bytes. `allocate(shape, is_mask)` returns the array to write to, or `None` to get a new one.
    """

def try_pad_lists(*arguments: Any) -> tuple[Any, Any, Any] | None:
    """Like `try_pad_arrays`, for flat lists of numbers.

    It takes two more arguments: the dtype, and whether the user asked for that dtype. If not, the
    dtype is a guess, and a number of another kind makes this return `None`.
    """

def try_pad_tensors(*arguments: Any) -> tuple[Any, Any, Any] | None:
    """Like `try_pad_arrays`, for CPU tensors.

    It takes one more argument: a boolean tensor that serves as the template for the mask.
    """

def try_pack(batch: object, mask: NDArray[Any], max_threads: int, /) -> tuple[Any, Any] | None:
    """`tp.pack` for an ndarray or a CPU tensor, and a boolean mask in C order.

    The offsets are returned as a NumPy array.
    """

def item_views(batch: NDArray[Any], widths: NDArray[Any], /) -> list[Any]:
    """`tp.unpad_batch` for int64 widths in C order, none of which is negative."""
