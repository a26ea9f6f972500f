"""The back end of `numpy.ndarray`."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Number
from operator import is_
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tensorpad._native as _native
from tensorpad.backends.base import Backend
from tensorpad.backends.batching import narrow
from tensorpad.backends.numpy.kernel import kernel_maps, run_kernel
from tensorpad.backends.numpy.line import NumpyLine
from tensorpad.backends.stacking import results
from tensorpad.core import foreign
from tensorpad.core.batch_plan import BatchRequest
from tensorpad.core.conversion import exact_fill
from tensorpad.core.dtypes import IN_NUMPY, dtype_name, numpy_dtype
from tensorpad.core.errors import PadError, PadTypeError, warn
from tensorpad.core.fills import ZERO, Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import MOST_AXES, check_size
from tensorpad.core.request import Settings
from tensorpad.core.windows import Windows, starts_on_host

_DEFAULTS = BatchRequest()[4:]  # the defaults of the options from `mode` on
_KINDS = {"b": "bool", "i": "integer", "u": "integer", "f": "float", "c": "complex"}


class NumpyBackend(Backend):
    line_type: type[NumpyLine] = NumpyLine
    try_pad: Any = staticmethod(_native.try_pad)

    def __init__(self) -> None:
        super().__init__(np, (np.ndarray, np.generic))

    def as_array(self, array: Any) -> Any:
        if type(array) is np.ndarray:
            return array
        try:
            converted = np.asarray(array)
        except (TypeError, ValueError, RuntimeError) as error:
            kind = PadTypeError if isinstance(error, TypeError) else PadError
            raise kind(
                f"the input is not an array (for ragged data, use pad_batch): {error}"
            ) from None
        _check_rows(array, converted.ndim)
        if hasattr(array, "__array_function__") and type(array) is not np.memmap:
            name = f"{type(array).__module__}.{type(array).__qualname__}"
            warn(f"tensorpad does not know {name}, and takes only its values, as a NumPy array")
        # NumPy turns a dict, a generator or a sparse matrix into a 0-d object array. Padding that
        # would silently do nothing.
        wrapped = not converted.ndim and converted.dtype == object and converted[()] is array
        if wrapped and not isinstance(array, Number):
            raise PadTypeError(f"expected an array or a sequence, not a {type(array).__name__}")
        return converted

    def dims(self, array: Any) -> Any:
        return array.ndim

    def shape(self, array: Any) -> Any:
        return array.shape

    def dtype(self, array: Any) -> Any:
        return array.dtype

    def has_doubles(self, array: Any) -> bool:
        return True

    def is_empty(self, array: Any) -> bool:
        return not array.size

    def kind(self, array: Any) -> str:
        return _KINDS.get(array.dtype.kind, "")

    entries = foreign.Reader.entries
    as_size = foreign.Reader.as_size

    def to_numpy(self, value: Any) -> Any:
        return self.as_array(value)

    def from_list(self, values: Any, like: Any) -> Any:
        array = np.asarray(values)
        _check_rows(values, array.ndim)
        return array

    def as_fill(self, fill: Any, like: Any) -> Any:
        return exact_fill(fill, like.dtype)

    def output_shape(self, array: Any, geometry: Geometry) -> tuple[int, ...]:
        return kernel_maps(geometry, array.shape, array.itemsize)[1]

    def move(self, array: Any, geometry: Geometry, fill: Fill, out: Any = None) -> Any:
        if array.dtype.hasobject:  # references and variable-length strings are not plain bytes
            result = self._move_by_position(array, geometry, fill)
            return result if out is None else self.write(out, result, geometry, array.shape)
        maps, shape = kernel_maps(geometry, array.shape, array.itemsize)
        target = _native.empty_like(array, shape) if out is None else out
        return run_kernel(array, target, geometry, maps, fill, out is not None)

    def _move_by_position(self, array: Any, geometry: Geometry, fill: Fill) -> Any:
        """Pad an object array, by padding an array of indices and then gathering.

        The indices point into `pool`, which holds a zero, then the elements, then the fills.
        """
        pool, end = [np.zeros(1, array.dtype), array.ravel()], 1 + array.size
        positions, fills = np.arange(1, end).reshape(array.shape), []
        for value in fill.values:
            if value is not None:
                pool.append(value.ravel())
                value = np.arange(end, end + value.size).reshape(value.shape)
                end += value.size
            fills.append(value)
        padded = self.move(positions, geometry, Fill(tuple(fills)))
        elements = np.concatenate(pool, dtype=array.dtype)
        if array.flags.c_contiguous and array.ndim:
            return elements.take(padded)
        result = np.empty_like(array, shape=padded.shape)  # in the array's memory order
        result[...] = elements.take(padded.ravel()).reshape(padded.shape)
        return result

    def checked_starts(self, starts: Any, array: Any, count: int) -> Any:
        return starts_on_host(starts, count)

    def cut(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        if array.dtype.hasobject:
            result = super().cut(array, starts, plan, fill, out)
            return np.asarray(result, order="C") if out is None else out
        if out is None:
            out = self.allocate(array, plan.output_shape(array.shape, starts.shape))
        value = fill.values[0]  # copied below, since it may be a view of `out`
        value = np.zeros((), array.dtype) if value is None else np.array(value, order="C")
        layout = plan.axes, plan.modes, plan.batch_rank
        return _native.windows_into(array, out, starts, *layout, value, 0)

    def allocate(self, like: Any, shape: tuple[int, ...]) -> Any:
        """Return an unwritten array in C order, from the pool if it is large."""
        if len(shape) > MOST_AXES:
            raise PadError(f"the result would have {len(shape)} axes; NumPy allows {MOST_AXES}")
        check_size(shape, like.itemsize)
        if like.dtype.hasobject:
            return np.empty(shape, like.dtype)
        return _native.empty_like(np.empty((0,) * len(shape), like.dtype), shape)

    def write(self, out: Any, result: Any, geometry: Geometry, input_shape: Sequence[int]) -> Any:
        super().write(np.asarray(out), result, geometry, input_shape)
        return out

    def grow(self, array: Any, geometry: Geometry, settings: Settings, room: Any) -> Any:
        """Let the kernel copy the data into the output, then write the borders there in place."""
        padded = self.make_room(array, geometry, room)
        view = padded if room is None else np.asarray(padded)
        known = [slice(w[0], w[0] + n) for n, w in zip(array.shape, geometry.widths, strict=True)]
        for axis in geometry.padded_axes:
            span, known[axis] = known[axis], slice(None)
            line = self.line_type(self, view[tuple(known)], axis, span, array.flags.fnc)
            line.grow(geometry.modes[axis], *geometry.widths[axis], settings[axis])
        return padded

    def make_room(self, array: Any, geometry: Geometry, room: Any) -> Any:
        """Return an array of the result's shape, with `array` copied into its interior."""
        # In other dtypes a mode may fail halfway, so do not write to `room`.
        if array.dtype.kind not in _KINDS:
            room = None
        padded = self.try_pad(array, geometry.widths, "empty", None, None, 0, False, room)
        if padded is None:
            padded = self.move(array, geometry.as_room(), ZERO, room)
        return padded

    def rewrite(self, array: Any, index: Any, function: Callable[..., object], *rest: Any) -> None:
        function(array[index], *rest)

    def check_out_type(self, out: Any, array: Any) -> None:
        if not isinstance(out, np.ndarray):
            raise PadTypeError(f"out must be a NumPy array, not a {type(out).__name__}")
        if type(out) is not np.ndarray and (carried := foreign.reader_for(out).carries):
            name = "masked array" if carried == "a mask" else type(out).__name__
            raise PadTypeError(f"out is a {name}, so the input must be one too")
        self.as_array(out)

    def check_writable(self, array: Any, name: str) -> None:
        if not array.flags.writeable:
            raise PadError(f"{name} is read-only")
        super().check_writable(array, name)

    def addresses(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def write_border(
        self, array: Any, slices: tuple[slice, ...], geometry: Geometry, fill: Fill
    ) -> None:
        if array.dtype.hasobject:
            super().write_border(array, slices, geometry, fill)
        else:
            # The kernel sees that its input is the interior of `array`, and writes only the border.
            self.move(self.unpad(array, slices), geometry, fill, array)

    def items_of(self, arrays: Any) -> list[Any]:
        return list(arrays) if getattr(arrays, "ndim", 1) else super().items_of(arrays)

    def try_batch(self, items: list[Any], request: BatchRequest, offsets: Any = None) -> Any:
        first, kernel, rest = items[0], _native.try_pad_arrays, []
        if type(first) is np.ndarray and request.dtype in (None, first.dtype):
            rank, dtype = first.ndim, first.dtype
        elif isinstance(first, (list, tuple)) and request.out is None:
            # Not with `out`, since converting lists may fail halfway.
            guess = "float64" if first and type(first[0]) is float else "int64"
            rank, dtype = 1, IN_NUMPY.get(request.dtype or guess)
            kernel, rest = _native.try_pad_lists, [dtype, request.dtype is not None]
        elif (
            type(first) in (int, float)
            and all(map(is_, request[4:], _DEFAULTS))
            and request.out is None
        ):
            # The items are single numbers, so convert them together as one list.
            found = self.try_batch([items], BatchRequest(dtype=request.dtype))
            return found and (found[0][0].copy(),)
        else:
            return None
        if dtype is None or callable(request.mode):
            return None
        allocate, threads = None, 0
        if request.out is not None:
            allocate = partial(self._given_out, dtype, request)
        elif request.is_collated and (loader := foreign.loader_worker()) is not None:
            allocate, threads = partial(loader.shared_array, dtype), loader.threads()
        try:
            plan, fill = request.plan(rank), request.fill
            value = None if fill is None else np.asarray(exact_fill(fill, dtype), order="C")
            found = kernel(items, offsets, plan, value, allocate, threads, *rest)
        except PadError:
            return None  # the first item's rank and dtype need not be the batch's
        return found and results(self, plan, *found)

    def _given_out(self, dtype: Any, request: BatchRequest, shape: Any, is_mask: bool) -> Any:
        if is_mask:
            return None
        self.check_batch_out(request.out, np.empty(0, dtype), shape, request)
        return request.out

    def unpad_batch(self, batch: Any, widths: Any) -> list[Any]:
        if type(batch) is np.ndarray:
            return _native.item_views(batch, widths)
        return super().unpad_batch(batch, widths)

    def pack(self, batch: Any, mask: Any) -> tuple[Any, Any]:
        marks = np.ascontiguousarray(self.on_host(mask, "mask"), bool)
        found = _native.try_pack(batch, marks, 0) if type(batch) is np.ndarray else None
        return super().pack(batch, marks) if found is None else (found[0], narrow(found[1]))

    def sizes(self, values: Any, like: Any) -> Any:
        return values if isinstance(values, np.ndarray) else np.array(values, np.int64)

    def named_dtype(self, name: str) -> Any:
        return numpy_dtype(name)

    def cast(self, array: Any, like: Any) -> Any:
        if dtype_name(like.dtype) not in IN_NUMPY:
            return super().cast(array, like)
        with np.errstate(all="ignore"):  # the caller checks the range
            return array.astype(like.dtype, copy=False)

    def stack(self, items: list[Any]) -> Any:
        # `numpy.stack` would change the byte order and the memory order.
        batch = np.empty_like(items[0], order="C", shape=(len(items), *items[0].shape))
        for index, item in enumerate(items):
            batch[index, ...] = item
        return batch


def _check_rows(rows: Any, rank: int) -> None:
    """Check a list of arrays, from which `np.asarray` would lose information.

    It drops units, labels and masks, which gives a warning here. It misreads dtypes that NumPy
    lacks, which is an error.
    """
    if not rank or not isinstance(rows, (list, tuple)):
        return
    # Check one row of each type. In a list of numbers, which may be millions, check only the first.
    for row in {type(row): row for row in rows}.values() if rank > 1 else rows[:1]:
        reader: Any = foreign.reader_for(row)
        if isinstance(row, (list, tuple)):
            _check_rows(row, rank - 1)
        elif reader.carries:
            warn(f"each {type(row).__name__} in the list loses {reader.carries}; stack them first")
        elif (
            reader.xp is not np
            and reader.owns(row)
            and isinstance(name := reader.dtype(row), str)
            and name not in IN_NUMPY
        ):
            raise PadTypeError(f"a list cannot hold arrays of {name}; stack them first")
