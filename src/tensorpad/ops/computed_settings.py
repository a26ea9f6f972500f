"""`end_values` and `stat_length`, checked and spelled out for each side of each axis."""

import reprlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorpad.core.arguments import Arguments, as_int, as_pairs, as_plain, is_sequence, spread
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.ops.computed_line import STATISTICS, Weak

Settings: TypeAlias = Sequence[tuple[Any, Any]]


def parse_settings(parsed: Arguments, end_values: Any = 0, stat_length: Any = None) -> Settings:
    """Return each axis's end values or statistic lengths, whichever its mode takes."""
    count, settings = len(parsed.axes), []
    ends = _end_values(end_values, count) if "linear_ramp" in parsed.modes else []
    lengths = as_pairs(stat_length, count, "stat_length")
    for index, axis in enumerate(parsed.axes):
        mode = parsed.modes[axis]
        if mode in STATISTICS:
            front, back = lengths[index]
            settings.append((_stat_length(front, mode, axis), _stat_length(back, mode, axis)))
        else:
            settings.append(ends[index] if mode == "linear_ramp" else (None, None))
    return spread(settings, parsed.axes, len(parsed.modes), (None, None))


def _end_values(end_values: Any, count: int) -> Settings:
    """Return a pair per axis. NumPy keeps one value or pair in an array, and more in lists."""
    pairs = as_pairs(end_values, count, "end_values")
    for pair in pairs:
        for end in pair:
            if end is None or isinstance(end, (str, bytes)) or is_sequence(as_plain(end)):
                raise PadTypeError(f"end_values must hold numbers, not {reprlib.repr(end)}")
    rows = as_plain(end_values)
    if not (is_sequence(rows) and len(rows) > 1 and is_sequence(as_plain(rows[0]))):
        return pairs
    return [(_weak(front), _weak(back)) for front, back in pairs]


def _weak(end: Any) -> Weak:
    return Weak(end.item() if isinstance(end, np.generic) else end)


def _stat_length(value: Any, mode: str, axis: int) -> int | None:
    if value is None:
        return None
    if isinstance(value, np.ndarray):
        value = value[()]
    if isinstance(value, (float, np.floating)) and np.isfinite(value):
        value = round(value)  # as NumPy does
    length = as_int(value, "stat_length")
    if length < (1 if mode in ("maximum", "minimum") else 0):
        raise PadError(f"stat_length of {length} on axis {axis} yields no {mode} for padding")
    return length
