"""Dask arrays."""

from tensorpad.backends.generic import as_array, pad

__all__ = ["as_array", "pad"]
