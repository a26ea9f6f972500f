"""The computed modes on Dask arrays."""

import warnings
from typing import Any

import dask.array as da
import numpy as np

from tensorpad.backends.dask.graph import chunk_limits, repeat
from tensorpad.backends.dask.plan import FEW, border_chunk
from tensorpad.backends.line import Line
from tensorpad.backends.numpy.line import numpy_ramp_operands
from tensorpad.backends.operators import Operators
from tensorpad.backends.wrapper import inner
from tensorpad.core.request import End
from tensorpad.core.runs import AxisMap


class DaskLine(Line):
    """Computes borders lazily, and chunks them like the data on the other axes."""

    def __init__(self, library: Operators, data: Any, axis: int) -> None:
        super().__init__(library, data, axis)
        self.longest = max(data.chunks[axis])
        self.is_masked = isinstance(data._meta, np.ma.MaskedArray)

    def grow(self, mode: str, before: int, after: int, setting: tuple[Any, Any]) -> None:
        maps = [AxisMap(size, 0, 0) for size in self.data.shape]
        self.size = maps[self.axis].size
        maps[self.axis] = AxisMap(self.size, before, after)
        self.limit = chunk_limits(self.data, maps)[self.axis]
        super().grow(mode, before, after, setting)

    def stretch(self, block: Any, width: int) -> Any:
        beside = {a: chunks for a, chunks in enumerate(self.data.chunks) if a != self.axis}
        if block.shape[self.axis] != width:
            return repeat(
                block.rechunk(beside | {self.axis: 1}), self.axis, width, self._chunk(width)
            )
        if width > self.size and block.numblocks[self.axis] > FEW:
            beside[self.axis] = self._chunk(width)
        return block.rechunk(beside)

    def _chunk(self, width: int) -> int:
        return border_chunk(width, self.longest, self.limit)

    def odd(self, edge: Any, block: Any) -> Any:
        if not self.is_masked:
            return super().odd(edge, block)
        mask = da.ma.getmaskarray(edge) | self.flip(da.ma.getmaskarray(block))
        return da.ma.masked_array(super().odd(da.ma.getdata(edge), da.ma.getdata(block)), mask)

    def ramp(self, edge: Any, end: End, width: int) -> Any:
        # Dask warns that the number of chunks grows, which is intended.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", da.PerformanceWarning)
            values = super().ramp(da.ma.getdata(edge) if self.is_masked else edge, end, width)
        if not self.is_masked:
            return values
        return da.ma.masked_array(values, self.stretch(da.ma.getmaskarray(edge), width))

    def ramp_operands(self, end: End, edge: Any) -> tuple[Any, Any]:
        if isinstance(end.value, da.Array):
            return super().ramp_operands(end, edge)
        return numpy_ramp_operands(end, edge)

    def count(self, width: int, like: Any) -> Any:
        return da.arange(width, chunks=self._chunk(width)).astype(like.dtype)

    def statistic(self, mode: str, block: Any) -> Any:
        """Use Dask's reductions for plain numbers.

        Medians, masked arrays and other dtypes are rechunked to whole vectors, and done per chunk.
        """
        if mode != "median" and self.kind and not self.is_masked:
            return super().statistic(mode, block)
        # Try one element, so that an unsupported dtype raises now and not in `compute`.
        _statistic(np.zeros(1, block.dtype), mode, 0)
        vectors = whole_vectors(block, self.axis)
        chunks = [(1,) if a == self.axis else sizes for a, sizes in enumerate(vectors.chunks)]
        return vectors.map_blocks(_statistic, mode, self.axis, chunks=chunks, meta=block._meta)

    def mean(self, block: Any) -> Any:
        is_half = self.kind == "float" and block.dtype.itemsize < 4
        # A float16 sum would overflow.
        return super().mean(block.astype(np.float32) if is_half else block)

    def ordered(self, block: Any) -> Any:
        return block

    def cast(self, block: Any) -> Any:
        # Not `astype`: it trusts the declared dtype, which a reduction's chunks may not have.
        return block.map_blocks(_cast, self.data.dtype, meta=self.data._meta)


def whole_vectors(array: Any, axis: int) -> Any:
    """Regroup the chunks so that `axis` is not split."""
    other = array.chunks if array.dtype.hasobject else ["auto"] * array.ndim
    return array.rechunk({a: -1 if a == axis else other[a] for a in range(array.ndim)})


def _statistic(chunk: Any, mode: str, axis: int) -> Any:
    backend = inner(chunk)
    whole = (slice(0, chunk.shape[axis]), False) if isinstance(chunk, np.ndarray) else ()
    return _cast(
        backend.line_type(backend, chunk, axis, *whole).statistic(mode, chunk), chunk.dtype
    )


def _cast(chunk: Any, dtype: np.dtype[Any]) -> Any:
    return chunk.astype(dtype, copy=False)
