"""ONNX's `Pad`, in the attribute and input forms of every opset."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, Unpack

import numpy as np

from tensorpad.core.arguments import as_int, parse_axes, spread
from tensorpad.core.conversion import exact_fill
from tensorpad.core.dtypes import numpy_dtype
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.limits import Limits, ModeLimits, Problem
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, needed_rank
from tensorpad.dialects.common.problems import cropped, empty_axes
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_halves, in_halves, integers

# The first opset in which Pad has each feature. Before opset 2, `pads` was called `paddings`.
_PADS_BY_THAT_NAME, _INPUTS, _EVERY_DTYPE, _AXES, _WRAP = 2, 11, 13, 18, 19

_FLOATS = frozenset({"float16", "float32", "float64"})
_NUMBERS = _FLOATS | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}

LIMITS = Limits(
    {
        "constant": ModeLimits(negative=True),
        "reflect": ModeLimits(overhang=-1, negative=True),
        "edge": ModeLimits(negative=True),
        "wrap": ModeLimits(negative=True),
    }
)


def _defects(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    for axis in empty_axes(sizes) if spec.mode == "wrap" else ():
        yield Problem("defect", "onnxruntime cannot wrap an empty array", axis)
    for axis in spec.padded_axes if spec.mode != "constant" else ():
        size = sizes[axis]
        if size is not None and cropped(spec, axis) >= size:
            yield Problem("defect", f"onnxruntime cannot crop axis {axis} to length 0", axis)


OPERATOR = Operator(
    "ONNX",
    "all befores, then all afters, of `axes`",
    Keywords(("pads",), "mode", "constant_value"),
    {mode: (mode,) for mode in LIMITS.modes},
    LIMITS,
    _defects,
    crops_first=("reflect", "edge", "wrap"),
    fill_rank=1,
)


def pad(
    data: Any,
    pads: Any,
    constant_value: Any = None,
    axes: Any = None,
    mode: str = "constant",
    *,
    strict: bool = True,
) -> Any:
    """Pad as the latest ONNX `Pad` does. Negative widths crop before the rest is extended."""
    return _run(data, strict, pads, constant_value, axes, mode)


def parse(
    pads: Any,
    constant_value: Any = None,
    axes: Any = None,
    mode: str = "constant",
    **context: Unpack[Context],
) -> PadSpec:
    """Return the pad that `pad` applies. With `axes` it needs `rank` or `shape`."""
    return OPERATOR.spec(_widths(pads, axes, context), mode, constant_value, context)


def _widths(pads: Any, axes: Any, context: Context) -> Sequence[tuple[int, int]]:
    widths = in_halves(integers(pads, "pads"), "pads")
    if axes is None:
        return widths
    rank = needed_rank(context)
    named = parse_axes(integers(axes, "axes"), rank)
    if len(named) != len(widths):
        raise PadError(f"pads has widths for {len(widths)} axes, but axes names {len(named)}")
    return spread(widths, named, rank, (0, 0))


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad`, or raise if ONNX cannot express it.

    The code is for ONNX Script, with an opset of 19 or later imported as `op`.
    """
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    arguments: dict[str, Any] = {"pads": as_halves(spec.widths)}
    arguments |= ({} if fill is None else {"constant_value": fill}) | {"mode": mode}
    return Call(pad, arguments, code_of("op.Pad", X, **arguments), notes)


class Node(NamedTuple):
    """A `Pad` node's attributes, and the values of its inputs after the data."""

    attributes: Mapping[str, Any]
    inputs: Sequence[Any] = ()


def from_node(node: Node, opset: int, **context: Unpack[Context]) -> PadSpec:
    """Return the pad of a node of any opset. An input that is left out may be `None`."""
    attributes, inputs = node
    operator, mode = _operator_at(opset), attributes.get("mode", "constant")
    widths_name = "pads" if opset >= _PADS_BY_THAT_NAME else "paddings"
    known = {"mode"} if opset >= _INPUTS else {"mode", "value", widths_name}
    if unknown := sorted(set(attributes) - known):
        raise PadError(f"Pad has no attribute {unknown[0]!r} at opset {opset}")
    most = 3 if opset >= _AXES else 2 if opset >= _INPUTS else 0
    if any(value is not None for value in inputs[most:]):
        raise PadError(f"Pad has at most {most} inputs after the data at opset {opset}")
    pads, fill, axes = [*inputs, None, None, None][:3]
    if opset < _INPUTS:
        pads, fill = attributes.get(widths_name), attributes.get("value", 0.0)
        if not isinstance(fill, Real):
            raise PadTypeError(f"the attribute value must be a number, not {reprlib.repr(fill)}")
        fill = float(fill)
    if pads is None:
        raise PadError(f"Pad needs {widths_name}")
    return operator.spec(_widths(pads, axes, context), mode, fill, context)


def to_node(spec: PadSpec, opset: int, shape: Sizes | None = None, dtype: Any = None) -> Node:
    """Return `spec` as a node of `opset` for data of `dtype`, by default float32, or raise."""
    dtype = "float32" if dtype is None else dtype
    spec, mode, fill, _ = _operator_at(opset).express(spec, shape, dtype)
    pads = as_halves(spec.widths)
    if opset >= _INPUTS:
        constants = [] if fill is None else [exact_fill(fill, numpy_dtype(dtype))]
        return Node({"mode": mode}, [np.array(pads, np.int64), *constants])
    attributes = {"mode": mode, "pads" if opset >= _PADS_BY_THAT_NAME else "paddings": pads}
    return Node(attributes | ({} if fill is None else {"value": float(fill)}))


def _operator_at(opset: int) -> Operator:
    if as_int(opset, "opset") < 1:
        raise PadError(f"opset must be 1 or more, not {opset}")
    modes = {
        mode: replace(limits, negative=opset >= _PADS_BY_THAT_NAME)
        for mode, limits in LIMITS.modes.items()
        if mode != "wrap" or opset >= _WRAP
    }
    dtypes = None if opset >= _EVERY_DTYPE else _NUMBERS if opset >= _INPUTS else _FLOATS
    return replace(
        OPERATOR,
        name=f"ONNX opset {opset}",
        spellings={mode: (mode,) for mode in modes},
        limits=Limits(modes, dtypes=dtypes),
        fill_carrier=None if opset >= _INPUTS else "float32",
    )


_run = runner(pad, parse, OPERATOR, fill_at=1)
