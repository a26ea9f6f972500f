"""The windows of one call, by the names of dimensions."""

from collections.abc import Hashable
from typing import Any

import xarray as xr
from pandas.errors import InvalidIndexError

from tensorpad.backends.wrapper import inner
from tensorpad.backends.xarray.variables import on_labels
from tensorpad.core.errors import PadError
from tensorpad.core.fills import Fill
from tensorpad.core.windows import Windows, starts_on_host


class NamedWindows:
    """Cuts windows from each variable, along whichever of the cut dimensions that variable has."""

    def __init__(self, array: Any, starts: Any, plan: Windows) -> None:
        sizes = dict(array.sizes)
        dims = tuple(sizes)
        self.plan, self.along = plan, [dims[axis] for axis in plan.axes]
        self.batch = dims[: plan.batch_rank]
        if isinstance(starts, (xr.DataArray, xr.Variable)):
            starts = starts.transpose(*self.batch, ..., missing_dims="ignore")
        if isinstance(starts, xr.DataArray) and starts.ndim:
            starts = self._matched(starts, getattr(array, "indexes", {}))
        self.starts = starts_on_host(starts, len(plan.axes))
        plan.output_shape(tuple(sizes.values()), self.starts.shape)

        count = self.starts.ndim - 1 - plan.batch_rank
        default = ["window"] if count == 1 else [f"window_{n}" for n in range(count)]
        new = getattr(starts, "dims", None)
        self.new = default if new is None else new[plan.batch_rank : -1]
        names = {*dims, *getattr(array, "coords", ()), *getattr(array, "data_vars", ())}
        if taken := [name for name in self.new if name in names]:
            raise PadError(
                f"the array already has the name {taken[0]!r}; give starts as a DataArray "
                "whose dimensions have other names"
            )
        given = getattr(starts, "coords", {})
        self.labels = {
            name: own.variable
            for name, own in given.items()
            if own.dims and {*own.dims} <= {*self.new}
        }

    def _matched(self, starts: Any, indexes: Any) -> Any:
        """Reorder `starts`: its items by the array's labels, and its columns by dimension name."""
        own, columns = starts.indexes, starts.dims[-1]
        shared = [name for name in self.batch if name in own and name in indexes]
        wanted = {name: indexes[name] for name in shared if not own[name].equals(indexes[name])}
        if columns in own and not set(own[columns]).isdisjoint(self.along):
            wanted[columns] = self.along
        try:
            return starts.sel(wanted)
        except (KeyError, ValueError, InvalidIndexError) as error:
            raise PadError(f"the labels of starts do not match the array's: {error}") from None

    def arranged(self, variable: Any) -> Any:
        """Return `variable` with the batch's dimension first, as `cut` takes it."""
        has_batch = self.batch and self.batch[0] in variable.dims[1:]
        return variable.transpose(*self.batch, ...) if has_batch else variable

    def touches(self, variable: Any) -> bool:
        return any(name in variable.dims for name in self.along)

    def dims_after(self, variable: Any) -> tuple[Hashable, ...]:
        return (*self.batch, *self.new, *[name for name in variable.dims if name not in self.batch])

    def cut(self, dims: tuple[Hashable, ...], data: Any, fill: Fill, out: Any = None) -> Any:
        columns = [column for column, name in enumerate(self.along) if name in dims]
        plan = Windows.of(
            len(dims),
            [dims.index(self.along[column]) for column in columns],
            [self.plan.lengths[column] for column in columns],
            [self.plan.modes[column] for column in columns],
            sum(name in dims for name in self.batch),
        )
        return inner(data).windows(data, self.starts[..., columns], plan, fill, out)

    def coordinate(self, name: Hashable, variable: Any) -> Any:
        """Return the labels of each window. Constant mode adds missing values, such as NaN."""
        variable = self.arranged(variable)
        modes = [m for n, m in zip(self.along, self.plan.modes, strict=True) if n in variable.dims]

        def cut(data: Any, missing: Fill) -> Any:
            return self.cut(variable.dims, data, missing)

        labels = on_labels(cut, name, variable, "constant" in modes)
        return xr.Variable(self.dims_after(variable), labels, variable.attrs)
