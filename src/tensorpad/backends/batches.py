"""A whole batch in one call to the kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad._native import try_pad_arrays
from tensorpad.backends.memo import remembered
from tensorpad.backends.namespace import is_tensor
from tensorpad.backends.numpy_fill import exact_fill
from tensorpad.core.batches import parse_layout
from tensorpad.core.errors import PadError

_INT64 = np.dtype(np.int64)
_layout = remembered(parse_layout)


def try_batch(items: list[Any], fill: Any, options: tuple[Any, ...]) -> Any:
    """Return the result of `pad_batch`, or `None` if the items differ or anything is wrong."""
    first = items[0]
    try:
        if type(first) is np.ndarray:
            rank, dtype = first.ndim, first.dtype
        elif isinstance(first, (list, tuple)):
            rank, dtype = 1, _INT64
        elif is_tensor(first):
            import tensorpad.backends.torch.batches as tensors

            if not tensors.are_plain(items, fill):
                return None
            return tensors.try_batch(items, _layout(first.ndim, *options), fill)
        else:
            return None
        value = None if fill is None else _fill_bytes(dtype, fill)
        return try_pad_arrays(items, _layout(rank, *options), value)
    except PadError:
        return None  # the first item's rank and dtype need not be the batch's


@remembered
def _fill_bytes(dtype: np.dtype[Any], fill: Any) -> NDArray[Any]:
    return np.array(exact_fill(fill, dtype), order="C")
