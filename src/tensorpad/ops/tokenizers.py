"""How Hugging Face pads each key of a tokenizer's or a feature extractor's output."""

import reprlib
import sys
from dataclasses import dataclass
from types import NoneType
from typing import Any

from tensorpad.backends import backend_for
from tensorpad.core.arguments import as_int
from tensorpad.core.dtypes import dtype_name
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import leaves
from tensorpad.ops.collator_options import Options
from tensorpad.ops.fields import is_row, is_single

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

    @property
    def _reader(self) -> Any:
        return getattr(self.source, "feature_extractor", self.source)  # of a speech processor

    @property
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

    def renamed(self, columns: dict[Any, list[Any]]) -> dict[Any, list[Any]]:
        """Return the columns with the labels under "labels", unless no sample has any."""
        if (main := self._reader.model_input_names[0]) not in columns:
            raise PadError(f"the samples need the key {main!r}, but have only {list(columns)}")
        names = [name for name in ("label", "label_ids", "labels") if name in columns]
        if len(names) > 1:
            raise PadError(f"the samples have both {names[0]!r} and {names[1]!r}; remove one")
        if names and any(label is not None for label in columns[names[0]]):
            return {"labels" if key in names else key: own for key, own in columns.items()}
        return {key: own for key, own in columns.items() if key not in names}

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
                    is_length = name in ("shape", "multiple") and isinstance(value, int)
                    values[name] = {0: value} if is_length and key != _MASK else value
            if key == main and _MASK not in columns and self._wants_mask():
                values |= {"return_mask": _MASK, "mask_axes": 0}
            found[key] = own._replace(values=values, is_named=own.is_named or is_sequence)
        return found

    def _wants_mask(self) -> bool:
        if self._is_speech:
            return bool(self._reader.return_attention_mask)
        return _MASK in self._reader.model_input_names

    def _dtype(self, column: list[Any], kind: str) -> str | None:
        """Hugging Face turns tokens into lists, and lists into 64-bit integers or 32-bit floats."""
        if self._is_speech and hasattr(column[0], "dtype"):
            return "float32" if dtype_name(column[0].dtype) == "float64" else None
        if kind == "integer" and hasattr(column[0], "dtype"):
            return "int64"
        return "float32" if kind == "float" else None

    def finished(self, batch: dict[Any, Any], options: dict[Any, Options]) -> Any:
        """Return the batch with the dtypes and the class that the tokenizer's own `pad` gives."""
        for key, value in batch.items():
            name, wanted = dtype_name(getattr(value, "dtype", "")), None
            if key == _MASK and name == "bool" and (key not in options or not options[key].named):
                wanted = "int32" if self._is_speech else "int64"
            elif name == "float64" and not options[key].values["dtype"]:  # it began with an integer
                wanted = "float32"
            batch[key] = value if wanted is None else backend_for(value).converted(value, wanted)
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
    first = next((leaf for leaf in leaves(column) if leaf is not None), None)
    if hasattr(first, "dtype"):
        return backend_for(first).kind(first) or "other"
    return {int: "integer", float: "float", bool: "bool", NoneType: ""}.get(type(first), "other")
