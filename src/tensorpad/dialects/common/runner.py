"""Runs a dialect's call: first its `parse`, and then `tp.pad`.

Checking the arguments takes dozens of times as long as a small pad, so each runner caches the
results of recent checks. No system refuses a pad because an axis is too long. So a cache entry
stores the smallest shape that it is valid for, and serves all larger ones.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from numpy import ndarray

from tensorpad._native import fingerprint_of_any_shape, recall, try_pad
from tensorpad.backends import NUMPY, active_compiler, backend_for
from tensorpad.backends.deferring import Deferred, unconverted
from tensorpad.core.cache import NO_ARRAY, keep
from tensorpad.core.modes import FILL_MODES
from tensorpad.core.sizes import is_fixed
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.operator import Operator
from tensorpad.ops.pad import pad

# `tp.pad`'s pad_width, mode, fill, interior and crop_first.
_Plan = tuple[Any, Any, Any, Any, bool]


def runner(
    call: Callable[..., Any],
    parse: Callable[..., PadSpec],
    operator: Operator | None = None,
    fill_at: int = 0,
    by_channels: bool = False,
) -> Callable[..., Any]:
    """Return `run(array, strict, *arguments)`, which pads as `parse(*arguments)` says.

    Args:
        call: The public function, which takes `(array, *arguments, strict=strict)`.
        parse: The dialect's parser.
        operator: The system's `Operator`. Give it only if the fill may be a tensor.
        fill_at: The fill's position in `arguments`. It is used only with `operator`.
        by_channels: Whether the meaning of the last argument depends on the number of channels.
    """
    cache: dict[Hashable, tuple[tuple[int, ...], _Plan]] = {}  # the least shape, and the plan

    @unconverted
    def run(*given: Any) -> Any:
        array = given[0]
        try:
            if type(array) is ndarray:
                shortcut: Any = try_pad
                key: Hashable = fingerprint_of_any_shape(*given)
            else:
                backend = backend_for(array)
                shortcut, array = backend.try_pad, backend.as_array(array)
                key = _key(array, given[1:])
            if by_channels and key is not None and given[-1] is not None:
                channels = array.shape[-1] if len(array.shape) > 2 else 1
                key = (key, channels) if type(channels) is int else None
            plan = None if key is None else recall(cache, key, array)
            if plan is None:
                plan = make_plan(array, key, given[1], given[2:])
            widths, mode, fill, interior, crop_first = plan
            result = shortcut(array, widths, mode, None, fill, interior, crop_first, None, {})
            if result is not None:
                return result
            return pad(array, widths, mode, fill=fill, interior=interior, crop_first=crop_first)
        except Deferred as deferred:
            return deferred.record(call, given[0], *given[2:], strict=given[1])

    def make_plan(array: Any, key: Hashable, strict: bool, given: Sequence[Any]) -> _Plan:
        backend = backend_for(array)
        shape, dtype = backend.shape(array), backend.dtype(array)
        arguments = [backend.plain_argument(value, array) for value in given]
        tensor = None
        if operator is not None and backend_for(arguments[fill_at]) is not NUMPY:
            # A tensor fill may be traced or need a gradient, so it stays out of the PadSpec.
            tensor, arguments[fill_at] = arguments[fill_at], None
            if strict:
                tensor = operator.element_of(backend_for(tensor).as_array(tensor), dtype)
        spec = parse(*arguments, shape=shape, dtype=dtype, strict=strict, traced=True)
        fill = (spec.fill if tensor is None else tensor) if spec.uses_fill else None
        interior = spec.interior if any(spec.interior) else 0
        plan = spec.widths, spec.mode, fill, interior, spec.crop_first
        if key is not None and all(is_fixed(size) for size in shape):
            keep(cache, key, (_least_shape(shape, plan), plan))
        return plan

    return run


def _key(array: Any, arguments: Sequence[Any]) -> Any:
    """Return the cache key for an array that is not an ndarray, or `None` to skip the cache."""
    if active_compiler() is not None:  # a compiler would recompile whenever the cache grew
        return None
    key, dtype = fingerprint_of_any_shape(NO_ARRAY, *arguments), getattr(array, "dtype", None)
    return None if key is None or dtype is None else (key, type(array), dtype, len(array.shape))


def _least_shape(shape: Sequence[int], plan: _Plan) -> tuple[int, ...]:
    """Return the smallest shape known to be valid for `plan`, given the valid shape `shape`.

    Each axis is reduced to the length at which the widths cannot break any limit, if it is longer.
    """
    widths, mode = plan[:2]
    least = []
    for size, (before, after) in zip(shape, widths, strict=True):
        cropped = max(-before, 0) + max(-after, 0)
        read = 0 if mode in (*FILL_MODES, "edge") else max(before, after, 0)
        least.append(min(size, cropped + read + 1))
    return tuple(least)
