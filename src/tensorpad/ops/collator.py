"""A `collate_fn` that pads."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Number
from typing import Any

import numpy as np

from tensorpad.backends import as_tensor
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.ops.batching import pad_batch

_OPTIONS = ("fill", "mode", "align", "shape", "multiple", "crop", "return_mask", "mask_axes")


@dataclass(frozen=True, eq=False)
class Collator:
    """Turns a list of samples into one padded batch, for `DataLoader(collate_fn=...)`.

    A sample is an array, or a dict or tuple of samples. Arrays and lists of numbers go through
    `pad_batch`, single numbers are stacked, and strings and all else are returned as lists.

    The options are those of `pad_batch`. Each is one value for the whole sample, or a dict from
    key or tuple position to a value, nested as the sample is: `fill={"labels": -100}`. Keys that
    it leaves out get the default. For tuple samples, `fill` may be a tuple of the same length.

    The mask of `"ids"` goes under `"ids_mask"`, or under a name of your choice, as in
    `return_mask={"ids": "attention_mask"}`. Outside a dict, the entry becomes `(batch, mask)`.

    NumPy data comes back as tensors unless `tensors` is false.
    """

    fill: Any = None
    _: KW_ONLY
    mode: Any = "constant"
    align: Any = "start"
    shape: Any = None
    multiple: Any = 1
    crop: Any = False
    return_mask: Any = False
    mask_axes: Any = None
    tensors: bool = True

    def __call__(self, samples: Sequence[Any]) -> Any:
        if isinstance(samples, Mapping):
            raise PadTypeError("expected a list of samples, not one; give the loader a batch_size")
        samples = list(samples)
        if not samples:
            raise PadError("the batch is empty")
        return self._collate(samples, {name: getattr(self, name) for name in _OPTIONS}, "sample")

    def _collate(self, values: list[Any], options: dict[str, Any], where: str) -> Any:
        first = values[0]
        if isinstance(first, Mapping):
            return self._collate_dicts(values, options, where)
        if isinstance(first, tuple):
            return self._collate_tuples(values, options, where)
        if not _holds_numbers(values):
            return values
        try:
            return self._pad(values, options)
        except PadError as error:
            raise type(error)(f"{where}: {error}") from None

    def _collate_dicts(self, values: list[Any], options: dict[str, Any], where: str) -> Any:
        keys = values[0].keys()
        for index, value in enumerate(values):
            if not isinstance(value, Mapping) or set(value) != set(keys):
                found = list(value) if isinstance(value, Mapping) else "none"
                raise PadError(f"{where}: item 0 has the keys {list(keys)}, item {index} {found}")
        _check_keys(options, list(keys), where)
        batch = {}
        for key in keys:
            own = _options_for(options, key)
            batch[key] = self._collate([value[key] for value in values], own, f"{where}[{key!r}]")
            if isinstance(batch[key], tuple) and not isinstance(values[0][key], tuple):
                name = own["return_mask"] if isinstance(own["return_mask"], str) else f"{key}_mask"
                if name in keys or name in batch:
                    raise PadError(f"{where}: the mask of {key!r} would replace the key {name!r}")
                batch[key], batch[name] = batch[key]
        return batch

    def _collate_tuples(self, values: list[Any], options: dict[str, Any], where: str) -> Any:
        first = values[0]
        for index, value in enumerate(values):
            if not isinstance(value, tuple) or len(value) != len(first):
                raise PadError(
                    f"{where}: item 0 is a tuple of {len(first)} fields, but item {index} is not; "
                    "use lists for sequences that need padding"
                )
        fill = options.get("fill")
        if isinstance(fill, (tuple, list)) and len(fill) == len(first):
            options = options | {"fill": dict(enumerate(fill))}
        names = getattr(first, "_fields", ())
        _check_keys(options, [*range(len(first)), *names], where)
        columns = [
            self._collate(
                list(column), _options_for(options, at, *names[at : at + 1]), f"{where}[{at}]"
            )
            for at, column in enumerate(zip(*values, strict=True))
        ]
        return type(first)(*columns) if names else tuple(columns)

    def _pad(self, values: list[Any], options: dict[str, Any]) -> Any:
        if not isinstance(values[0], list) and not getattr(values[0], "ndim", 0):
            options = {}  # single numbers have no axis for the options to describe
        if not options.get("return_mask"):
            options = options | {"mask_axes": None}
            return self._converted(pad_batch(values, **options))
        return tuple(map(self._converted, pad_batch(values, **options)))

    def _converted(self, batch: Any) -> Any:
        return as_tensor(batch) if self.tensors else batch


def _check_keys(options: dict[str, Any], keys: list[Any], where: str) -> None:
    # A misspelt "labels" would otherwise be padded with a class that the loss counts.
    for name, option in options.items():
        for key in option if isinstance(option, Mapping) else ():
            if key not in keys:
                raise PadError(f"{name} names the key {key!r}, but the {where} has only {keys}")


def _options_for(options: dict[str, Any], *names: Any) -> dict[str, Any]:
    """Return the options of the field that goes by any of `names`."""
    own = {}
    for name, option in options.items():
        if not isinstance(option, Mapping):
            own[name] = option
        elif found := [option[key] for key in names if key in option]:
            own[name] = found[0]
    return own


def _holds_numbers(values: list[Any]) -> bool:
    """Judge a field by its first element. Empty lists and `None` say nothing."""
    for value in values:
        while isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, (np.ndarray, np.generic)):
            return value.dtype.kind not in "OSTU"
        if value is not None and not isinstance(value, list):
            return isinstance(value, Number) or hasattr(value, "ndim")
    return all(isinstance(value, list) for value in values)
