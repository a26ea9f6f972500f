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
from tensorpad.ops.collator_options import Options
from tensorpad.ops.fields import first_element, is_row, is_single

_SIDES = {"right": "start", "left": "end"}  # where the data then sits, or what a cut keeps
_MASK = "attention_mask"
_OF_SEQUENCES = {"mode", "align", "keep", "shape", "multiple", "crop"}


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """A tokenizer or a feature extractor, known by its attributes. Pickles name this class."""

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
        return getattr(self.source, "feature_extractor", self.source)  # of a speech processor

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

    def completed(self, columns: dict[Any, list[Any]]) -> dict[Any, list[Any]]:
        """Return the columns with any labels under "labels", and a mask if the model takes one."""
        if (main := self._reader.model_input_names[0]) not in columns:
            raise PadError(f"the samples need the key {main!r}, but have only {list(columns)}")
        names = [name for name in ("label", "label_ids", "labels") if name in columns]
        if len(names) > 1:
            raise PadError(f"the samples have both {names[0]!r} and {names[1]!r}; remove one")
        labels = columns.pop(names[0]) if names else []
        if _MASK not in columns and self._wants_mask():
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

        found = {}
        for key, column in columns.items():
            own, kind, sizes = given.of(key), _kind(column), lengths[key]
            # Other fields of one fixed length, and float labels, are vectors and not sequences.
            is_known = key in fills and not (key == "labels" and kind == "float")
            is_sequence = bool(sizes) and kind != "other"
            is_sequence &= is_known or sizes == lengths[main] or len(set(sizes)) > 1
            # The options for all keys count samples of sound, which say nothing of a transcript.
            applies = is_sequence and (not is_speech or sizes == lengths[main])
            values = {"fill": fills.get(key), "dtype": self._dtype(column, kind)}
            values |= sides if is_sequence else {}
            for name, value in own.values.items():
                if value is not None and (
                    applies or name in own.named or name not in _OF_SEQUENCES
                ):
                    values[name] = value
            if key != _MASK and applies and _has_rows(column):  # a length is not for those
                for name in ("shape", "multiple"):
                    if isinstance(values.get(name), int):
                        values[name] = {0: values[name]}
            found[key] = own._replace(values=values, is_named=own.is_named or is_sequence)
        return found

    def _wants_mask(self) -> bool:
        if self._is_speech:
            return bool(self._reader.return_attention_mask)
        return _MASK in self._reader.model_input_names

    def _dtype(self, column: list[Any], kind: str) -> str | None:
        """Hugging Face turns tokens into lists, and lists into 64-bit integers or 32-bit floats."""
        if self._is_speech and hasattr(column[0], "dtype"):
            return "float32" if _is_double(column[0]) else None
        if kind == "integer" and hasattr(column[0], "dtype"):
            return "int64"
        return "float32" if kind == "float" else None

    def finished(self, batch: dict[Any, Any], options: dict[Any, Options]) -> Any:
        """Return the batch with the dtypes and the class that the tokenizer's own `pad` gives."""
        for key, own in options.items():
            # A field of floats may have begun with an integer.
            if not own.values["dtype"] and _is_double(batch[key]):
                batch[key] = backend_for(batch[key]).converted(batch[key], "float32")
        name = "BatchFeature" if self._is_speech else "BatchEncoding"
        return getattr(sys.modules.get("transformers"), name, dict)(batch)


def _lengths(column: list[Any]) -> list[int]:
    """Return each item's length, or no lengths for a column of single values or of text."""
    if is_single(column):
        return []
    try:
        return list(map(len, column))
    except TypeError:  # some item is `None`, or wrong in a way that padding will name
        return [len(one) if is_row(one) else 0 for one in column]


def _is_double(value: Any) -> bool:
    return hasattr(value, "dtype") and dtype_name(value.dtype) == "float64"


def _has_rows(column: list[Any]) -> bool:
    first = next((item for item in column if is_row(item) and len(item)), None)
    return first is None or (first.ndim > 1 if hasattr(first, "ndim") else is_row(first[0]))


def _check_lengths(key: str, main: str, lengths: dict[Any, list[int]]) -> None:
    """A mask of another length would not line up with its tokens once both are padded."""
    if lengths.get(key) and lengths[main] and lengths[key] != lengths[main]:
        pairs = zip(lengths[key], lengths[main], strict=True)
        index, (own, wanted) = next(
            (at, pair) for at, pair in enumerate(pairs) if len(set(pair)) > 1
        )
        raise PadError(
            f"sample[{key!r}]: item {index} has length {own}, but its {main!r} has {wanted}"
        )


def _kind(column: list[Any]) -> str:
    """Return the kind of the column's first number, "other" for text, or "" if it is empty."""
    first = first_element(column, (list, tuple))
    if hasattr(first, "dtype"):
        return backend_for(first).kind(first) or "other"
    return {int: "integer", float: "float", bool: "bool", NoneType: ""}.get(type(first), "other")
