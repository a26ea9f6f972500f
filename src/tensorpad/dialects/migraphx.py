"""The `pad` operator of AMD's MIGraphX, and its reading of TensorFlow's widths."""

import math
from collections.abc import Iterator
from typing import Any, Unpack

from tensorpad.core.dtypes import FLOATS, INTEGERS, dtype_name, rounded
from tensorpad.core.limits import Limits, ModeLimits, Problem
from tensorpad.core.spec import PadSpec
from tensorpad.dialects import tensorflow
from tensorpad.dialects.common.call import Call, code_of
from tensorpad.dialects.common.casts import clamp
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes
from tensorpad.dialects.common.problems import empty_axes
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_halves, in_halves, integers

_IGNORED_MODE = "MIGraphX ignores the mode and pads with a constant, up to ROCm 7.2.4"
_LARGEST_WIDE_INTEGERS = [high for _, high in INTEGERS.values() if high > 2**24]


def _defects(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    if spec.mode != "constant":
        yield Problem("defect", _IGNORED_MODE, certain=False)  # it depends on the release
    elif any(min(pair) < 0 for pair in spec.widths):
        yield Problem("defect", "a negative width makes it write outside its output")
    for axis in empty_axes(sizes) if spec.rank > 1 else ():
        yield Problem("defect", "it may abort on an empty input", axis)


LIMITS = Limits(dict.fromkeys(("constant", "reflect", "edge"), ModeLimits(negative=True)))
OPERATOR = Operator(
    "MIGraphX",
    "all befores, then all afters",
    Keywords(("pads",), "mode", "value"),
    {
        "constant": (0, "constant", "constant_pad"),
        "reflect": (1, "reflect", "reflect_pad"),
        "edge": (2, "edge", "edge_pad"),
    },
    LIMITS,
    _defects,
    convert_fill=clamp,
    fill_carrier="float32",
)


def pad(x: Any, pads: Any, mode: int | str = 0, value: Any = 0.0, *, strict: bool = True) -> Any:
    """Pad as MIGraphX's `pad` does. The fill is truncated, and saturates even from infinity."""
    return _run(x, strict, pads, mode, value)


def parse(pads: Any, mode: int | str = 0, value: Any = 0.0, **context: Unpack[Context]) -> PadSpec:
    """Return the pad that `pad` applies."""
    return OPERATOR.spec(in_halves(integers(pads, "pads"), "pads"), mode, value, context)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as the operator's attributes, or raise if MIGraphX cannot express it."""
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    value = 0.0 if fill is None else _value_for(fill, None if dtype is None else dtype_name(dtype))
    arguments = {"pads": as_halves(spec.widths), "mode": mode, "value": value}
    code = code_of("migraphx.op", "pad", **arguments)
    # Put the warning in the code too, since the code may be pasted without the notes.
    remark = f"  # {_IGNORED_MODE}" if _IGNORED_MODE in notes else ""
    return Call(pad, arguments, code + remark, notes)


def _value_for(fill: float, dtype: str | None) -> float:
    """Return the `value` that gives `fill`, avoiding two overflows in MIGraphX's conversion."""
    if dtype not in FLOATS and fill in _LARGEST_WIDE_INTEGERS:
        # As a float32 the largest integer rounds up by one and wraps around. But MIGraphX reads the
        # largest float32 as the dtype's largest value.
        return FLOATS["float32"].largest
    if dtype == "float16" and rounded(fill, dtype) == 0:
        return math.copysign(0.0, fill)  # far below float16's range, it writes stray bits
    return float(fill)


def from_tf(paddings: Any, nhwc: bool = True) -> dict[str, Any]:
    """Return the attributes `pads`, `mode` and `value` for TensorFlow's `[rank, 2]` widths.

    With `nhwc`, the widths are reordered from channels-last to channels-first, and the caller must
    transpose the data to match. As in MIGraphX, that applies only from rank 4 up.
    """
    spec = tensorflow.parse(paddings)
    if nhwc and spec.rank >= 4:
        spec = spec.lift(spec.rank, [0, *range(2, spec.rank), 1])
    return dict(emit(spec))


_run = runner(pad, parse)
