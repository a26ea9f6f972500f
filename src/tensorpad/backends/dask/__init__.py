"""Dask arrays, which stay lazy."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import array_api_compat.dask.array as xp
import dask.array as da
import numpy as np

from tensorpad.backends.base import Backend
from tensorpad.backends.dask import graph
from tensorpad.backends.dask.line import DaskLine, whole_vectors
from tensorpad.backends.dask.windows import windows
from tensorpad.backends.numpy import BACKEND as NUMPY
from tensorpad.backends.numpy.masked import masked_fill
from tensorpad.backends.wrapper import inner
from tensorpad.core.errors import PadError
from tensorpad.core.fills import Fill, leaves
from tensorpad.core.geometry import Geometry
from tensorpad.core.request import VectorFunction
from tensorpad.core.windows import Windows, starts_on_host


class DaskBackend(Backend):
    line_type = DaskLine
    is_mutable = False

    def as_array(self, array: Any) -> Any:
        for axis, size in enumerate(array.shape):
            if math.isnan(size):
                raise PadError(
                    f"the length of axis {axis} is unknown; call compute_chunk_sizes() first"
                )
        return array

    def kind(self, array: Any) -> str:
        return NUMPY.kind(array)

    def has_doubles(self, array: Any) -> bool:
        return True

    def as_size(self, value: Any, name: str) -> Any:
        return NUMPY.as_size(value.compute(), name)

    def to_list(self, array: Any) -> Any:
        raise TypeError("reading it would start a computation")

    def as_fill(self, fill: Any, like: Any) -> Any:
        if isinstance(like._meta, np.ma.MaskedArray) and not any(map(self.owns, leaves(fill))):
            return masked_fill(fill, like.dtype)
        return super().as_fill(fill, like)

    def move(self, array: Any, geometry: Geometry, fill: Fill, out: Any = None) -> Any:
        return graph.pad(array, geometry, fill)

    def checked_starts(self, starts: Any, array: Any, count: int) -> Any:
        return starts_on_host(starts, count)  # building the task graph needs their values

    def cut(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        return windows(array, starts, plan, fill.values[0])

    def sizes(self, values: Any, like: Any) -> Any:
        return NUMPY.sizes(values, like)

    def rows_at(self, batch: Any, marks: Any) -> Any:
        return da.concatenate([item[row] for item, row in zip(batch, marks, strict=True)])

    def stack(self, items: list[Any]) -> Any:
        return da.stack(items).astype(items[0].dtype)

    def call_on_vectors(self, padded: Any, call: VectorFunction, widths: Sequence[Any]) -> Any:
        for axis in call.axes:
            on_chunk = partial(_call_on_chunk, call._replace(axes=(axis,)), widths)
            lines = whole_vectors(padded, axis).map_blocks(on_chunk, meta=padded._meta)
            padded = lines.rechunk(padded.chunks)
        return padded


def _call_on_chunk(call: VectorFunction, widths: Sequence[Any], chunk: Any) -> Any:
    return inner(chunk).call_on_vectors(chunk.copy(), call, widths)


BACKEND = DaskBackend(xp, (da.Array,))
