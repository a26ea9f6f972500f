"""The byte mover. Whatever it is given, it raises or returns; it does not crash."""

from collections.abc import Sequence
from typing import Any, TypedDict

from numpy.typing import NDArray

from tensorpad.core.runs import AxisMap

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

def pad_into(
    array: NDArray[Any],
    out: NDArray[Any],
    maps: Sequence[AxisMap],
    fills: tuple[NDArray[Any] | None, ...],
    /,
) -> NDArray[Any]:
    """Apply `maps`, and return `out`.

    `fills` holds two per axis, before and after: C-contiguous arrays of one shape, or `None` to
    leave that border as it is. If `array` is the interior of `out`, only the border is written.
    """

def empty_like(array: NDArray[Any], shape: Sequence[int], /) -> NDArray[Any]:
    """An uninitialised array in the memory order of `array`, from the pool if it is large."""

# native/python/fingerprint.cpp

def fingerprint(array: object, /, *arguments: object) -> bytes | None:
    """A key for a numeric ndarray's dtype and shape, and plain arguments; otherwise `None`."""

# native/python/settings.cpp

class Settings(TypedDict):
    isa: str
    supported_isas: list[str]
    threads: int
    pool_limit: int
    pool_bytes: int

def settings() -> Settings: ...
def select_isa(name: str, /) -> bool: ...
def set_threads(threads: int, /) -> None: ...
def set_pool_bytes(limit: int, /) -> None: ...

# native/python/tensors.cpp

# native/python/batch.cpp
