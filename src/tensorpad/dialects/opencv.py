"""`cv2.copyMakeBorder`."""

import math
import reprlib
from collections.abc import Iterator
from typing import Any, Unpack

from tensorpad.core.arguments import as_int, as_size
from tensorpad.core.errors import PadError
from tensorpad.core.fills import fill_key
from tensorpad.core.limits import Limits, ModeLimits, Problem
from tensorpad.core.sizes import is_zero, present_value
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, Code, X, code_of
from tensorpad.dialects.common.casts import saturate
from tensorpad.dialects.common.operator import (
    Context,
    Keywords,
    Operator,
    Sizes,
    needed_rank,
    sizes_in,
)
from tensorpad.dialects.common.problems import empty_axes
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_flat, has_entries, listed

BORDER_CONSTANT = 0
BORDER_REPLICATE = 1
BORDER_REFLECT = 2  # NumPy's symmetric
BORDER_WRAP = 3
BORDER_REFLECT_101 = BORDER_DEFAULT = 4  # NumPy's reflect
BORDER_ISOLATED = 16

_SIDES = ("top", "bottom", "left", "right")
_SCALAR_LENGTH = 4
_MOST_CHANNELS = 128

LIMITS = Limits(
    dict.fromkeys(
        ("constant", "reflect", "symmetric", "edge", "wrap"), ModeLimits(range(2, 4), axes=(0, 1))
    ),
    max_width=2**31 - 1,
    dtypes=frozenset(
        {"bool", "float16", "float32", "float64", "int8", "int16", "int32"}
        | {"uint8", "uint16", "uint32", "uint64"}
    ),
)


def _problems(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    for axis in empty_axes(sizes):
        yield Problem("empty", f"the image must not be empty, but axis {axis} is", axis)
    if spec.rank == 3 and sizes[2] is not None and sizes[2] > _MOST_CHANNELS:
        yield Problem("rank", f"at most {_MOST_CHANNELS} channels, not {sizes[2]}", 2)
    is_nan = isinstance(spec.fill, float) and math.isnan(spec.fill)
    if is_nan and spec.rank == 3 and (sizes[2] or 0) > _SCALAR_LENGTH:
        yield Problem("defect", "it refuses a NaN fill if there are more than four channels")


OPERATOR = Operator(
    "OpenCV",
    "top, bottom, left, right",
    Keywords(_SIDES, "border_type", "value"),
    {
        "constant": ("BORDER_CONSTANT", BORDER_CONSTANT),
        "reflect": ("BORDER_REFLECT_101", "BORDER_DEFAULT", BORDER_REFLECT_101),
        "symmetric": ("BORDER_REFLECT", BORDER_REFLECT),
        "edge": ("BORDER_REPLICATE", BORDER_REPLICATE),
        "wrap": ("BORDER_WRAP", BORDER_WRAP),
    },
    LIMITS,
    _problems,
    convert_fill=saturate,
    fill_carrier="float64",
    fill_per_channel=True,
)


def copy_make_border(
    src: Any,
    top: int,
    bottom: int,
    left: int,
    right: int,
    border_type: int | str = BORDER_CONSTANT,
    value: Any = None,
    *,
    strict: bool = True,
) -> Any:
    """Pad as `cv2.copyMakeBorder` does. Channels that `value` leaves out get 0, as in OpenCV."""
    return _run(src, strict, top, bottom, left, right, border_type, value)


def parse(
    top: int,
    bottom: int,
    left: int,
    right: int,
    border_type: int | str = BORDER_CONSTANT,
    value: Any = None,
    **context: Unpack[Context],
) -> PadSpec:
    """Return the pad that `copy_make_border` applies. It needs `rank` or `shape`."""
    rank = needed_rank(context)
    if rank < 2:
        raise PadError(f"an image has rank 2, or 3 with its channels, not {rank}")
    if not isinstance(border_type, str):
        # Ignore BORDER_ISOLATED. It stops OpenCV from taking the border of a sub-image from the
        # larger image around it, which we never do anyway.
        border_type = as_int(border_type, "border_type") & ~BORDER_ISOLATED
    rows = (as_size(top, "top"), as_size(bottom, "bottom"))
    columns = (as_size(left, "left"), as_size(right, "right"))
    if all(is_zero(width) for width in (*rows, *columns)):
        value = None
    if value is not None and OPERATOR.mode_of(border_type) == "constant":
        shape = context.get("shape") if context.get("traced") else sizes_in(context)
        channels = 1 if rank == 2 else None if shape is None else shape[-1]
        value = _per_channel(value, channels, context.get("strict", True))
    return OPERATOR.spec([rows, columns] + [(0, 0)] * (rank - 2), border_type, value, context)


def _per_channel(value: Any, channels: int | None, strict: bool) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    values = listed(value, "value") if has_entries(value) else [value]
    if strict and len(values) > _SCALAR_LENGTH:
        raise OPERATOR.refusal(f"value has at most {_SCALAR_LENGTH} numbers, not {len(values)}")
    scalar = values + [0] * (_SCALAR_LENGTH - len(values))
    if all(fill_key(entry) == fill_key(scalar[0]) for entry in scalar):
        return scalar[0]
    if channels is None:
        raise PadError("OpenCV reads value channel by channel; give the image's shape")
    channels = present_value(channels, "the number of channels")
    if channels > _SCALAR_LENGTH and all(entry == scalar[0] for entry in scalar):
        return scalar[0]  # OpenCV compares with ==, so -0.0 equals the implied zeros
    if strict and channels > _SCALAR_LENGTH:
        raise OPERATOR.refusal(f"with {channels} channels, value needs four equal numbers")
    return scalar[0] if channels == 1 else tuple((scalar + [0] * channels)[:channels])


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `copy_make_border`, or raise if OpenCV cannot express it."""
    spec, border_type, fill, notes = OPERATOR.express(spec, shape, dtype)
    if isinstance(fill, tuple):
        nested = any(isinstance(entry, tuple) for entry in fill)
        if nested or spec.rank != 3 or len(fill) > _SCALAR_LENGTH:
            reason = f"it takes one fill per channel, and at most four, not {reprlib.repr(fill)}"
            raise OPERATOR.inability(reason)
    elif fill is not None and spec.rank == 3:
        fill = (fill,) * _SCALAR_LENGTH
    widths = as_flat(spec.widths[:2])
    keywords = {} if fill is None else {"value": fill}
    code = code_of("cv2.copyMakeBorder", X, *widths, Code(f"cv2.{border_type}"), **keywords)
    arguments = dict(zip(_SIDES, widths, strict=True))
    arguments["border_type"] = int(OPERATOR.spellings[OPERATOR.mode_of(border_type)][-1])
    return Call(copy_make_border, arguments | keywords, code, notes)


_run = runner(copy_make_border, parse, by_channels=True)
