"""How Hugging Face pads each key of a tokenizer's or a feature extractor's output."""

import reprlib
import sys
from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import Any

import numpy as np

from tensorpad.backends import backend_for
from tensorpad.core.arguments import as_int
from tensorpad.core.dtypes import dtype_name
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.memory import MOST_AXES
from tensorpad.ops.collator_options import Options
from tensorpad.ops.fields import first_element, is_row, is_sequence_of_numbers, is_single

_SIDES = {"right": "start", "left": "end"}  # Hugging Face's sides as our `align` and `keep` values
_MASK = "attention_mask"
_SIZING = {"shape", "multiple"}
_OF_SEQUENCES = {"mode", "align", "keep", "crop", *_SIZING}


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """Wraps a tokenizer or a feature extractor, by duck typing. Pickles name this class."""

    source: Any
    label_fill: int

    def __post_init__(self) -> None:
        as_int(self.label_fill, "label_fill")
        if not all(hasattr(self._reader, name) for name in ("model_input_names", "padding_side")):
            raise PadTypeError(
                f"expected a tokenizer or a feature extractor, not {reprlib.repr(self.source)}"
            )
        self._pad_value()
        self._side("padding_side")

    @cached_property
    def _reader(self) -> Any:
        # A speech processor holds its feature extractor.
        return getattr(self.source, "feature_extractor", self.source)

    @cached_property
    def _is_speech(self) -> bool:
        return hasattr(self._reader, "padding_value")

    def _pad_value(self) -> Any:
        value = getattr(self._reader, "padding_value" if self._is_speech else "pad_token_id", None)
        if value is None:
            raise PadError(
                "the tokenizer has no pad token; set one, as in "
                "tokenizer.pad_token = tokenizer.eos_token"
            )
        return value

    def _side(self, name: str) -> str:
        if (side := getattr(self._reader, name, "right")) not in _SIDES:
            raise PadError(f"the tokenizer's {name} must be 'right' or 'left', not {side!r}")
        return _SIDES[side]

    def completed(self, columns: dict[Any, list[Any]], given: Options) -> dict[Any, list[Any]]:
        """Return the columns with any labels under "labels", and a mask if the model takes one."""
        if (main := self._reader.model_input_names[0]) not in columns:
            raise PadError(f"the samples need the key {main!r}, but have only {list(columns)}")
        # In a tokenizer's output a tuple of numbers is a sequence, never a group of fields.
        columns = {key: _as_lists(column) for key, column in columns.items()}
        lacks_mask = _MASK not in columns and self._wants_mask()
        is_nested = not self._is_speech and _rank(columns[main]) > 1
        if is_nested and (lacks_mask or given.values.keys() & _SIZING):
            raise PadError(
                f"sample[{main!r}] holds several sequences; give each a sample of its own"
            )
        names = [name for name in ("label", "label_ids", "labels") if name in columns]
        if len(names) > 1:
            raise PadError(f"the samples have both {names[0]!r} and {names[1]!r}; remove one")
        labels = columns.pop(names[0]) if names else []
        if lacks_mask:
            lengths = _lengths(columns[main])
            if not lengths:
                raise PadError(f"sample[{main!r}]: each item must be a sequence of numbers")
            ones = np.ones(max(lengths), np.int32 if self._is_speech else np.int64)
            columns[_MASK] = [ones[:length] for length in lengths]
        return columns | {"labels": labels} if any(one is not None for one in labels) else columns

    def options(self, columns: dict[Any, list[Any]], given: Options) -> dict[Any, Options]:
        """Return the options of each column: those that were given, or else the tokenizer's."""
        reader, pad = self._reader, self._pad_value()
        main, is_speech = reader.model_input_names[0], self._is_speech
        fills = {main: pad, _MASK: 0, "special_tokens_mask": 1}
        if "token_type_ids" in columns:
            fills["token_type_ids"] = getattr(reader, "pad_token_type_id", 0)
        lengths = {key: _lengths(column) for key, column in columns.items()}
        if not is_speech:
            for key in fills.keys() & columns.keys():
                _check_lengths(key, main, lengths)
            fills |= {"decoder_input_ids": pad, "decoder_attention_mask": 0}
        fills["labels"] = self.label_fill
        sides = {"align": self._side("padding_side"), "keep": self._side("truncation_side")}

        found, are_arrays = {}, hasattr(columns[main][0], "dtype")
        for key, column in columns.items():
            own, sizes = given.of(key), lengths[key]
            kind = _kind(column, is_thorough=key not in fills or key == "labels")
            # A field is a sequence to pad if its key is a known one, if it has one integer per
            # token, or if its lengths differ. Otherwise it is a fixed-length vector.
            is_known = key in fills and (key != "labels" or kind in ("integer", ""))
            is_per_token = sizes == lengths[main] and kind == "integer" and _rank(column) <= 2
            is_sequence = bool(sizes) and kind != "other"
            is_sequence &= is_known or is_per_token or len(set(sizes)) > 1
            # For speech, a global `shape` or `multiple` is meant for the audio, not the transcript.
            applies = is_sequence and (not is_speech or sizes == lengths[main])
            dtype = self._dtype(
                column, kind, given.tensors, are_arrays, is_sequence and key in fills
            )
            values = {"fill": fills.get(key), "dtype": dtype} | (sides if is_sequence else {})
            for name, value in own.values.items():
                if name == "fill":  # a global fill must not apply to masks and labels
                    is_meant = key == main or key not in fills
                else:
                    is_meant = applies or name not in _OF_SEQUENCES
                if value is not None and (is_meant or name in own.named):
                    values[name] = value
            # One number applies only to the first axis.
            if key != _MASK and applies and _rank(column) != 1:
                for name in _SIZING:
                    if isinstance(values.get(name), int):
                        values[name] = {0: values[name]}
            found[key] = own._replace(values=values, is_named=own.is_named or is_sequence)
        return found

    def _wants_mask(self) -> bool:
        if self._is_speech:
            return bool(self._reader.return_attention_mask)
        return _MASK in self._reader.model_input_names

    def _dtype(
        self, column: list[Any], kind: str, tensors: bool, are_arrays: bool, is_padded: bool
    ) -> str | None:
        """Return the dtype that Hugging Face's collators give this column, or `None` to keep it.

        They convert some columns to lists, which resets the dtype to the default for its kind. That
        happens to the columns that they pad, and to all columns if the tokens are arrays.
        """
        dtype = getattr(column[0], "dtype", None)
        if self._is_speech:
            if dtype is not None:
                return "float32" if dtype_name(dtype) == "float64" else None
            return "float32" if kind == "float" else None
        if isinstance(column[0], np.generic) or not (dtype is None or are_arrays or is_padded):
            return None
        if kind == "float":
            return "float32" if tensors else "float64"
        needs_widening = dtype is not None if kind == "integer" else kind == "bool" and is_padded
        return "int64" if needs_widening else None

    def finished(self, batch: dict[Any, Any]) -> Any:
        """Return the batch in the class that the tokenizer's own `pad` gives."""
        name = "BatchFeature" if self._is_speech else "BatchEncoding"
        return getattr(sys.modules.get("transformers"), name, dict)(batch)


