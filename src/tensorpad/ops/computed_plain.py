"""A short cut for the usual computed pad of a NumPy array, where parsing would take most time."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from tensorpad._native import try_pad
from tensorpad.backends.memo import remembered
from tensorpad.core.arguments import Arguments, parse_arguments
from tensorpad.core.spec import PadSpec
from tensorpad.ops.computed_line import STATISTICS
from tensorpad.ops.computed_numpy import write_borders
from tensorpad.ops.computed_settings import Settings, parse_settings

_KEYWORD = dict.fromkeys(STATISTICS, "stat_length") | {"linear_ramp": "end_values"}


def try_pad_computed(
    array: NDArray[Any], pad_width: Any, mode: Any, axes: Any, keywords: dict[str, Any]
) -> NDArray[Any] | None:
    """Return what `tp.pad` does with only these arguments, or `None` if the call is not plain."""
    if type(mode) is not str or not (keywords or mode in _KEYWORD):
        return None
    if array.dtype.kind not in "biufc" or not array.size:
        return None
    plan = _plan(array.ndim, pad_width, mode, axes, *keywords.items())
    if plan is None:
        return None
    parsed, settings = plan
    padded: NDArray[Any] | None = try_pad(array, parsed.widths, "empty", None, None, 0, False, None)
    if padded is not None:
        try:
            write_borders(padded, array, parsed.widths, parsed.modes, settings)
        except (TypeError, OverflowError):
            return None  # `pad_computed` names the cause
    return padded


@remembered
def _plan(
    rank: int, pad_width: Any, mode: str, axes: Any, *items: tuple[str, Any]
) -> tuple[Arguments, Settings] | None:
    if isinstance(pad_width, (Mapping, PadSpec)):
        return None
    keywords = dict(items)
    if mode in ("reflect", "symmetric") and keywords == {"reflect_type": "odd"}:
        keywords = {}
    elif mode not in _KEYWORD or set(keywords) - {_KEYWORD[mode]}:
        return None
    parsed = parse_arguments(rank, pad_width, mode, axes)
    if any(min(pair) < 0 for pair in parsed.widths):
        return None
    return parsed, parse_settings(parsed, **keywords)
