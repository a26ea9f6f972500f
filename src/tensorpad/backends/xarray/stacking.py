"""Padded items, stacked along the dimension "batch"."""

from typing import Any

import pandas as pd
import xarray as xr

from tensorpad.core.errors import PadError, warn


def without_levels(item: Any) -> Any:
    """Turn each `MultiIndex` into plain coordinates, which can gain a dimension."""
    indexes = getattr(item, "indexes", {})
    stacked = [name for name in item.dims if isinstance(indexes.get(name), pd.MultiIndex)]
    return item.reset_index(stacked) if stacked else item


def stack(items: list[Any]) -> Any:
    if isinstance(items[0], xr.Variable):
        return xr.Variable.concat(items, "batch", combine_attrs=_shared_attributes)
    names = [{*item.coords, *getattr(item, "data_vars", ())} for item in items]
    for index, own in enumerate(names):
        if own != names[0]:
            raise PadError(f"items 0 and {index} do not both have the variables {own ^ names[0]}")
    first = items[0].indexes
    differing = [n for n in first if not all(first[n].equals(i.indexes.get(n)) for i in items)]
    # Otherwise `concat` would align the items by label.
    items = [item.drop_indexes(differing, errors="ignore") for item in items]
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
