"""The computed modes on Dask arrays."""

import warnings
from typing import Any

import dask.array as da
import numpy as np

from tensorpad.backends.dask import check_chunk_count, repeat
from tensorpad.backends.namespace import resized
from tensorpad.ops.computed_line import Line
from tensorpad.ops.computed_numpy import numpy_ramp_operands


class DaskLine(Line):
    """Cuts each block to the chunks of the data beside it, and no longer than the longest."""

    def __init__(self, data: Any, axis: int) -> None:
        super().__init__(data, axis)
        self.longest = max(data.chunks[axis])
        self.is_masked = isinstance(data._meta, np.ma.MaskedArray)

    def grow(self, mode: str, before: int, after: int, setting: tuple[Any, Any]) -> None:
        length = before + self.data.shape[self.axis] + after
        check_chunk_count(self.data, resized(self.data.shape, self.axis, length))
        super().grow(mode, before, after, setting)

    def stretch(self, block: Any, width: int) -> Any:
        beside = {a: chunks for a, chunks in enumerate(self.data.chunks) if a != self.axis}
        if block.shape[self.axis] == width:
            return block.rechunk(beside)
        return repeat(block.rechunk(beside | {self.axis: 1}), self.axis, width, self.longest)

    def ramp(self, edge: Any, end: Any, width: int) -> Any:
        with warnings.catch_warnings():  # more chunks than either operand has is the intent
            warnings.simplefilter("ignore", da.PerformanceWarning)
            values = super().ramp(da.ma.getdata(edge) if self.is_masked else edge, end, width)
        if not self.is_masked:
            return values
        return da.ma.masked_array(values, self.stretch(da.ma.getmaskarray(edge), width))

    def ramp_operands(self, end: Any, edge: Any) -> tuple[Any, Any]:
        if isinstance(getattr(end, "value", end), da.Array):
            return super().ramp_operands(end, edge)
        return numpy_ramp_operands(end, edge)

    def count(self, width: int, like: Any) -> Any:
        return da.arange(width, chunks=self.longest).astype(like.dtype)

    def mean(self, block: Any) -> Any:
        narrow = block.dtype.itemsize < 4 and "float" in block.dtype.name
        return super().mean(block.astype(np.float32) if narrow else block)  # or the sum overflows

    def median(self, block: Any) -> Any:
        """Regroup the chunks into whole vectors, which no median can do without."""
        vectors = block.rechunk({a: -1 if a == self.axis else "auto" for a in range(block.ndim)})
        chunks = [(1,) if a == self.axis else sizes for a, sizes in enumerate(vectors.chunks)]
        median = np.ma.median if self.is_masked else np.median
        meta = block._meta.astype(np.median(np.zeros(1, block.dtype)).dtype)
        return vectors.map_blocks(median, self.axis, keepdims=True, chunks=chunks, meta=meta)

    def ordered(self, block: Any) -> Any:
        return block

    def lacks_doubles(self) -> bool:
        return False

    def has_kind(self, block: Any, kind: str | tuple[str, ...]) -> bool:
        return block.dtype.kind in "biufc" and super().has_kind(block, kind)
