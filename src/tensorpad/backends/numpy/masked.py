"""NumPy's masked arrays. The mask is padded in the same way as the data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorpad.backends.base import Backend
from tensorpad.backends.numpy.line import NumpyLine
from tensorpad.backends.numpy.plain import NumpyBackend
from tensorpad.core.batch_plan import BatchRequest
from tensorpad.core.conversion import exact_fill
from tensorpad.core.errors import PadError, PadTypeError, warn
from tensorpad.core.fills import ZERO, Fill, leaves, map_leaves
from tensorpad.core.geometry import Geometry
from tensorpad.core.request import End, Request, VectorFunction
from tensorpad.core.windows import Windows

_PLAIN = NumpyBackend()


class MaskedLine(NumpyLine):
    """A statistic ignores masked elements. Other values are masked if computed from a masked one.

    The arithmetic uses the plain data, because masked arithmetic would also mask infinities.
    """

    def odd(self, edge: Any, block: Any) -> Any:
        mask = np.ma.getmaskarray(edge) | self.flip(np.ma.getmaskarray(block))
        return np.ma.MaskedArray(
            super().odd(edge.filled(_zero(edge)), block.filled(_zero(edge))), mask
        )

    def ramp(self, edge: Any, end: End, width: int) -> Any:
        values = super().ramp(edge.data, end, width)
        return np.ma.MaskedArray(values, np.broadcast_to(np.ma.getmaskarray(edge), values.shape))

    def statistic(self, mode: str, block: Any) -> Any:
        mask = np.ma.getmaskarray(block)
        if not mask.any():
            return super().statistic(mode, block.data)
        # Move each vector's unmasked elements to its front. Vectors with the same number of them
        # can then be reduced together, as a plain array.
        packed = np.take_along_axis(block.data, np.argsort(mask, self.axis, stable=True), self.axis)
        counts = np.count_nonzero(~mask, axis=self.axis)
        vectors, result = np.moveaxis(packed, self.axis, -1), np.zeros(counts.shape, block.dtype)
        for count in np.unique(counts[counts > 0]):
            rows = vectors[counts == count][:, :count]
            line = NumpyLine(self.library, rows, 1, slice(0, count), fortran=False)
            result[counts == count] = line.statistic(mode, rows)[:, 0]
        return np.ma.expand_dims(np.ma.MaskedArray(result, counts == 0), self.axis)


class MaskedBackend(NumpyBackend):
    carries = "a mask"
    mixes_with_numpy = True
    line_type = MaskedLine

    def as_array(self, array: Any) -> Any:
        return array

    def entries(self, value: Any) -> Any:
        return list(value) if value.ndim else value

    def to_numpy(self, value: Any) -> Any:
        if np.ma.flatten_mask(np.ma.getmaskarray(value).ravel()).any():
            raise TypeError(
                "some of it is masked, and only the fill of a masked array may be masked"
            )
        return np.asarray(value)

    def as_fill(self, fill: Any, like: Any) -> Any:
        return masked_fill(fill, like.dtype)

    def move(self, array: Any, geometry: Geometry, fill: Fill, out: Any = None) -> Any:
        return _with_mask(lambda x, *rest: _PLAIN.move(x, geometry, *rest), array, fill, out)

    def cut(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        return _with_mask(lambda x, *rest: _PLAIN.cut(x, starts, plan, *rest), array, fill, out)

    def write(self, out: Any, result: Any, geometry: Geometry, input_shape: Sequence[int]) -> Any:
        mask = np.ma.getmaskarray(out).copy()
        _PLAIN.write(mask, np.ma.getmaskarray(result), geometry, input_shape)
        _PLAIN.write(out, np.asarray(result), geometry, input_shape)
        return _replace_mask(out, mask)

    def make_room(self, array: Any, geometry: Geometry, room: Any) -> Any:
        return self.move(array, geometry.as_room(), ZERO)

    def grow(self, array: Any, geometry: Geometry, settings: Any, room: Any) -> Any:
        return super().grow(array, geometry, settings, None)

    def call_on_vectors(self, padded: Any, call: VectorFunction, widths: Sequence[Any]) -> Any:
        if padded.ndim:  # expand the mask to full size, so that the vectors are views of it
            padded = np.ma.array(padded, mask=np.ma.getmaskarray(padded))
        return super().call_on_vectors(padded, call, widths)

    def check_out_type(self, out: Any, array: Any) -> None:
        if not isinstance(out, np.ma.MaskedArray):
            raise PadTypeError(f"out must be a MaskedArray, not a {type(out).__name__}")

    def fill_border(self, array: Any, request: Request) -> None:
        if array.hardmask:
            raise PadError("a hard mask prevents writing to the border; call soften_mask() first")
        super().fill_border(array, request)

    write_border = Backend.write_border

    def copy(self, array: Any) -> Any:
        return array.copy()

    def pad_batch(self, items: list[Any], request: BatchRequest) -> Any:
        items = [np.ma.asanyarray(item) if self.owns(item) else item for item in items]
        return super().pad_batch(items, request)

    def from_list(self, values: Any, like: Any) -> Any:
        return np.ma.asarray(values)


def _with_mask(job: Callable[..., Any], array: Any, fill: Fill, out: Any) -> Any:
    """Do `job(plain, fill, out)` to the data and the mask. A border is masked if its fill is."""
    data_fill, mask_fill = fill.map(np.asarray), fill.map(np.ma.getmaskarray)
    mask: Any = np.ma.getmaskarray(array)
    if out is not None:
        # A copy, since other arrays may share the mask, and empty mode keeps part of it.
        mask = job(mask, mask_fill, np.ma.getmaskarray(out).copy())
        job(np.asarray(array), data_fill, np.asarray(out))
        return _replace_mask(out, mask)
    data = job(np.asarray(array), data_fill)
    if any(np.ma.getmask(value) is not np.ma.nomask for value in (array, *fill.values)):
        mask = job(mask, mask_fill)
    else:
        mask = np.ma.nomask
    if array is np.ma.masked:
        return np.ma.MaskedArray(data, mask)
    # `__array_wrap__` carries over the subclass, `fill_value` and whether the mask is hard.
    wrapped = array.__array_wrap__(data)
    if not isinstance(wrapped, type(array)):
        warn(f"the result is a plain MaskedArray, not a {type(array).__name__}")
    return np.ma.MaskedArray(wrapped, mask, keep_mask=False)


def masked_fill(fill: Any, dtype: np.dtype[Any]) -> Any:
    """Like `exact_fill`, but the result is a masked array if `fill` contains one."""
    if not any(isinstance(leaf, np.ma.MaskedArray) for leaf in leaves(fill)):
        return exact_fill(fill, dtype)

    def data(leaf: Any) -> Any:
        if leaf is np.ma.masked:
            return np.zeros((), dtype)
        return leaf.filled(_zero(leaf)) if isinstance(leaf, np.ma.MaskedArray) else leaf

    mask = exact_fill(map_leaves(np.ma.getmaskarray, fill), np.ma.make_mask_descr(dtype))
    return np.ma.MaskedArray(exact_fill(map_leaves(data, fill), dtype), mask, copy=True)


def _zero(array: Any) -> Any:
    return np.zeros(1, array.dtype)[0]


def _replace_mask(out: Any, mask: Any) -> Any:
    hard = out.hardmask
    out.soften_mask()
    out.mask = mask
    return out.harden_mask() if hard else out


BACKEND = MaskedBackend()