def _as_lists(column: list[Any]) -> list[Any]:
    if type(column[0]) is not tuple or not is_sequence_of_numbers(column):
        return column
    return [list(item) if type(item) is tuple else item for item in column]


def _lengths(column: list[Any]) -> list[int]:
    """Return each item's length, or no lengths for a column of single values or of text."""
    if is_single(column):
        return []
    try:
        return list(map(len, column))
    except TypeError:  # some item is `None`, or is invalid and will be reported when it is padded
        return [len(one) if is_row(one) else 0 for one in column]


def _rank(column: list[Any]) -> int:
    """Return the rank of the first item that is not empty, or 0 if there is none."""
    rank, item = 0, next((item for item in column if is_row(item) and len(item)), None)
    while isinstance(item, (list, tuple)) and rank < MOST_AXES:
        rank, item = rank + 1, item[0] if item else None
    return rank + int(getattr(item, "ndim", 0))


def _check_lengths(key: str, main: str, lengths: dict[Any, list[int]]) -> None:
    """Raise unless `key` has the same lengths as the tokens. Padding would misalign them."""
    if lengths.get(key) and lengths[main] and lengths[key] != lengths[main]:
        pairs = zip(lengths[key], lengths[main], strict=True)
        index, (own, wanted) = next(
            (at, pair) for at, pair in enumerate(pairs) if len(set(pair)) > 1
        )
        raise PadError(
            f"sample[{key!r}]: item {index} has length {own}, but its {main!r} has {wanted}"
        )


def _kind(column: list[Any], is_thorough: bool) -> str:
    """Return the kind of the column's numbers, "other" for text, or "" if it is empty."""
    first = first_element(column, (list, tuple))
    if hasattr(first, "dtype"):
        return backend_for(first).kind(first) or "other"
    if type(first) is int and is_thorough and _has_float(column):
        return "float"
    return {int: "integer", float: "float", bool: "bool", NoneType: ""}.get(type(first), "other")


def _has_float(values: Any, depth: int = 0) -> bool:
    """Whether nested lists of Python numbers hold a float, as `[1, 0.5]` does.

    Summing a list finds that faster than checking each element.
    """
    try:
        return isinstance(sum(values), float)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return depth < MOST_AXES and any(
            _has_float(value, depth + 1)
            if isinstance(value, (list, tuple))
            else type(value) is float
            for value in values
        )
