"""The `pad` operator of AMD's MIGraphX, and its reading of TensorFlow's widths."""

from typing import Any, Unpack

from tensorpad.core.limits import Limits, ModeLimits
from tensorpad.core.spec import PadSpec
from tensorpad.dialects import tensorflow
from tensorpad.dialects.common.call import Call, code_of
from tensorpad.dialects.common.casts import clamp
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_halves, in_halves, integers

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
    convert_fill=clamp,
    fill_carrier="float32",
)


def pad(x: Any, pads: Any, mode: int | str = 0, value: Any = 0.0, *, strict: bool = True) -> Any:
    """Pad as MIGraphX's `pad` does. The fill saturates to the dtype, even from infinity."""
    return _run(x, strict, pads, mode, value)


def parse(pads: Any, mode: int | str = 0, value: Any = 0.0, **context: Unpack[Context]) -> PadSpec:
    """Return the pad that `pad` applies."""
    return OPERATOR.spec(in_halves(integers(pads, "pads"), "pads"), mode, value, context)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as the operator's attributes, or raise if MIGraphX cannot express it."""
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    value = 0.0 if fill is None else float(fill)
    arguments = {"pads": as_halves(spec.widths), "mode": mode, "value": value}
    return Call(pad, arguments, code_of("migraphx.op", "pad", **arguments), notes)


def from_tf(paddings: Any, nhwc: bool = True) -> dict[str, Any]:
    """Return the attributes `pads`, `mode` and `value` for TensorFlow's `[rank, 2]` widths.

    With `nhwc` the widths move from channels last to channels first, and so must the data. That
    happens from rank 4 up, as in MIGraphX. A lower rank has no layout and is left as it is.
    """
    spec = tensorflow.parse(paddings)
    if nhwc and spec.rank >= 4:
        spec = spec.lift(spec.rank, [0, *range(2, spec.rank), 1])
    return dict(emit(spec))


_run = runner(pad, parse)
