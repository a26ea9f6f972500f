"""Xarray's `DataArray`, `Dataset` and `Variable`. Each variable's data goes to its own back end."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tensorpad.backends.numpy import BACKEND as NUMPY
from tensorpad.backends.stacking import data_mask, of_one_library
from tensorpad.backends.wrapper import Wrapper, inner
from tensorpad.core.errors import PadError, PadTypeError, warn
from tensorpad.core.fills import Fill, map_leaves
from tensorpad.core.modes import MIRRORS, ODD_MIRRORS
from tensorpad.core.request import Request

_REPEATING_MODES = ("edge", "wrap", *MIRRORS, *ODD_MIRRORS.values())


class XarrayBackend(Wrapper):
    """A dataset's axes are its dimensions, in the order of `Dataset.sizes`."""

    carries = "labels"

    def unwrap(self, array: Any) -> Any:
        if isinstance(array, xr.Dataset):
            raise PadTypeError("a Dataset holds several arrays, and only one can be used here")
        return array.data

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
        return True  # it goes by position, like any array

    def as_size(self, value: Any, name: str) -> Any:
        return NUMPY.as_size(self.to_numpy(value), name)

    def plain_argument(self, value: Any, array: Any) -> Any:
        """A labelled fill goes by the names of its dimensions, and by its labels along them."""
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
            return self.pad_bare(array, self.for_data(request, array), out)
        if out is not None and set(self.dims(out)) != set(self.dims(array)):
            raise PadError(f"out has the dimensions {self.dims(out)}, not {self.dims(array)}")
        if isinstance(array, xr.Variable):
            return self._pad_variable(array, request, out)
        dims = self.dims(array)
        padded = {dims[axis] for axis in request.geometry.padded_axes}
        coordinates = {
            name: _pad_coordinate(name, coordinate.variable, _own(request, dims, coordinate))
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
        if not isinstance(array.dtype, np.dtype):  # one of pandas, which has no zero
            if not request.geometry.padded_axes and out is None:
                return getattr(array, "variable", array).copy()
            warn(f"the dtype {array.dtype} is lost: the result holds NumPy's values")
        backend, data = self.data(array)
        request = self.for_data(request, array)
        if out is None:
            return xr.Variable(array.dims, backend.pad(data, request), array.attrs)
        backend.pad(data, request, self._writable(out.transpose(*array.dims)))
        return out

    def _in_dataset(self, job: Any, name: Hashable, dataset: Any, request: Request) -> Any:
        """Do `job` on one variable, with the part of `request` that concerns it."""
        for value in request.fill.values:
            if not self.owns(value) and np.ndim(value):
                raise PadError("the fill of a Dataset is one value, or a DataArray or Dataset")
        own = _own(request, self.dims(dataset), dataset[name])
        try:
            if not own.geometry.padded_axes:
                return job(dataset[name], Request(own.geometry.only(())))
            return job(dataset[name], own.map_values(lambda value: _for_variable(value, name)))
        except PadError as error:
            raise type(error)(f"variable {name!r}: {error}") from None

    def _writable(self, array: Any) -> Any:
        data = self.unwrap(array)
        if data is not self.unwrap(array):  # it is read anew each time, so a write would be lost
            raise PadError("the array is not in memory, and cannot be written; call load() first")
        return data

    def unpad(self, array: Any, slices: tuple[slice, ...]) -> Any:
        return array.isel(dict(zip(self.dims(array), slices, strict=True)))

    def fill_border(self, array: Any, request: Request) -> None:
        """The coordinates stay as they are."""
        if isinstance(array, xr.Dataset):
            # On copies first, so that one variable's fault leaves the others unwritten.
            for dataset in (array.copy(deep=True), array):
                for name in array.data_vars:
                    self._in_dataset(self.fill_border, name, dataset, request)
            return
        data = self._writable(array)
        inner(data).fill_border(data, self.for_data(request, array))

    def pad_batch(self, items: list[Any], fill: Any, options: tuple[Any, ...]) -> Any:
        """The new dimension is "batch". Coordinates that differ between items gain it too."""
        first = next(item for item in items if self.owns(item))
        dims = self.dims(first)
        nothing = first.isel(dict.fromkeys(dims, slice(0)))
        items = [nothing if isinstance(one, (list, tuple)) and not one else one for one in items]
        is_alike = all(type(one) is type(first) and {*self.dims(one)} == {*dims} for one in items)
        if "batch" in dims or not is_alike:
            arrays = [self.unwrap(item) if self.owns(item) else item for item in items]
            warn("the batch has no labels: its items' dimensions differ, or one is named 'batch'")
            backend, arrays = of_one_library(arrays)
            return backend.pad_batch(arrays, self.plain_argument(fill, first), options)
        items = [_without_levels(item.transpose(*dims)) for item in items]
        if not isinstance(first, xr.Dataset):
            dtype = np.result_type(*[item.dtype for item in items])
            items = [item.astype(dtype, copy=False) for item in items]
        plan = self.plan_batch(dims, options)
        padded, widths = self.pad_items(items, plan, options[0], fill)
        batch = _stack(padded)
        if plan.mask_axes is None:
            return batch
        like = np.broadcast_to(0, (len(items), *self.shape(padded[0])))
        mask = data_mask(NUMPY, like, widths, plan.mask_axes)
        labelled = xr.Variable(("batch", *[dims[axis] for axis in plan.mask_axes]), mask)
        return batch, labelled if isinstance(first, xr.Variable) else xr.DataArray(labelled)


def _own(request: Request, dims: tuple[Hashable, ...], variable: Any) -> Request:
    return request.select([dims.index(name) for name in variable.dims])


def _for_variable(fill: Any, name: Hashable) -> Any:
    if not isinstance(fill, xr.Dataset):
        return fill
    if name not in fill:
        raise PadError("the fill is a Dataset without this variable")
    return fill[name]


def _pad_coordinate(name: Hashable, variable: Any, request: Request) -> Any:
    """As in `DataArray.pad`: the modes that repeat data repeat labels, and others add NaN."""
    modes = [mode if mode in _REPEATING_MODES else "constant" for mode in request.geometry.modes]
    geometry, data, missing = request.geometry.with_modes(modes), variable.data, None
    is_numpy = isinstance(variable.dtype, np.dtype)
    data = data if is_numpy else np.asarray(data, object)
    if geometry.constant_axes:
        # Xarray knows each dtype's missing value, and the dtype that can hold it.
        missing = xr.Variable("x", np.empty(0, data.dtype)).pad(x=(0, 1)).data[0, ...]
        data = data.astype(missing.dtype)
    try:
        padded = inner(data).pad(data, Request(geometry, Fill((missing,)), request.settings))
    except PadError as error:
        raise type(error)(f"coordinate {name!r}: {error}; drop it first") from None
    if not is_numpy:
        with suppress(TypeError, ValueError):  # some dtypes have no missing value, and stay objects
            padded = pd.array(padded, variable.dtype)
    return xr.Variable(variable.dims, padded, variable.attrs)


def _without_levels(item: Any) -> Any:
    """Turn each `MultiIndex` into plain coordinates, which can gain a dimension."""
    indexes = getattr(item, "indexes", {})
    stacked = [name for name in item.dims if isinstance(indexes.get(name), pd.MultiIndex)]
    return item.reset_index(stacked) if stacked else item


def _stack(items: list[Any]) -> Any:
    if isinstance(items[0], xr.Variable):
        return xr.Variable.concat(items, "batch", combine_attrs=_shared_attributes)
    names = [{*item.coords, *getattr(item, "data_vars", ())} for item in items]
    for index, own in enumerate(names):
        if own != names[0]:
            raise PadError(f"only one of item 0 and item {index} has {own ^ names[0]}")
    first = items[0].indexes
    differing = [n for n in first if not all(first[n].equals(i.indexes.get(n)) for i in items)]
    items = [item.drop_indexes(differing, errors="ignore") for item in items]  # or it would align
    options: dict[str, Any] = {"join": "exact", "combine_attrs": _shared_attributes}
    try:
        return xr.concat(items, "batch", "all", "different", "equals", **options)
    except ValueError as error:
        raise PadError(f"the items cannot be stacked: {error}") from None


def _shared_attributes(attributes: list[Any], context: Any = None) -> dict[Any, Any]:
    shared = {
        name: value
        for name, value in attributes[0].items()
        if all(name in own and _are_equal(own[name], value) for own in attributes[1:])
    }
    if lost := sorted({str(name) for own in attributes for name in own if name not in shared}):
        warn(f"the items differ in the attributes {lost}, so the batch has none of those")
    return shared


def _are_equal(one: Any, other: Any) -> bool:
    return bool(xr.Variable((), 0, {"": one}).identical(xr.Variable((), 0, {"": other})))


BACKEND = XarrayBackend(xr.DataArray, xr.Dataset, xr.Variable)
