"""A `collate_fn` that pads. This file walks the samples; `fields.py` pads what it finds."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tensorpad.core.errors import PadError, PadTypeError, warn
from tensorpad.ops.collator_options import EXTRAS, NAMES, Options, check_options
from tensorpad.ops.fields import is_sequence_of_numbers, pad_field
from tensorpad.ops.tokenizers import Tokenizer


@dataclass(frozen=True, eq=False)
class Collator:
    """Turns a list of samples into one padded batch, for `DataLoader(collate_fn=...)`.

    A sample is an array, or a dict, tuple or dataclass of samples. Arrays and lists of numbers go
    through `pad_batch`, single numbers are stacked, and strings and all else are returned as lists.

    The options are those of `pad_batch`. Each is one value for the whole sample, or a dict with
    a value per field, such as `fill={"labels": -100}`. The dict is nested as the sample is, and its
    keys for a tuple are positions. Fields that it leaves out get the default. A field that it
    names becomes a batch or raises an error, and is never returned as a list. For tuple samples,
    `fill` may also be a tuple of the same length.

    The mask of `"ids"` goes under `"ids_mask"`, or under a name of your choice, as in
    `return_mask={"ids": "attention_mask"}`. Lengths and widths work the same way. In a tuple or a
    dataclass, the field becomes a tuple such as `(batch, mask)`.

    NumPy data comes back as tensors unless `tensors` is false.

    Raises:
        PadError: On creation for a malformed option, and on a call for a bad sample. The message
            then names the key and the item.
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
    # Older pickles lack the fields from here on, and get the defaults.
    dtype: Any = None
    keep: Any = None
    return_lengths: Any = False
    return_widths: Any = False

    def __post_init__(self) -> None:
        check_options(self._options().values, self.tensors)

    @staticmethod
    def from_tokenizer(
        tokenizer: Any, *, multiple: int = 1, label_fill: int = -100, **options: Any
    ) -> "Collator":
        """Return a collator that pads as Hugging Face's collators do with `tokenizer`.

        Args:
            tokenizer: A tokenizer, or a speech feature extractor or its processor. Its pad id,
                padding side and pad token type are read again for each batch.
            multiple: Round the length up, as `pad_to_multiple_of` does.
            label_fill: The fill for the labels.
            options: Any other option of `Collator`. It overrides what the tokenizer says.
        """
        if unknown := sorted(options.keys() - {*NAMES, "tensors"}):
            hint = _NAMES_ELSEWHERE.get(unknown[0])
            raise PadTypeError(f"unknown option {unknown[0]!r}" + (f"; use {hint}" if hint else ""))
        if type(options.get("shape")) is int and type(multiple) is int and multiple > 0:
            options["shape"] += -options["shape"] % multiple  # as Hugging Face rounds `max_length`
        reader = Tokenizer(tokenizer, label_fill)
        return TokenizerCollator(tokenizer=reader, multiple=multiple, **options)

    def __call__(self, samples: Sequence[Any]) -> Any:
        return self._entry(_listed(samples), self._options())

    def _options(self) -> Options:
        own, kind = vars(self), type(self)
        given = {n: own[n] for n in NAMES if n in own and own[n] is not getattr(kind, n)}
        return Options(given, tensors=self.tensors)

    def _entry(self, values: list[Any], options: Options) -> Any:
        found = self._collate(values, options)
        return found if len(found) > 1 else found[0]

    def _collate(self, values: list[Any], options: Options) -> tuple[Any, ...]:
        """Return one field as a batch, followed by its mask, lengths and widths if asked for."""
        first = values[0]
        if isinstance(first, Mapping):
            return (self._collate_dicts(values, options),)
        if isinstance(first, tuple) and not _are_sequences(values, options):
            return (self._collate_tuples(values, options),)
        is_wanted = options.is_named or not options.path
        if is_wanted and dataclasses.is_dataclass(first) and not isinstance(first, type):
            return (self._collate_dataclasses(values, options),)
        return pad_field(values, options)

    def _collate_dicts(self, values: list[Any], options: Options) -> Any:
        columns = _columns(values, options)
        options.check_keys(list(columns))
        if "attention_mask" in columns:
            _warn_of_mask(options.values.get("fill"))
        return self._collate_columns(columns, {key: options.of(key) for key in columns})

    def _collate_columns(self, columns: dict[Any, Any], options: dict[Any, Options]) -> Any:
        batch = {}
        for key, column in columns.items():
            batch[key], *extras = self._collate(column, options[key])
            for extra, kind in zip(extras, extras and options[key].extras(), strict=True):
                asked = options[key].values[kind]
                name = asked if isinstance(asked, str) else f"{key}_{EXTRAS[kind]}"
                if name in columns or name in batch:
                    raise PadError(
                        f"{options[key].where}: its {EXTRAS[kind]} would replace the key {name!r}"
                    )
                batch[name] = extra
        return batch

    def _collate_tuples(self, values: list[Any], options: Options) -> Any:
        first = values[0]
        for index, value in enumerate(values):
            if not isinstance(value, tuple) or len(value) != len(first):
                raise PadError(
                    f"{options.where}: item 0 is a tuple of {len(first)} fields, but item {index} "
                    "is not; use lists for sequences that need padding"
                )
        fill = options.values.get("fill")
        if isinstance(fill, (tuple, list)) and len(fill) == len(first):
            options = options.with_fill_by_position()
        names = getattr(first, "_fields", ())
        options.check_keys([*range(len(first)), *names])
        columns = [
            self._entry(list(column), options.of(at, *names[at : at + 1]))
            for at, column in enumerate(zip(*values, strict=True))
        ]
        return type(first)(*columns) if names else tuple(columns)

    def _collate_dataclasses(self, values: list[Any], options: Options) -> Any:
        kind = type(values[0])
        for index, value in enumerate(values):
            if type(value) is not kind:
                raise PadError(
                    f"{options.where}: item 0 is a {kind.__name__}, "
                    f"but item {index} is a {type(value).__name__}"
                )
        names = [field.name for field in dataclasses.fields(kind)]
        options.check_keys(names)
        # Skips `__init__`, which may check for the shapes of a single sample.
        batch = copy.copy(values[0])
        for name in filter(lambda name: hasattr(batch, name), names):
            column = [getattr(value, name, None) for value in values]
            object.__setattr__(batch, name, self._entry(column, options.of(name)))
        return batch


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenizerCollator(Collator):
    """What `Collator.from_tokenizer` returns. Pickles name this class."""

    tokenizer: Tokenizer
    align: Any = None  # `None` means the tokenizer's `padding_side`

    def __call__(self, samples: Sequence[Any]) -> Any:
        samples, given = _listed(samples), self._options()
        columns = self.tokenizer.completed(_columns(samples, given), given)
        given.check_keys(list(columns))
        options = self.tokenizer.options(columns, given)
        return self.tokenizer.finished(self._collate_columns(columns, options))


