"""A function as the mode, which rewrites one vector at a time as in `numpy.pad`."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tensorpad.backends.namespace import library_name
from tensorpad.core.errors import PadError


def call_on_vectors(
    padded: Any,
    function: Callable[..., object],
    widths: Sequence[Any],
    axes: Sequence[int],
    keywords: dict[str, Any],
) -> Any:
    """Return `padded` after `function(vector, widths, axis, keywords)` along each of `axes`."""
    if not isinstance(padded, np.ndarray):
        from array_api_compat import is_dask_array, is_writeable_array

        if is_dask_array(padded):
            for axis in axes:
                lines = padded.rechunk({a: -1 if a == axis else "auto" for a in range(padded.ndim)})
                call = partial(_call_on_chunk, function, widths, axis, keywords)
                lines = lines.map_blocks(call, meta=padded._meta)
                padded = lines.rechunk(padded.chunks)
            return padded
        if not is_writeable_array(padded):
            library = library_name(padded)
            raise PadError(f"a function as mode writes in place, which {library} does not allow")
    elif type(padded) is not np.ndarray and padded.ndim:
        padded = np.ma.array(padded, mask=np.ma.getmaskarray(padded))  # one that vectors can share
    for axis in axes:
        places: list[Any] = [range(size) for size in padded.shape]
        places[axis] = [slice(None)]
        for index in itertools.product(*places):
            function(padded[index], widths[axis], axis, keywords)
    return padded


def _call_on_chunk(function: Any, widths: Any, axis: int, keywords: Any, chunk: Any) -> Any:
    return call_on_vectors(chunk.copy(), function, widths, [axis], keywords)
