"""One field of a `Collator`'s samples, which is padded, stacked or left as a list."""

from numbers import Number
from typing import Any

import numpy as np

from tensorpad.backends import NUMPY, as_tensor, backend_for
from tensorpad.core.batch_plan import BatchRequest
from tensorpad.core.dtypes import IN_NUMPY, kind_of, number_dtype
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import leaves
from tensorpad.ops.batching import pad_items
from tensorpad.ops.collator_options import EXTRAS, Options


def pad_field(values: list[Any], options: Options) -> tuple[Any, ...]:
    """Return the results of `pad_batch`, or the unchanged values if the field is not numeric."""
    try:
        return _pad(values, options)
    except PadError as error:
        raise type(error)(f"{options.where}: {error}") from None


def _pad(values: list[Any], options: Options) -> tuple[Any, ...]:
    is_required = bool(options.named if options.path else options.keys())
    is_wanted = is_required or options.is_named
    first = first_element(values, (list, tuple) if is_wanted else (list,))
    if first is None:
        is_for_padding = is_required or any(isinstance(value, list) for value in values)
    else:
        is_for_padding = _is_numeric(first)
    if not is_for_padding:
        if is_required:
            _refuse_other_than_numbers(values)
        return (values,)

    # Searching for `None` among the numbers costs more than padding them. So `gaps` is lazy, and
    # runs only if padding fails or gives a dtype that is not numeric.
    request, are_numbers = _request(values, first, options), is_single(values)
    gaps = (at for at, one in enumerate(values) if (one is None if are_numbers else _has_gap(one)))
    try:
        found = _padded(values, request, options)
        if getattr(getattr(found[0], "dtype", None), "kind", "") not in ("O", "S", "U"):
            return found
        if (gap := next(gaps, None)) is None:
            if is_required:
                _refuse_other_than_numbers(values)
            return found
    except PadError:
        if (gap := next(gaps, None)) is None:
            raise
    if is_wanted and request.fill is not None and not np.ndim(request.fill):
        filled = _filled(values, request.fill, are_numbers)
        return _padded(filled, request, options)
    if is_required or are_numbers:
        raise PadError(f"item {gap} has None for a number; give this key a fill to replace it")
    return (values,)  # such as a tokenizer's word ids


def _request(values: list[Any], first: Any, options: Options) -> BatchRequest:
    given = {name: value for name, value in options.values.items() if value is not None}
    if "dtype" in given:
        given["dtype"] = number_dtype(given["dtype"])
    if is_single(values):  # single numbers have no axes, so only `dtype` and `fill` can apply
        kept = options.named & {"dtype"}
        if "dtype" in given and _are_floats(values, first) == (kind_of(given["dtype"]) == "float"):
            kept |= {"dtype"}
        if any(value is None for value in values):
            kept |= options.named & {"fill"}
        given = {name: given[name] for name in kept & given.keys()}
    if not (given.get("return_mask") or given.get("return_lengths")):
        given.pop("mask_axes", None)
    given |= {name: True for name in EXTRAS if given.get(name)}
    return BatchRequest(is_collated=options.tensors, **given)


def _are_floats(values: list[Any], first: Any) -> bool:
    """Whether single numbers stack to floats. They may be Python's, NumPy's or 0-d arrays."""
    if any(issubclass(kind, (float, np.floating)) for kind in set(map(type, values))):
        return True
    backend = backend_for(first)
    return backend.kind(backend.as_array(first)) == "float"


def _padded(values: list[Any], request: BatchRequest, options: Options) -> tuple[Any, ...]:
    if not options.tensors:
        return pad_items(values, request)
    if request.dtype is None or request.dtype in IN_NUMPY:
        return tuple(map(as_tensor, pad_items(values, request)))
    # NumPy lacks this dtype (bfloat16, for example), so pad first and then convert the tensor.
    wide = "float64" if backend_for(first_element(values, ())) is NUMPY else request.dtype
    batch, *rest = map(as_tensor, pad_items(values, request._replace(dtype=wide)))
    return backend_for(batch).converted(batch, request.dtype), *rest


def first_element(values: Any, containers: tuple[type, ...], depth: int = 0) -> Any:
    """Return the first innermost value, skipping `None` and empty lists, or `None` if none."""
    for value in values:
        if isinstance(value, containers) and depth < 64:
            value = first_element(value, containers, depth + 1)
        if value is not None:
            return value
    return None


def _is_numeric(value: Any) -> bool:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind not in "OSTU"
    return isinstance(value, Number) or hasattr(value, "ndim")


def is_single(values: list[Any]) -> bool:
    """Whether the field holds single numbers."""
    return not is_row(next((value for value in values if value is not None), ()))


def is_sequence_of_numbers(values: list[Any]) -> bool:
    """Whether the values are plain tuples of numbers, possibly nested. The first one decides."""
    first = next((value for value in values if type(value) is not tuple or value), ())
    while type(first) is tuple and first:
        if all(entry is None or isinstance(entry, Number) for entry in first):
            return True
        if not all(type(entry) is tuple for entry in first):
            return False
        first = first[0]
    return type(first) is tuple


def is_row(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or bool(getattr(value, "ndim", 0))


def _has_gap(value: Any) -> bool:
    """Whether these lists have `None` in place of a number. Among rows, `None` is an empty row."""
    if not isinstance(value, (list, tuple)):
        return False
    return any(map(_has_gap, value)) if any(map(is_row, value)) else None in value


def _filled(values: Any, fill: Any, are_numbers: bool) -> list[Any]:
    if are_numbers:
        return [fill if value is None else value for value in values]
    return [
        _filled(row, fill, not any(map(is_row, row))) if _has_gap(row) else row for row in values
    ]


def _refuse_other_than_numbers(values: list[Any]) -> None:
    for index, value in enumerate(values):
        for entry in leaves(value):
            if entry is not None and not _is_numeric(entry):
                kind = getattr(entry, "dtype", type(entry).__name__)
                raise PadTypeError(
                    f"an option is set for this field, but item {index} holds {kind}, not numbers"
                )