_NAMES_ELSEWHERE = {
    "pad_to_multiple_of": "multiple",
    "label_pad_token_id": "label_fill",
    "max_length": "shape",
    "padding": "shape for a fixed length",
    "return_tensors": "tensors=False for NumPy",
}


def _are_sequences(values: list[Any], options: Options) -> bool:
    """Whether a field's tuples are sequences to pad, and not groups of separate fields.

    They are if they hold only numbers and an option names this field. If an option names only an
    enclosing field, the tuples must also differ in length.
    """
    if not options.is_named or not is_sequence_of_numbers(values):
        return False
    return bool(options.named) or any(
        type(v) is not tuple or len(v) != len(values[0]) for v in values
    )


def _warn_of_mask(fill: Any) -> None:
    if not isinstance(fill, Mapping) and getattr(fill, "ndim", 0) == 0 and fill:
        warn(
            f"the fill {fill} also pads 'attention_mask', so a model will attend to the padding; "
            "use Collator.from_tokenizer, or give a fill per key"
        )


def _listed(samples: Any) -> list[Any]:
    if isinstance(samples, Mapping):
        raise PadTypeError("expected a list of samples, not one; give the loader a batch_size")
    if not (listed := list(samples)):
        raise PadError("the batch is empty")
    return listed


def _columns(values: list[Any], options: Options) -> dict[Any, list[Any]]:
    """Turn a list of dicts with the same keys into a dict of lists."""
    first: Any = values[0]
    for index, value in enumerate(values):
        if type(value) is not dict and not isinstance(value, Mapping):
            kind = type(value).__name__
            raise PadTypeError(f"{options.where}: item {index} is a {kind}, not a dict")
        if value.keys() != first.keys() and set(value) != set(first):
            keys = f"item 0 has the keys {list(first)}, but item {index} has {list(value)}"
            raise PadError(f"{options.where}: {keys}")
    return {key: [value[key] for value in values] for key in first}
