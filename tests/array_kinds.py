"""The array libraries that the helpers are tested on."""

import numpy as np
import pytest

_MAKERS = {
    "numpy": lambda module, array: array.copy(),
    "numpy.ma": lambda module, array: module.array(array, copy=True),
    "torch": lambda module, array: module.tensor(array),
    "array_api_strict": lambda module, array: module.asarray(array, copy=True),
    "jax.numpy": lambda module, array: module.asarray(array),
    "dask.array": lambda module, array: module.from_array(array, chunks=2),
}
KINDS = tuple(_MAKERS)
MUTABLE_KINDS = KINDS[:4]


def as_kind(kind, array):
    """A copy of `array` in that library. The test is skipped if it is not installed."""
    return _MAKERS[kind](pytest.importorskip(kind), np.asarray(array))
