"""A short cut for the usual computed pad of a NumPy array, where parsing would take most time."""

from typing import Any

from numpy.typing import NDArray

from tensorpad._native import fingerprint, try_pad
from tensorpad.core.arguments import Arguments, parse_arguments
from tensorpad.ops.computed_line import STATISTICS
from tensorpad.ops.computed_numpy import write_borders
from tensorpad.ops.computed_settings import Settings, parse_settings

_KEYWORD = dict.fromkeys(STATISTICS, "stat_length") | {"linear_ramp": "end_values"}
_MOST_PLANS = 256
_plans: dict[bytes, tuple[Arguments, Settings] | None] = {}


def try_pad_computed(
    array: NDArray[Any], pad_width: Any, mode: Any, axes: Any, keywords: dict[str, Any]
) -> NDArray[Any] | None:
    """Return what `tp.pad` does with only these arguments, or `None` if the call is not plain."""
    key = fingerprint(array, pad_width, mode, axes, *keywords.items())
    if key is None:
        return None
    try:
        plan = _plans[key]
    except KeyError:
        if len(_plans) >= _MOST_PLANS:
            _plans.clear()
        plan = _plans[key] = _plan(array, pad_width, mode, axes, keywords)
    if plan is None:
        return None
    parsed, settings = plan
    padded: NDArray[Any] | None = try_pad(array, parsed.widths, "empty", None, None, 0, False, None)
    if padded is not None:
        write_borders(padded, array, parsed.widths, parsed.modes, settings)
    return padded


def _plan(
    array: NDArray[Any], pad_width: Any, mode: Any, axes: Any, keywords: dict[str, Any]
) -> tuple[Arguments, Settings] | None:
    if not isinstance(mode, str) or array.dtype.kind not in "biufc" or not array.size:
        return None
    if mode in ("reflect", "symmetric") and keywords == {"reflect_type": "odd"}:
        keywords = {}
    elif mode not in _KEYWORD or set(keywords) - {_KEYWORD[mode]}:
        return None
    parsed = parse_arguments(array.ndim, pad_width, mode, axes)
    if any(min(pair) < 0 for pair in parsed.widths):
        return None
    return parsed, parse_settings(parsed, **keywords)
