"""Xarray's `DataArray`, `Dataset` and `Variable`. Each variable's data goes to its own back end."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr

from tensorpad.backends.numpy import BACKEND as NUMPY
from tensorpad.backends.stacking import Results, data_mask, of_one_library, results
from tensorpad.backends.wrapper import Wrapper, inner
from tensorpad.backends.xarray.stacking import stack, without_levels
from tensorpad.backends.xarray.variables import data_of, pad_coordinate, warn_of_dtype
from tensorpad.backends.xarray.windows import NamedWindows
from tensorpad.core.arguments import is_sequence
from tensorpad.core.batch_plan import BatchRequest, about_item
from tensorpad.core.errors import PadError, PadTypeError, warn
from tensorpad.core.fills import Fill, map_leaves
from tensorpad.core.request import Request
from tensorpad.core.windows import Windows


class XarrayBackend(Wrapper):
    """A dataset's axes are its dimensions, in the order of `Dataset.sizes`."""

    carries = "labels"

    def unwrap(self, array: Any) -> Any:
        if isinstance(array, xr.Dataset):
            raise PadTypeError("a Dataset holds several arrays, and only one can be used here")
        return array.data

    def data(self, array: Any) -> tuple[Any, Any]:
        if isinstance(array, xr.Dataset):
            self.unwrap(array)
        data = data_of(getattr(array, "variable", array))
        return inner(data), inner(data).as_array(data)

    def dims(self, array: Any) -> tuple[Hashable, ...]:
        return tuple(array.sizes if isinstance(array, xr.Dataset) else array.dims)

    def shape(self, array: Any) -> tuple[int, ...]:
        return tuple(array.sizes[name] for name in self.dims(array))

    def dtype(self, array: Any) -> Any:
        if not isinstance(array, xr.Dataset):
            return array.dtype
        dtypes = {variable.dtype for variable in array.data_vars.values()}
        return dtypes.pop() if len(dtypes) == 1 else None

    def is_bare(self, value: Any) -> bool:
        return True  # as the fill of a plain array, its labels are not needed

    def as_size(self, value: Any, name: str) -> Any:
        return NUMPY.as_size(self.to_numpy(value), name)

    def plain_argument(self, value: Any, array: Any) -> Any:
        """Align a labelled fill with `array`, by dimension names and labels, and unwrap it."""
        dims = self.dims(array)

        def plain(leaf: Any) -> Any:
            if not self.owns(leaf):
                return leaf
            if not set(leaf.dims).issubset(dims):
                if leaf.dims == tuple(f"dim_{axis}" for axis in range(leaf.ndim)):  # unnamed
                    return self.unwrap(leaf)
                raise PadError(f"fill has the dimensions {leaf.dims}, but the array has {dims}")
            if isinstance(leaf, xr.DataArray) and not isinstance(array, xr.Variable):
                shared = set(leaf.indexes).intersection(array.indexes)
                try:
                    leaf = leaf.sel({n: array[n] for n in shared if leaf.sizes.get(n, 1) != 1})
                except KeyError as error:
                    raise PadError(f"fill lacks some of the array's labels: {error}") from None
            data = self.unwrap(leaf.transpose(*[name for name in dims if name in leaf.dims]))
            if not leaf.dims:
                return data
            return data[tuple(slice(None) if name in leaf.dims else None for name in dims)]

        return map_leaves(plain, value)

    def pad(self, array: Any, request: Request, out: Any = None) -> Any:
        if out is not None and not self.owns(out):
            return super().pad(array, request, out)
        if out is not None and set(self.dims(out)) != set(self.dims(array)):
            raise PadError(f"out has the dimensions {self.dims(out)}, not {self.dims(array)}")
        if isinstance(array, xr.Variable):
            return self._pad_variable(array, request, out)
        dims = self.dims(array)
        padded = {dims[axis] for axis in request.geometry.padded_axes}
        coordinates = {
            name: pad_coordinate(name, coordinate.variable, _own(request, dims, coordinate))
            for name, coordinate in array.coords.items()
            if not padded.isdisjoint(coordinate.dims)
        }
        if isinstance(array, xr.DataArray):
            variable = self._pad_variable(array, request, out)
            result = xr.DataArray(variable, name=array.name) if out is None else out
        elif out is not None:
            raise PadError("out= takes one array, not a Dataset")
        else:
            variables = {
                name: self._in_dataset(self._pad_variable, name, array, request)
                for name in array.data_vars
            }
            result = xr.Dataset(variables, attrs=array.attrs)
        if out is None:
            result.coords.update(array.drop_vars(coordinates).coords)
        result.coords.update(coordinates)
        return result

    def _pad_variable(self, array: Any, request: Request, out: Any = None) -> Any:
        if not (isinstance(array.dtype, np.dtype) or request.geometry.padded_axes) and out is None:
            return getattr(array, "variable", array).copy()
        warn_of_dtype(array)
        backend, data = self.data(array)
        request = self.for_data(request, array)
        if out is None:
            return xr.Variable(array.dims, backend.pad(data, request), array.attrs)
        backend.pad(data, request, self._writable(out.transpose(*array.dims)))
        return out

    def windows(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        """Each variable and coordinate that is cut gains the new window dimensions."""
        if out is not None and not self.owns(out):
            return super().windows(array, starts, plan, fill, out)
        if out is not None and isinstance(array, xr.Dataset):
            raise PadError("out= takes one array, not a Dataset")
        named = NamedWindows(array, starts, plan)
        if isinstance(array, xr.Variable):
            return self._cut_variable(named, array, fill, out)
        coordinates = {
            name: named.coordinate(name, coordinate.variable)
            for name, coordinate in array.coords.items()
            if named.touches(coordinate)
        }
        if isinstance(array, xr.DataArray):
            variable = self._cut_variable(named, array, fill, out)
            result = xr.DataArray(variable, name=array.name) if out is None else out
        else:
            self._check_dataset_fill(fill)
            variables = {}
            for name in array.data_vars:
                if not named.touches(array[name]):
                    variables[name] = array[name].variable.copy()
                    continue
                with _about_variable(name):
                    own = Fill((_for_variable(fill.values[0], name),))
                    variables[name] = self._cut_variable(named, array[name], own)
            result = xr.Dataset(variables, attrs=array.attrs)
        if out is None:
            result.coords.update(array.drop_vars(coordinates).coords)
        result.coords.update(xr.Coordinates(coordinates, indexes={}))
        result.coords.update({n: own for n, own in named.labels.items() if n not in array.coords})
        return result

    def _cut_variable(self, named: NamedWindows, array: Any, fill: Fill, out: Any = None) -> Any:
        warn_of_dtype(array)
        array = named.arranged(array)
        dims, data = named.dims_after(array), self.data(array)[1]
        fill = fill.map(lambda value: self.plain_argument(value, array))
        if out is None:
            return xr.Variable(dims, named.cut(array.dims, data, fill), array.attrs)
        if set(self.dims(out)) != set(dims):
            raise PadError(f"out has the dimensions {self.dims(out)}, not {dims}")
        named.cut(array.dims, data, fill, self._writable(out.transpose(*dims)))
        return out

    def _check_dataset_fill(self, fill: Fill) -> None:
        if any(not self.owns(value) and np.ndim(value) for value in fill.values):
            raise PadError("the fill of a Dataset must be one value, a DataArray or a Dataset")

    def _in_dataset(self, job: Any, name: Hashable, dataset: Any, request: Request) -> Any:
        """Do `job` on one variable, with the part of `request` that concerns it."""
        self._check_dataset_fill(request.fill)
        own = _own(request, self.dims(dataset), dataset[name])
        with _about_variable(name):
            if not own.geometry.padded_axes:
                return job(dataset[name], Request(own.geometry.only(())))
            return job(dataset[name], own.map_values(lambda value: _for_variable(value, name)))

    def _writable(self, array: Any) -> Any:
        data = self.unwrap(array)
        # The data is read from disk on each access, so a write would be lost.
        if data is not self.unwrap(array):
            raise PadError("the array is not in memory, and cannot be written; call load() first")
        return data

    def unpad(self, array: Any, slices: tuple[slice, ...]) -> Any:
        return array.isel(dict(zip(self.dims(array), slices, strict=True)))

    def fill_border(self, array: Any, request: Request) -> None:
        """The coordinates stay as they are."""
        if isinstance(array, xr.Dataset):
            # Try a copy first, so that an error in one variable leaves all of them unchanged.
            for dataset in (array.copy(deep=True), array):
                for name in array.data_vars:
                    self._in_dataset(self.fill_border, name, dataset, request)
            return
        data = self._writable(array)
        inner(data).fill_border(data, self.for_data(request, array))

    def pad_batch(self, items: list[Any], request: BatchRequest) -> Results:
        """The new dimension is "batch". Coordinates that differ between items gain it too."""
        if request.out is not None:
            raise PadError(
                "out= cannot hold a batch's labels; drop out=, or pass each item's .data"
            )
        owned = [item for item in items if self.owns(item)]
        full = [item for item in owned if not self.is_empty(item)] or owned
        first, dims = full[0], self.dims(full[0])
        nothing = first.isel(dict.fromkeys(dims, slice(0)))
        items = [nothing if one is None or (is_sequence(one) and not one) else one for one in items]
        is_alike = all(type(one) is type(first) and {*self.dims(one)} == {*dims} for one in items)
        if "batch" in dims or not is_alike:
            arrays = [self.unwrap(item) if self.owns(item) else item for item in items]
            warn("the batch has no labels: its items' dimensions differ, or one is named 'batch'")
            backend, arrays = of_one_library(arrays)
            bare = request._replace(fill=self.plain_argument(request.fill, first))
            return tuple(backend.pad_batch(arrays, bare))
        items = [without_levels(item.transpose(*dims)) for item in items]
        if request.dtype is not None:
            items = [self._converted(at, item, request.dtype) for at, item in enumerate(items)]
        elif not isinstance(first, xr.Dataset):
            dtype = np.result_type(*[item.dtype for item in full])
            items = [item.astype(dtype, copy=False) for item in items]
        plan = request.plan(dims)
        padded, widths = self.pad_items(items, plan, request)
        like = np.broadcast_to(0, (len(items), *self.shape(padded[0])))
        mask: Any = None
        if plan.has_mask:
            marks = data_mask(NUMPY, like, widths, plan.mask_axes)
            mask = xr.Variable(("batch", *[dims[axis] for axis in plan.mask_axes]), marks)
            mask = mask if isinstance(first, xr.Variable) else xr.DataArray(mask)
        return stack(padded), *results(NUMPY, plan, like, mask, widths)[1:]

    def _converted(self, index: int, item: Any, dtype: str) -> Any:
        try:
            data = self.unwrap(item)
            return item.copy(deep=False, data=inner(data).converted(data, dtype))
        except PadError as error:
            raise about_item(index, error) from None

    def items_of(self, arrays: Any) -> list[Any]:
        if not isinstance(arrays, xr.Dataset) or "batch" not in arrays.sizes:
            return super().items_of(arrays)
        return [arrays.isel(batch=index) for index in range(arrays.sizes["batch"])]

    def pack(self, batch: Any, mask: Any) -> tuple[Any, Any]:
        """Merge the first two dimensions and their coordinates, under the second one's name."""
        first, second = self.dims(batch)[:2]
        if self.owns(mask) and set(mask.dims) == {first, second}:
            mask = mask.transpose(first, second)
        marks = self.on_host(mask, "mask")
        items, places = (xr.Variable(second, index) for index in np.nonzero(marks))
        return batch.isel({first: items, second: places}), NUMPY.pack(marks, marks)[1]

    def sizes(self, values: Any, like: Any) -> Any:
        return NUMPY.sizes(values, like)


@contextmanager
def _about_variable(name: Hashable) -> Iterator[None]:
    try:
        yield
    except PadError as error:
        raise type(error)(f"variable {name!r}: {error}") from None


def _own(request: Request, dims: tuple[Hashable, ...], variable: Any) -> Request:
    return request.select([dims.index(name) for name in variable.dims])


def _for_variable(fill: Any, name: Hashable) -> Any:
    if not isinstance(fill, xr.Dataset):
        return fill
    if name not in fill:
        raise PadError("the fill is a Dataset without this variable")
    return fill[name]


BACKEND = XarrayBackend(xr.DataArray, xr.Dataset, xr.Variable)
