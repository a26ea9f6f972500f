"""A dialect's call: its `parse`, and then `tp.pad`.

Checking the arguments costs dozens of times as much as a small pad, so each runner remembers the
pads that its recent calls came to. No system limits a pad because an axis is too long, so what was
checked for one shape holds for longer ones, and ragged inputs share an entry.
"""

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from numpy import generic, ndarray

from tensorpad._native import fingerprint_of_any_shape, recall, try_pad
from tensorpad.backends import backend_for
from tensorpad.backends.memo import NO_ARRAY, keep
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.operator import Operator
from tensorpad.ops.pad import pad

# `tp.pad`'s pad_width, mode, fill, interior and crop_first.
_Plan = tuple[Any, Any, Any, Any, bool]


def runner(
    parse: Callable[..., PadSpec], operator: Operator | None = None, fill_at: int = 0
) -> Callable[..., Any]:
    """Return `run(array, strict, *arguments)`, which pads as `parse(*arguments)` says.

    Give `operator` if it takes its fill, `arguments[fill_at]`, as a tensor.
    """
    memo: dict[Hashable, tuple[tuple[int, ...], _Plan]] = {}  # the least shape, and the plan

    def run(*call: Any) -> Any:
        array = call[0]
        is_ndarray = type(array) is ndarray
        key = fingerprint_of_any_shape(*call) if is_ndarray else _key_for_other_library(*call)
        plan = None if key is None else recall(memo, key, array)
        if plan is None:
            array = backend_for(array).as_array(array)
            plan = make_plan(array, call[1], list(call[2:]))
            if key is not None and all(type(size) is int for size in array.shape):
                keep(memo, key, (_least_shape(array.shape, plan), plan))
        widths, mode, fill, interior, crop_first = plan
        if is_ndarray:
            result = try_pad(array, widths, mode, None, fill, interior, crop_first, None)
            if result is not None:
                return result
        return pad(array, widths, mode, fill=fill, interior=interior, crop_first=crop_first)

    def make_plan(array: Any, strict: bool, arguments: list[Any]) -> _Plan:
        if _is_compiling():
            arguments = [_specialized(value) for value in arguments]
        tensor = None
        if operator is not None and _is_foreign_tensor(arguments[fill_at]):
            # It may be traced or need a gradient, so it stays out of the PadSpec.
            tensor, arguments[fill_at] = arguments[fill_at], None
            if strict:
                operator.check_fill_tensor(tensor, array.dtype)
        spec = parse(*arguments, shape=array.shape, dtype=array.dtype, strict=strict)
        fill = (spec.fill if tensor is None else tensor) if spec.uses_fill else None
        interior = spec.interior if any(spec.interior) else 0
        return spec.widths, spec.mode, fill, interior, spec.crop_first

    return run


def _least_shape(shape: Sequence[int], plan: _Plan) -> tuple[int, ...]:
    """Shorten each axis of a shape that passed to the length beyond which no limit applies."""
    widths, mode = plan[:2]
    reads_border = mode not in ("constant", "edge")
    least = []
    for size, (before, after) in zip(shape, widths, strict=True):
        cropped = max(-before, 0) + max(-after, 0)
        reach = max(before, after, 0) if reads_border else 0
        least.append(min(size, cropped + reach + 1))
    return tuple(least)


def _is_compiling() -> bool:
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
    return compiler is not None and bool(compiler.is_compiling())


def _specialized(value: Any) -> Any:
    """Make a symbolic float a constant of the graph, since its conversion depends on its value."""
    from torch.fx.experimental.symbolic_shapes import guard_scalar

    if isinstance(value, (tuple, list)):
        return [_specialized(entry) for entry in value]
    return guard_scalar(value) if isinstance(value, float) else value


def _key_for_other_library(array: Any, *arguments: Any) -> tuple[Any, ...] | None:
    if _is_compiling():
        return None  # a graph that read the memo would be compiled again whenever it grew
    try:
        key = fingerprint_of_any_shape(NO_ARRAY, *arguments)
        return None if key is None else (key, type(array), array.dtype, array.ndim)
    except AttributeError:  # a list
        return None


def _is_foreign_tensor(value: Any) -> bool:
    return hasattr(value, "ndim") and not isinstance(value, (ndarray, generic))
