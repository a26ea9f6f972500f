"""The options of a `Collator`: checking them, and selecting those that apply to each field."""

import datetime
import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from tensorpad.core.arguments import as_flag, as_int, as_plain, is_sequence
from tensorpad.core.dtypes import number_dtype
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import leaves
from tensorpad.core.modes import check_mode
from tensorpad.core.placement import parse_align, parse_keep, parse_multiple, parse_shape

EXTRAS = {"return_mask": "mask", "return_lengths": "lengths", "return_widths": "widths"}


class Options(NamedTuple):
    """The options of one field of a sample. An option "names" a field by having its key."""

    values: dict[str, Any]
    path: tuple[Any, ...] = ()
    named: frozenset[str] = frozenset()  # the options that name this field itself
    # Whether an option names this field, its position, or an enclosing field.
    is_named: bool = False
    tensors: bool = True

    @property
    def where(self) -> str:
        return "sample" + "".join(f"[{key!r}]" for key in self.path)

    def keys(self) -> list[tuple[str, Any]]:
        """Return an (option name, key) pair for each key of each option that is a dict."""
        options = self.values.items()
        return [(name, key) for name, own in options if isinstance(own, Mapping) for key in own]

    def extras(self) -> list[str]:
        return [name for name in EXTRAS if self.values.get(name)]

    def check_keys(self, keys: list[Any]) -> None:
        # With a misspelt "labels", the real labels would be padded with 0, which a loss counts.
        for name, key in self.keys():
            if key not in keys:
                raise PadError(
                    f"{name} names the key {key!r}, but the {self.where} has only {keys}"
                )

    def with_fill_by_position(self) -> "Options":
        """Treat a tuple `fill` as one fill per field. It has entries even for fields of text."""
        fills = _ByPosition(enumerate(self.values["fill"]))
        return self._replace(values=self.values | {"fill": fills})

    def of(self, *keys: Any) -> "Options":
        """Return the options of a subfield. `keys` is its key, or its position and its name."""
        values, named, is_named = {}, set(), self.is_named
        for name, option in self.values.items():
            if not isinstance(option, Mapping):
                values[name] = option
            elif found := [option[key] for key in keys if key in option]:
                values[name] = found[0]
                if found[0] is not None and found[0] is not False:
                    is_named |= not isinstance(found[0], str) or type(option) is not _ByPosition
                    if type(option) is not _ByPosition:
                        named.add(name)
        return Options(values, (*self.path, keys[0]), frozenset(named), is_named, self.tensors)


class _ByPosition(dict[int, Any]):
    pass


def _check_fill(fill: Any) -> None:
    is_time = isinstance(fill, (datetime.date, datetime.timedelta))
    if isinstance(fill, str):
        with suppress(ValueError):
            is_time = np.datetime64(fill, "s") is not None
    if not (is_time or isinstance(fill, (Number, range)) or hasattr(fill, "shape")):
        hint = "; see Collator.from_tokenizer" if hasattr(fill, "model_input_names") else ""
        raise PadTypeError(f"fill must hold numbers, not {reprlib.repr(fill)}{hint}")


def _check_extra(asked: Any) -> None:
    if not isinstance(asked, (str, int, np.bool_)):
        raise PadTypeError(f"expected True, False or a key, not {reprlib.repr(asked)}")


# The items' rank is not known yet, so each entry of an option is checked as if for a 1-D item.
_CHECKS: dict[str, Callable[[Any], object]] = {
    "fill": _check_fill,
    "dtype": number_dtype,
    "mode": lambda mode: callable(mode) or check_mode(mode),
    "align": lambda align: parse_align(align, [0], 1),
    "keep": lambda keep: parse_keep(keep, ["start"], [0], 1),
    "shape": lambda length: parse_shape(length, 1),
    "multiple": lambda multiple: parse_multiple(multiple, [0], 1),
    "crop": lambda crop: as_flag(crop, "crop"),
    "mask_axes": lambda axis: isinstance(axis, str) or as_int(axis, "mask_axes"),
    **dict.fromkeys(EXTRAS, _check_extra),
}
NAMES = tuple(_CHECKS)
_PER_AXIS = ("mode", "align", "keep", "shape", "multiple", "mask_axes")


def check_options(values: dict[str, Any], tensors: Any) -> None:
    as_flag(tensors, "tensors")
    for name, option in values.items():
        _check(name, option, name)


def _check(name: str, option: Any, where: str) -> None:
    if isinstance(option, Mapping):
        for key, own in option.items():
            _check(name, own, f"{where}[{key!r}]")
    elif name == "fill" and isinstance(option, (tuple, list)):
        for entry in leaves(option):
            if not isinstance(entry, str):  # a string may be the entry for a field of text
                _check(name, entry, where)
    elif option is not None:
        entries = as_plain(option)
        try:
            for entry in entries if name in _PER_AXIS and is_sequence(entries) else [option]:
                _CHECKS[name](entry)
        except PadError as error:
            message = str(error).replace(" on axis 0", "")
            raise type(error)(
                message if message.startswith(where) else f"{where}: {message}"
            ) from None
